// Leave-one-out cross-validation, after Vehtari, Gelman and Gabry (2017).
#include "libraries/prob/analysis/mixing.hpp"
#include "libraries/prob/analysis/pareto.hpp"

#include <cotan/prob/checking.hpp>

#include <numeric>
#include <ostream>

namespace cotan::prob {

using namespace impl;

Loo loo(const Chains& log_likelihoods, const LooOptions& options, Location location) {
  const CallSite site(location);
  const ModelDefaults defaults;
  require_range("relative_ess", options.relative_ess.value_or(1), 1e-6, 1e6);
  const auto draws =
      static_cast<double>(log_likelihoods.chain_count() * log_likelihoods.draw_count());
  if (draws < 100) fail("loo needs at least 100 draws, not {}", draws);

  const double most_k = std::min(0.7, 1 - 1 / std::log10(draws));
  Vector pointwise, shapes;
  double fitted = 0;
  std::vector<std::string> doubtful;
  for_each_series(log_likelihoods, [&](const std::string&, Series series) {
    const Vector logs = series.values;
    if (std::ranges::all_of(logs, [](double x) { return std::isnan(x); })) return true;
    if (!std::ranges::all_of(logs, [](double x) { return std::isfinite(x); }))
      fail("the log likelihood of {:?} is not finite in every draw", series.name);
    const double most = std::ranges::max(logs);
    for (double& x : series.values) x = std::exp(x - most);
    const double share =
        options.relative_ess ? *options.relative_ess : std::fmin(ess_of_mean(series) / draws, 1);

    Vector weights = logs, weighted;
    for (double& x : weights) x = -x;
    shapes.push_back(smooth_log_weights(weights, share));
    std::ranges::transform(weights, logs, std::back_inserter(weighted), std::plus());
    pointwise.push_back(log_mean_exp(weighted) - log_mean_exp(weights));
    fitted += log_mean_exp(logs);
    if (shapes.back() > most_k) doubtful.push_back(series.name);
    return true;
  });
  if (pointwise.empty()) fail("every observation is masked");

  const double elpd = std::accumulate(pointwise.begin(), pointwise.end(), 0.0);
  double squares = 0;
  for (const double x : pointwise)
    squares += std::pow(x - elpd / static_cast<double>(pointwise.size()), 2);
  Loo result{elpd, std::sqrt(squares), fitted - elpd, array(pointwise), array(shapes), {}};
  if (!doubtful.empty())
    result.warnings.push_back(
        fmt::format("Pareto k is above {:.2f} for {} of {} observations, first for {}. They sway "
                    "the posterior too much for this "
                    "estimate to be trusted. Refit without each, or use a more robust model.",
                    most_k, doubtful.size(), pointwise.size(), printable(doubtful[0])));
  return result;
}

std::ostream& operator<<(std::ostream& out, const Loo& loo) {
  out << fmt::format("elpd {:.1f} ± {:.1f}, with {:.1f} effective parameters\n", loo.elpd,
                     loo.standard_error, loo.effective_parameters);
  for (const std::string& warning : loo.warnings) out << "Warning: " << warning << '\n';
  return out;
}

}  // namespace cotan::prob
