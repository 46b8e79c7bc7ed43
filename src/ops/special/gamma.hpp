// What the gamma family lends to the incomplete functions and the samplers.
#pragma once

#include "ops/special/scalar_code.hpp"

namespace cotan::detail::special {

/// `lgamma(1 + x)`, from 0 to 8, with no rounding of the sum.
Value lgamma1p(Value x);
/// The derivative of `digamma` of any order, for `x` above 0.
Value positive_polygamma(std::int64_t order, Value x);
/// `log1p(x) - x`, given the first term. Near 0 it keeps its digits.
Value log1p_excess(Value x, Value log1p_x);
/// `log(rate^count exp(-rate) / count!)`, for a real `count` of any size. Its digits come from
/// `gap`, which is `rate - count`.
Value log_poisson(Value count, Value rate, Value gap);

/// `digamma(a + b) - digamma(a)`, which keeps its digits where `a` is large.
Array digamma_rise(In a, In b);
/// The derivative in `a` of the `x` at which `gammainc(a, x)` keeps its value.
Array gamma_quantile_slope(In a, In x);

}  // namespace cotan::detail::special
