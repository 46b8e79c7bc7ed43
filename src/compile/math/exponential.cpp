#include "compile/math/exponential.hpp"

#include "compile/math/coefficients.hpp"

#include <numbers>

namespace cotan::detail::vector_math {

using std::numbers::ln2;
using std::numbers::log2e;

Whole nearest_exponent(Value x, double factor) {
  return nearest_whole(x, factor, 2 * format_of(x).bias);
}

// 2^n itself may be out of range, but its two halves are not.
Value scale(Value x, const Whole& n) {
  const Value half = n.word >> 1;
  const Value partly = x * power_of_two(half);
  return partly * power_of_two(n.word - half);
}

// At the lower bound both halves are exactly 0. So a masked logit gives its 0 without an underflow,
// which is slow on many cores.
Value clamp_exponent(Value x, double unit) {
  const int bias = format_of(x).bias;
  return clamp(x, -2 * bias * unit, (bias + 2) * unit);
}

Value normal_exp2(Value x, const Table& fit) {
  const Whole n = nearest_whole(x, 1, format_of(x).bias);
  const Value r = x - n.value;
  const Value near_one = multiply_add(polynomial(r, fit), r, 1);
  return near_one * power_of_two(n.word);
}

Value expm1_near_zero(Value r) {
  const Value square = r * r;
  return multiply_add(square, polynomial(r, expm1_fit), r);
}

Value exp(Value x, bool has_ldexp) {
  const int bias = format_of(x).bias;
  const Value vanishes = x < -2 * bias * ln2;
  x = has_ldexp ? at_most(x, (bias + 2) * ln2) : clamp_exponent(x, ln2);
  const Whole n = nearest_exponent(x, log2e);
  const Value r = subtract_multiple(x, n.value, ln2_parts);
  const Value near_one = multiply_add(polynomial(r, exp_fit), r, 1);
  return has_ldexp ? apply(loops::Op::ldexp, {near_one, n.value, !vanishes}) : scale(near_one, n);
}

Value exp2(Value x) {
  x = clamp_exponent(x, 1);
  const Whole n = nearest_exponent(x, 1);
  const Value r = x - n.value;
  return scale(multiply_add(polynomial(r, exp2_fit), r, 1), n);
}

// 2^n expm1(r) + (2^n - 1), computed at half its size because 2^n may overflow when it does not.
Value expm1(Value x) {
  const Value bounded = clamp(x, -40, by_dtype(x, 89, 710));
  const Whole n = nearest_whole(bounded, log2e, format_of(x).bias - 1);
  const Value small = expm1_near_zero(subtract_multiple(bounded, n.value, ln2_parts));
  const Value power = power_of_two(n.word);
  const Value half = multiply_add(power, small, power - 0.5);
  return select(abs(x) < 0x1p-54, x, half + half);
}

}  // namespace cotan::detail::vector_math
