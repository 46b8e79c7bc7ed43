#include "compile/math/hyperbolic.hpp"

#include "compile/math/coefficients.hpp"

#include <numbers>

namespace cotan::detail::vector_math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// f(a + r) = f(a) cosh(r) + f'(a) sinh(r). At a = n log(2), f and f' are (2^n ± 2^-n) / 2.
Value sinh_or_cosh(loops::Math function, Value x) {
  const bool is_sinh = function == loops::Math::sinh;
  const int bias = format_of(x).bias;
  const Value size = abs(x);
  const Whole n = nearest_whole(size, log2e, bias - 1);
  const Value r = subtract_multiple(size, n.value, ln2_parts);
  const Value rising = power_of_two(n.word);
  const Value falling = power_of_two(2 * (bias - 1) - n.word);
  const Value sum = rising + falling, difference = rising - falling;
  const Value value = is_sinh ? difference : sum, slope = is_sinh ? sum : difference;

  const Value square = r * r;
  const Value bend = value * (square * polynomial(square, cosh_fit));
  Value y = value + multiply_add(slope, odd_polynomial(r, sinh_fit), bend);
  if (is_sinh) y = flip_sign(y, bits_of(x));
  return patch(y, size > (bias - 1) * ln2, function, x);  // where 2^-n is out of range
}

}  // namespace

Value sinh(Value x) { return sinh_or_cosh(loops::Math::sinh, x); }
Value cosh(Value x) { return sinh_or_cosh(loops::Math::cosh, x); }

// tanh(a + r) = (tanh(a) + tanh(r)) / (1 + tanh(a) tanh(r)), and at a = n log(2) / 2, tanh(a) is
// (2^n - 1) / (2^n + 1). One formula serves every x, with no cancellation near 0.
Value tanh(Value x) {
  const double saturated = by_dtype(x, 10, 20);
  x = clamp(x, -saturated, saturated);
  const Whole n = nearest_whole(x, 2 * log2e, format_of(x).bias);
  // One part of log(2) is enough: the slope falls faster than the error grows.
  const Value t = odd_polynomial(multiply_add(n.value, -ln2 / 2, x), tanh_fit);
  const Value power = power_of_two(n.word);
  const Value above = power + 1, below = -(1 - power);  // -0 for n = 0, to keep the sign of a zero
  const Value numerator = multiply_add(above, t, below);
  return numerator / multiply_add(below, t, above);
}

}  // namespace cotan::detail::vector_math
