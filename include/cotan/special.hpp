// Special functions, elementwise. Integers give floats, and a point outside the domain gives NaN.
// docs/special.md has their errors.
#pragma once

#include <cotan/elementwise.hpp>

namespace cotan {

/// The logarithm of the size of the gamma function.
Array lgamma(Operand x);
/// SciPy's name for `lgamma`.
Array gammaln(Operand x);
/// The gamma function.
Array tgamma(Operand x);
/// The derivative of `lgamma`.
Array digamma(Operand x);
/// The derivative of `digamma` of this order, from 0 to 1,000.
Array polygamma(std::int64_t order, Operand x);
/// `lgamma(a) + lgamma(b) - lgamma(a + b)`, which keeps its digits where `a` or `b` is large.
Array betaln(Operand a, Operand b);

/// The regularised lower incomplete gamma function: the chance that a gamma draw is below `x`.
Array gammainc(Operand a, Operand x);
/// `1 - gammainc(a, x)`, which keeps its digits where it is small.
Array gammaincc(Operand a, Operand x);
/// The regularised incomplete beta function: the chance that a beta draw is below `x`.
Array betainc(Operand a, Operand b, Operand x);

/// The chance that a standard normal draw is below `x`.
Array ndtr(Operand x);
/// `log(ndtr(x))`, which keeps its digits in both tails.
Array log_ndtr(Operand x);
/// The inverse of `ndtr`.
Array ndtri(Operand p);
/// The inverse of `log_ndtr`.
Array ndtri_exp(Operand log_p);

/// `log(p / (1 - p))`, the inverse of `sigmoid`.
Array logit(Operand p);
/// `x * log(y)`, but 0 where `x` is 0 and `y` is not NaN.
Array xlogy(Operand x, Operand y);
/// `x * log1p(y)`, but 0 where `x` is 0 and `y` is not NaN.
Array xlog1py(Operand x, Operand y);

/// `exp(-abs(x))` times the modified Bessel function of order 0.
Array i0e(Operand x);
/// The same for order 1.
Array i1e(Operand x);

}  // namespace cotan
