#include "compile/math/power.hpp"

#include "compile/math/coefficients.hpp"
#include "compile/math/exponential.hpp"
#include "compile/math/logarithm.hpp"

#include <cmath>
#include <numbers>

namespace cotan::detail::vector_math {
namespace {

// f64 has the extra bits, and the range for subnormal results.
Value f32_power(Value size, Value y) {
  const auto [n, narrow_f] = decompose(size);
  const Value exponent = convert(with_log_limits(size, n), f64);
  const Value f = convert(narrow_f, f64), s = f / (f + 2);
  const Value log2_size = multiply_add(s, polynomial(s * s, short_log2_fit), exponent);
  return convert(normal_exp2(clamp(convert(y, f64) * log2_size, -200, 200), short_exp2_fit), f32);
}

// f / (2 + f).
Pair atanh_argument(Value f, bool has_fma) {
  const Pair divisor = exact_sum(2, f);
  const Value reciprocal = 1 / divisor.high, s = f * reciprocal;
  const Pair back = exact_product(s, divisor.high, has_fma);
  return {s, multiply_add(-s, divisor.low, f - back.high - back.low) * reciprocal};
}

// To about 64 bits: n log(2) + 2 s + 2/3 s^3 in pairs, and the rest of 2 atanh(s) plainly.
Pair long_log(Value x, bool has_fma) {
  constexpr double two_thirds = 2.0 / 3, two_thirds_low = 0x1p-53 / 3;
  const std::span<const double> parts = ln2_parts.like(x);
  const auto [n, f] = decompose(x);
  const auto [s, s_low] = atanh_argument(f, has_fma);
  const auto [z, z_low] = exact_product(s, s, has_fma);
  const Pair cube = exact_product(z, s, has_fma);
  const Pair cubic = exact_product(cube.high, x.like(two_thirds), has_fma);
  const Pair linear = exact_sum(n * parts[0], s + s);
  const Pair sum = exact_sum(linear.high, cubic.high);

  Value low = linear.low + sum.low + cubic.low;
  low = multiply_add(multiply_add(z_low, s, cube.low), two_thirds, low);
  low = multiply_add(cube.high, two_thirds_low, low);
  low = multiply_add(s_low + s_low, multiply_add(z, z, z) + 1, low);  // times the slope of atanh
  low = multiply_add(n, parts[1], low);
  const Value rest = polynomial(z, long_atanh_fit);
  return exact_sum(sum.high, multiply_add(cube.high * z, rest, low));
}

// Only its last addition rounds by much, so a result that f64 can hold comes out exactly.
Value long_exp(Pair x) {
  const std::span<const double> parts = ln2_parts.like(x.high);
  const Value high = clamp_exponent(x.high, std::numbers::ln2);
  const Value low = select(high == x.high, x.low, 0);
  const Whole n = nearest_exponent(high, std::numbers::log2e);
  const Value r_high = multiply_add(n.value, -parts[0], high);
  const Value r_low = multiply_add(n.value, -parts[1], low);
  const Value r = r_high + r_low, square = r * r;
  const Pair linear = exact_sum(1, r_high);
  const Value rest = polynomial(r, expm1_fit);
  return scale(linear.high + multiply_add(square, rest, linear.low + r_low), n);
}

Value f64_power(Value size, Value y, bool has_fma) {
  const auto [high, low] = long_log(size, has_fma);
  const Pair product = exact_product(y, with_log_limits(size, high), has_fma);
  return long_exp({product.high, multiply_add(y, low, product.low)});
}

// `size` is not negative. Op::rint would be a call for each lane on plain SSE2.
Value is_integer(Value size) {
  const double all_integers = std::ldexp(1, format_of(size).fraction_bits);
  const Value bounded = at_most(size, all_integers);
  return bounded + all_integers - all_integers == bounded;
}

}  // namespace

Value pow(Value x, Value y, bool has_fma) {
  const Value size = abs(x);
  Value result = x.dtype() == f32 ? f32_power(size, y) : f64_power(size, y, has_fma);
  result = select(size == 1, 1, result);  // even for an infinite y
  result = select(y == 0, 1, result);     // even for NaN

  const Value is_whole = is_integer(abs(y));
  const Value signed_result =
      select(is_integer(abs(y) * 0.5), result, flip_sign(result, bits_of(x)));
  const Value has_no_root = (x < 0) & (x > -infinity);
  return select(is_whole, signed_result, select(has_no_root, not_a_number, result));
}

}  // namespace cotan::detail::vector_math
