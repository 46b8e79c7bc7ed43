#include "compile/math/logarithm.hpp"

#include "compile/math/coefficients.hpp"

#include <cmath>
#include <numbers>

namespace cotan::detail::vector_math {
namespace {

using std::numbers::ln2;

// log(1 + f) = f + a * b, with the product left for the caller to fuse.
struct Correction {
  Value a, b;
};

// For f64 a polynomial in f would be too long, so it uses log(1 + f) = 2 atanh(s),
// where s = f / (2 + f), and so 2 s = f - s f.
Correction correction_of(Value f) {
  if (f.dtype() == f32) return {f * f, polynomial(f, log1p_fit)};
  const Value s = f / (f + 2), square = s * s;
  return {s, multiply_add(square, polynomial(square, atanh_fit), -f)};
}

// factor * log(1 + f), in twice the precision.
Pair scaled_log1p(Value f, const Table& factor, bool has_fma) {
  const std::span<const double> parts = factor.like(f);
  const auto [a, b] = correction_of(f);
  const auto [high, low] = exact_product(f, f.like(parts[0]), has_fma);
  const Value rest = multiply_add(f, parts[1], low);
  return {high, multiply_add(a * b, parts[0], rest)};
}

}  // namespace

// The offset makes the exponent field step up at sqrt(2) rather than at 2.
Decomposed decompose_normal(Value x) {
  const Format format = format_of(x);
  const Value least = bits_of(x.like(std::sqrt(0.5)));
  const Value word = bits_of(x) + (bits_of(x.like(1)) - least);
  const Value field = word >> format.fraction_bits;
  const Value fraction_mask = word.like((std::uint64_t{1} << format.fraction_bits) - 1);
  const Value fraction = bitcast((word & fraction_mask) + least, x.dtype()) - 1;
  const double shift = std::ldexp(1, format.fraction_bits);  // its low bits count in ones
  return {bitcast(field | bits_of(x.like(shift)), x.dtype()) - (shift + format.bias), fraction};
}

Decomposed decompose(Value x) {
  const Format format = format_of(x);
  const Value is_subnormal = x < std::ldexp(1, 1 - format.bias);
  const Value raised = x * std::ldexp(1, format.fraction_bits);
  const auto [exponent, fraction] = decompose_normal(select(is_subnormal, raised, x));
  return {exponent - select(is_subnormal, x.like(format.fraction_bits), 0), fraction};
}

Value log1p_near_zero(Value f) {
  const auto [a, b] = correction_of(f);
  return multiply_add(a, b, f);
}

Value with_log_limits(Value x, Value y) {
  y = select(x < infinity, y, x);
  y = select(x == 0, -infinity, y);
  return select(x < 0, not_a_number, y);
}

Value log(Value x) {
  const auto [n, f] = decompose(x);
  return with_log_limits(x, multiply_add(n, ln2, log1p_near_zero(f)));
}

Value log2(Value x, bool has_fma) {
  const auto [n, f] = decompose(x);
  const auto [high, low] = scaled_log1p(f, log2_e_parts, has_fma);
  return with_log_limits(x, n + (high + low));
}

// Rounded only once, so that a power of ten gives its exponent exactly.
Value log10(Value x, bool has_fma) {
  const std::span<const double> log10_2 = log10_2_parts.like(x);
  const auto [n, f] = decompose(x);
  const auto [high, low] = scaled_log1p(f, log10_e_parts, has_fma);
  const Pair sum = exact_sum(n * log10_2[0], high);
  return with_log_limits(x, sum.high + multiply_add(n, log10_2[1], sum.low + low));
}

// log(u + lost) = log(u) + lost / u, where u is 1 + x as rounded.
Value log1p(Value x) {
  const auto [u, lost] = exact_sum(1, x);
  const auto [n, f] = decompose_normal(u);
  const auto [a, b] = correction_of(f);
  const Value small = f + multiply_add(a, b, lost / u);
  return select(u == 1, x, with_log_limits(u, multiply_add(n, ln2, small)));
}

}  // namespace cotan::detail::vector_math
