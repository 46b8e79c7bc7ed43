// What a model predicts, and how well.
#pragma once

#include <cotan/prob/chains.hpp>
#include <cotan/prob/model.hpp>

namespace cotan::prob {

struct PriorOptions {
  detail::NamedOnly named_only = {};
  std::int64_t draws = 1000;
  std::int64_t seed = 0;
};
/// One chain of the unknowns, new observations and records, each drawn given those before it. An
/// error if the model has a `flat` or a `factor`. A draw that it rejects is made again.
Chains sample_prior(const Program& program, const PriorOptions& options = {},
                    Location location = Location::current());

struct PredictOptions {
  detail::NamedOnly named_only = {};
  std::int64_t seed = 0;
};
/// For each draw, new observations in the shape of the program's data, masked or not, and the
/// records. An unknown that the draws lack comes from its prior, and is returned too.
Chains predict(const Program& program, const Chains& posterior, const PredictOptions& options = {},
               Location location = Location::current());

/// For each draw, the log density of each observed event. It is NaN where that is masked.
Chains log_likelihood(const Program& program, const Chains& posterior,
                      Location location = Location::current());

/// How well each observation is predicted from the others.
struct Loo {
  double elpd, standard_error;  // the sum of the log predictive densities; more is better
  double effective_parameters;
  Array pointwise, pareto_k;  // for each observation that is not masked, in the model's order
  std::vector<std::string> warnings;
};
std::ostream& operator<<(std::ostream& out, const Loo& loo);

struct LooOptions {
  detail::NamedOnly named_only = {};
  /// The effective share of the draws. By default it is estimated for each observation.
  std::optional<double> relative_ess = {};
};
/// Leave-one-out cross-validation by Pareto-smoothed importance sampling, from `log_likelihood`.
[[nodiscard]] Loo loo(const Chains& log_likelihoods, const LooOptions& options = {},
                      Location location = Location::current());

}  // namespace cotan::prob
