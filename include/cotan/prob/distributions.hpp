// The distributions, with parameters as Stan has them. docs/distributions.md has their densities.
#pragma once

#include <cotan/prob/distribution.hpp>

namespace cotan::prob {

// On the whole line.

struct Normal : Distribution {
  Normal(Operand mean, Operand sd);
};
struct StudentT : Distribution {
  StudentT(Operand df, Operand location, Operand scale);
};
struct Cauchy : Distribution {
  Cauchy(Operand location, Operand scale);
};
struct Laplace : Distribution {
  Laplace(Operand location, Operand scale);
};
struct Logistic : Distribution {
  Logistic(Operand location, Operand scale);
};

// With bounds.

struct HalfNormal : Distribution {
  explicit HalfNormal(Operand scale);
};
struct HalfCauchy : Distribution {
  explicit HalfCauchy(Operand scale);
};
/// Its parameters are those of its logarithm.
struct LogNormal : Distribution {
  LogNormal(Operand mean, Operand sd);
};
struct Exponential : Distribution {
  explicit Exponential(Operand rate);
};
struct Gamma : Distribution {
  Gamma(Operand shape, Operand rate);
};
struct InverseGamma : Distribution {
  InverseGamma(Operand shape, Operand scale);
};
struct Weibull : Distribution {
  Weibull(Operand shape, Operand scale);
};
struct Pareto : Distribution {
  Pareto(Operand least, Operand shape);
};
struct Uniform : Distribution {
  Uniform(Operand lower, Operand upper);
};
struct Beta : Distribution {
  Beta(Operand alpha, Operand beta);
};

// Of whole numbers. Categories count from 0.

struct Bernoulli : Distribution {
  explicit Bernoulli(Operand p);
  static Distribution from_logit(Operand logit);
};
struct Binomial : Distribution {
  Binomial(Operand trials, Operand p);
  static Distribution from_logit(Operand trials, Operand logit);
};
struct BetaBinomial : Distribution {
  BetaBinomial(Operand trials, Operand alpha, Operand beta);
};
struct Poisson : Distribution {
  explicit Poisson(Operand rate);
  static Distribution from_log_rate(Operand log_rate);
};
/// A Poisson whose rate is `Gamma(shape, rate)`.
struct NegativeBinomial : Distribution {
  NegativeBinomial(Operand shape, Operand rate);
  /// Stan's `neg_binomial_2`: the variance is `mean + mean * mean / precision`.
  static Distribution from_mean(Operand mean, Operand precision);
};
/// A position along the last axis of `p`.
struct Categorical : Distribution {
  explicit Categorical(Operand p);
  static Distribution from_logits(Operand logits);
};
/// How many of the cut points lie below `predictor` plus logistic noise.
struct OrderedLogistic : Distribution {
  OrderedLogistic(Operand predictor, Operand cut_points);
};

// Of vectors and matrices.

struct Multinomial : Distribution {
  Multinomial(Operand trials, Operand p);
};
struct Dirichlet : Distribution {
  explicit Dirichlet(Operand alpha);
};
struct MultivariateNormal : Distribution {
  MultivariateNormal(Operand mean, Operand covariance);
  static Distribution from_cholesky(Operand mean, Operand factor);
};
/// The Cholesky factor of a correlation matrix. With an `eta` of 1, those matrices are uniform.
struct LKJCholesky : Distribution {
  LKJCholesky(std::int64_t size, Operand eta);
};
struct Wishart : Distribution {
  Wishart(Operand df, Operand scale);
};

// Made of others.

struct Bounds {
  detail::NamedOnly named_only = {};
  Array lower = {}, upper = {};  // both are included
};
/// `whole`, given that it lies within the bounds. It needs a CDF.
struct Truncated : Distribution {
  Truncated(const Distribution& whole, const Bounds& bounds,
            Location location = Location::current());
};
/// One of several distributions, chosen with the probabilities along the last axis of `weights`.
struct Mixture : Distribution {
  /// The components lie along the last axis of the batch.
  Mixture(Operand weights, const Distribution& components);
  /// They may be of different families.
  Mixture(Operand weights, const std::vector<Distribution>& components);
};

}  // namespace cotan::prob
