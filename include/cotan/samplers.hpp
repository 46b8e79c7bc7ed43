// Draws from distributions other than the uniform and the normal. docs/random.md has their methods.
//
// Parameters broadcast to `shape`. Where that is left out, or is `{}`, the draws have the shape of
// the parameters. A float draw with an invalid parameter is NaN.
#pragma once

#include <cotan/random.hpp>

namespace cotan::random {

/// Exponential, with mean 1.
Array exponential(const Key& key, const Shape& shape = {}, std::optional<DType> dtype = {},
                  Location location = Location::current());
/// Standard Gumbel.
Array gumbel(const Key& key, const Shape& shape = {}, std::optional<DType> dtype = {},
             Location location = Location::current());
/// Standard Laplace.
Array laplace(const Key& key, const Shape& shape = {}, std::optional<DType> dtype = {},
              Location location = Location::current());
/// Standard Cauchy.
Array cauchy(const Key& key, const Shape& shape = {}, std::optional<DType> dtype = {},
             Location location = Location::current());

/// Standard normal between two bounds, which may be infinite or far out in a tail.
Array truncated_normal(const Key& key, Operand lower, Operand upper, const Shape& shape = {},
                       std::optional<DType> dtype = {});
/// Normal vectors along the last axis of `mean`, which the draws have after those of `shape`.
Array multivariate_normal(const Key& key, Operand mean, Operand cov, const Shape& shape = {},
                          std::optional<DType> dtype = {});

/// Gamma with the shape parameter `a` and a scale of 1. It is differentiable in `a`.
Array gamma(const Key& key, Operand a, const Shape& shape = {}, std::optional<DType> dtype = {});
/// The logarithm of the same draw, which does not underflow where `a` is tiny.
Array loggamma(const Key& key, Operand a, const Shape& shape = {}, std::optional<DType> dtype = {});
/// Beta, differentiable in both parameters.
Array beta(const Key& key, Operand a, Operand b, const Shape& shape = {},
           std::optional<DType> dtype = {});
/// Dirichlet along the last axis of `alpha`, which the draws have after those of `shape`.
Array dirichlet(const Key& key, Operand alpha, const Shape& shape = {},
                std::optional<DType> dtype = {});
/// Chi-squared with `df` degrees of freedom.
Array chisquare(const Key& key, Operand df, const Shape& shape = {},
                std::optional<DType> dtype = {});
/// Student's t with `df` degrees of freedom.
Array t(const Key& key, Operand df, const Shape& shape = {}, std::optional<DType> dtype = {});

/// Bools that are true with probability `p`.
Array bernoulli(const Key& key, Operand p = 0.5, const Shape& shape = {});
/// Integers from `minval` up to `maxval`, which is left out. An empty range gives `minval`.
Array randint(const Key& key, const Shape& shape, Operand minval, Operand maxval,
              std::optional<DType> dtype = {});
/// Poisson counts, as integers. An invalid rate is an error.
Array poisson(const Key& key, Operand rate, const Shape& shape = {},
              std::optional<DType> dtype = {});
/// The successes in `n` trials of probability `p`, as floats.
Array binomial(const Key& key, Operand n, Operand p, const Shape& shape = {},
               std::optional<DType> dtype = {});

struct CategoricalOptions {
  detail::NamedOnly named_only = {};
  std::int64_t axis = -1;
  Shape shape = {};  // the other axes of the logits broadcast to it
};
/// Positions along an axis, with the probabilities `softmax(logits)`.
Array categorical(const Key& key, Operand logits, const CategoricalOptions& options = {});

struct ChoiceOptions {
  detail::NamedOnly named_only = {};
  bool replace = true;
  Array p = {};  // a weight for each entry, with any sum; by default they are equal
  std::int64_t axis = 0;
};
/// Entries of `x` along an axis, which `shape` replaces. For an integer `x`, of `arange(x)`.
Array choice(const Key& key, Operand x, const Shape& shape = {}, const ChoiceOptions& options = {});

}  // namespace cotan::random
