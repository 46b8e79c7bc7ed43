// Logarithms, as n log(2) + log(1 + f) with f near 0.
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {

Value log(Value x);
Value log2(Value x, bool has_fma);
Value log10(Value x, bool has_fma);
Value log1p(Value x);

/// `2^exponent * (1 + fraction)`, where `1 + fraction` is within a factor of sqrt(2) of 1.
struct Decomposed {
  Value exponent, fraction;
};
/// For a positive, finite `x`.
Decomposed decompose(Value x);
/// For a positive, normal `x`.
Decomposed decompose_normal(Value x);
/// log(1 + f), for such a fraction.
Value log1p_near_zero(Value f);
/// `y` where `x` is positive and finite, and elsewhere what any logarithm of `x` is.
Value with_log_limits(Value x, Value y);

}  // namespace cotan::detail::vector_math
