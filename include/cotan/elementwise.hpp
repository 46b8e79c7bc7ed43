// Elementwise ops. Operands broadcast as in NumPy and promote as in JAX.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

// Arithmetic. Integers wrap on overflow.
Array add(Operand a, Operand b);
Array subtract(Operand a, Operand b);
Array multiply(Operand a, Operand b);
/// True division: integers give floats.
Array divide(Operand a, Operand b);
/// The quotient rounded down. An integer divided by 0 gives 0.
Array floor_divide(Operand a, Operand b);
/// What `floor_divide` leaves: it has the sign of `b`.
Array mod(Operand a, Operand b);
/// What truncating division leaves: it has the sign of `a`.
Array fmod(Operand a, Operand b);
/// A negative power of an integer is an error.
Array pow(Operand base, Operand exponent);
Array negative(Operand x);
Array reciprocal(Operand x);
Array square(Operand x);
Array abs(Operand x);
Array fabs(Operand x);
/// -1, 0 or 1; NaN stays NaN.
Array sign(Operand x);
Array copysign(Operand magnitude, Operand sign);
/// NaN if either is NaN. Ties share the gradient.
Array maximum(Operand a, Operand b);
Array minimum(Operand a, Operand b);
/// The other operand if one is NaN.
Array fmax(Operand a, Operand b);
Array fmin(Operand a, Operand b);
/// `minimum(maximum(x, low), high)`.
Array clip(Operand x, Operand low, Operand high);
inline Array clip(Operand x, Operand low, None /*high*/) {
  return maximum(std::move(x), std::move(low));
}
inline Array clip(Operand x, None /*low*/, Operand high) {
  return minimum(std::move(x), std::move(high));
}

// Rounding. Integers pass through.
Array floor(Operand x);
Array ceil(Operand x);
Array trunc(Operand x);
/// Halves go away from zero, as in <cmath>.
Array round(Operand x);
/// Halves go to the even neighbour, as NumPy's `round` has it.
Array rint(Operand x);

// The functions of <cmath>. Integers give floats.
Array sqrt(Operand x);
/// `1 / sqrt(x)`.
Array rsqrt(Operand x);
Array cbrt(Operand x);
Array hypot(Operand a, Operand b);
Array exp(Operand x);
Array exp2(Operand x);
Array expm1(Operand x);
Array log(Operand x);
Array log2(Operand x);
Array log10(Operand x);
Array log1p(Operand x);
/// `log(exp(a) + exp(b))`, without overflow.
Array logaddexp(Operand a, Operand b);
Array sin(Operand x);
Array cos(Operand x);
Array tan(Operand x);
Array asin(Operand x);
Array acos(Operand x);
Array atan(Operand x);
Array atan2(Operand y, Operand x);
Array sinh(Operand x);
Array cosh(Operand x);
Array tanh(Operand x);
Array asinh(Operand x);
Array acosh(Operand x);
Array atanh(Operand x);
Array erf(Operand x);
Array erfc(Operand x);
/// The inverse of `erf`.
Array erfinv(Operand x);

// Comparisons and tests, which give bools.
Array equal(Operand a, Operand b);
Array not_equal(Operand a, Operand b);
Array less(Operand a, Operand b);
Array less_equal(Operand a, Operand b);
Array greater(Operand a, Operand b);
Array greater_equal(Operand a, Operand b);
Array isnan(Operand x);
Array isinf(Operand x);
Array isfinite(Operand x);
Array signbit(Operand x);

// Logic, in which any non-zero value is true.
Array logical_and(Operand a, Operand b);
Array logical_or(Operand a, Operand b);
Array logical_xor(Operand a, Operand b);
Array logical_not(Operand x);
/// `a` where `condition` holds, else `b`. The side not taken adds nothing to a gradient.
Array where(Operand condition, Operand a, Operand b);

// Bits of integers and bools.
Array bitwise_and(Operand a, Operand b);
Array bitwise_or(Operand a, Operand b);
Array bitwise_xor(Operand a, Operand b);
Array bitwise_not(Operand x);
/// A count that is negative, or as large as the type's width, shifts every bit out.
Array left_shift(Operand x, Operand count);
/// Signed integers keep their sign.
Array right_shift(Operand x, Operand count);
/// The same bits, read as another dtype of the same size.
Array bitcast_convert_type(Operand x, DType dtype);

/// See `Array::astype`.
Array astype(Operand x, DType dtype);
/// `x`, with a derivative of zero.
Array stop_gradient(Operand x);

inline Array operator+(Operand a, Operand b) { return add(std::move(a), std::move(b)); }
inline Array operator-(Operand a, Operand b) { return subtract(std::move(a), std::move(b)); }
inline Array operator*(Operand a, Operand b) { return multiply(std::move(a), std::move(b)); }
inline Array operator/(Operand a, Operand b) { return divide(std::move(a), std::move(b)); }
inline Array operator%(Operand a, Operand b) { return mod(std::move(a), std::move(b)); }
inline Array operator-(Operand x) { return negative(std::move(x)); }
inline Array operator+(Operand x) { return std::move(x.array); }
inline Array operator==(Operand a, Operand b) { return equal(std::move(a), std::move(b)); }
inline Array operator!=(Operand a, Operand b) { return not_equal(std::move(a), std::move(b)); }
inline Array operator<(Operand a, Operand b) { return less(std::move(a), std::move(b)); }
inline Array operator<=(Operand a, Operand b) { return less_equal(std::move(a), std::move(b)); }
inline Array operator>(Operand a, Operand b) { return greater(std::move(a), std::move(b)); }
inline Array operator>=(Operand a, Operand b) { return greater_equal(std::move(a), std::move(b)); }
inline Array operator&(Operand a, Operand b) { return bitwise_and(std::move(a), std::move(b)); }
inline Array operator|(Operand a, Operand b) { return bitwise_or(std::move(a), std::move(b)); }
inline Array operator^(Operand a, Operand b) { return bitwise_xor(std::move(a), std::move(b)); }
inline Array operator~(Operand x) { return bitwise_not(std::move(x)); }

// These are templates because through Operand they would tie with the built-in operators.
template <std::derived_from<Array> A, std::derived_from<Array> B>
Array operator&&(const A& a, const B& b) {
  return logical_and({a, Location()}, {b, Location()});
}
template <std::derived_from<Array> A, std::derived_from<Array> B>
Array operator||(const A& a, const B& b) {
  return logical_or({a, Location()}, {b, Location()});
}
template <std::derived_from<Array> A>
Array operator!(const A& x) {
  return logical_not({x, Location()});
}

// A size with a float gives a weak scalar, as the size may be a name.
namespace detail {
template <class A, class B>
concept SizeAndFloat = (std::same_as<A, Dim> && std::floating_point<B>) ||
                       (std::floating_point<A> && std::same_as<B, Dim>);
}  // namespace detail
template <class A, class B>
  requires detail::SizeAndFloat<A, B>
Array operator+(A a, B b) {
  return add(a, b);
}
template <class A, class B>
  requires detail::SizeAndFloat<A, B>
Array operator-(A a, B b) {
  return subtract(a, b);
}
template <class A, class B>
  requires detail::SizeAndFloat<A, B>
Array operator*(A a, B b) {
  return multiply(a, b);
}
template <class A, class B>
  requires detail::SizeAndFloat<A, B>
Array operator/(A a, B b) {
  return divide(a, b);
}

}  // namespace cotan
