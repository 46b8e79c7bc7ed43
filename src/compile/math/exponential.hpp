// Exponentials, as 2^n exp(r) with r = x - n log(2) near 0.
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {

/// Both ways give the same bits.
Value exp(Value x, bool has_ldexp);
Value exp2(Value x);
Value expm1(Value x);

/// The integer nearest to `x * factor`, biased for `scale`.
Whole nearest_exponent(Value x, double factor);
/// `x * 2^n`, which may overflow or underflow. `n` is within twice the range of an exponent.
Value scale(Value x, const Whole& n);
/// `x`, brought just near enough to 0 for `scale`. `unit` is what `x` gains as its power doubles.
Value clamp_exponent(Value x, double unit);
/// 2^x, where that is a normal number. `fit` approximates (2^r - 1) / r.
Value normal_exp2(Value x, const Table& fit);
/// For |r| up to log(2) / 2.
Value expm1_near_zero(Value r);

}  // namespace cotan::detail::vector_math
