// Answers by optimisation. The unknowns must be continuous, and the model may not read them.
#pragma once

#include <cotan/prob/chains.hpp>
#include <cotan/prob/model.hpp>

namespace cotan::prob {

struct EstimateOptions {
  detail::NamedOnly named_only = {};
  std::int64_t max_steps = 10'000;
  std::int64_t seed = 0;  // for the starting point
};

/// A maximum, and the log density there.
struct Estimate {
  Values values;  // the unknowns, and what the model records
  double log_density;
};

/// A local maximum of the posterior density, with no Jacobian. An error if none is found.
[[nodiscard]] Estimate maximum_a_posteriori(const Program& program,
                                            const EstimateOptions& options = {},
                                            Location location = Location::current());
/// The same, without the priors.
[[nodiscard]] Estimate maximum_likelihood(const Program& program,
                                          const EstimateOptions& options = {},
                                          Location location = Location::current());

struct AdviOptions {
  detail::NamedOnly named_only = {};
  bool full_rank = false;     // whether the coordinates may be correlated
  std::int64_t points = 256;  // at which the objective is evaluated; full rank takes 4 a coordinate
  std::int64_t max_steps = 10'000;
  std::int64_t draws = 4000;
  std::int64_t seed = 0;
  bool warn = true;  // says on standard error if `pareto_k` is above 0.7
};

/// A normal distribution over the coordinates of a LogDensity.
struct Approximation {
  Array mean;
  Array scale;  // the standard deviations, or for full rank the covariance's Cholesky factor
  Chains draws;
  double elbo;      // a lower bound on the log evidence
  double pareto_k;  // above 0.7, it is far from the posterior
};

/// Automatic differentiation variational inference. An error if it does not converge.
[[nodiscard]] Approximation advi(const Program& program, const AdviOptions& options = {},
                                 Location location = Location::current());

}  // namespace cotan::prob
