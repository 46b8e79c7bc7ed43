#include "core/half.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace cotan::detail {
namespace {

constexpr unsigned sign_bit = 0x8000;

struct Layout {
  explicit Layout(DType half)
      : fraction_bits(half == f16 ? 10 : 7), least_exponent(half == f16 ? -14 : -126) {}

  int fraction_bits, least_exponent;
  unsigned one_in_exponent = 1U << fraction_bits;
  unsigned infinity = sign_bit - one_in_exponent;
};

}  // namespace

std::uint16_t half_bits(double value, DType half) {
  const Layout layout(half);
  const unsigned sign = std::signbit(value) ? sign_bit : 0;
  if (std::isnan(value)) return sign | layout.infinity | layout.one_in_exponent / 2;
  if (std::isinf(value)) return sign | layout.infinity;
  // The leading 1 of the digits, and any carry from rounding them, adds to the exponent.
  const int exponent = std::max(std::ilogb(value), layout.least_exponent);
  const auto digits = static_cast<unsigned>(
      std::nearbyint(std::ldexp(std::abs(value), layout.fraction_bits - exponent)));
  return sign | std::min(layout.infinity,
                         (exponent - layout.least_exponent) * layout.one_in_exponent + digits);
}

double half_value(std::uint16_t bits, DType half) {
  const Layout layout(half);
  const unsigned size = bits & ~sign_bit;
  const unsigned above_least = std::max(size / layout.one_in_exponent, 1U) - 1;
  const double magnitude = size > layout.infinity ? NAN
                           : size == layout.infinity
                               ? INFINITY
                               : std::ldexp(size - above_least * layout.one_in_exponent,
                                            static_cast<int>(above_least) + layout.least_exponent -
                                                layout.fraction_bits);
  return size == bits ? magnitude : -magnitude;
}

double shortest_decimal(double value, DType half) {
  for (int digits = 1; std::isfinite(value); ++digits) {
    char text[32];
    double rounded = 0;
    std::from_chars(
        text, std::to_chars(text, std::end(text), value, std::chars_format::general, digits).ptr,
        rounded);
    if (half_bits(rounded, half) == half_bits(value, half)) return rounded;
  }
  return value;
}

}  // namespace cotan::detail
