#include "libraries/prob/analysis/pareto.hpp"

#include <numeric>

namespace cotan::prob::impl {
namespace {

struct ParetoFit {
  double shape, scale;
};

// Zhang and Stephens (2009): the posterior mean of theta = -shape / scale on a grid.
ParetoFit fit_pareto(const Vector& rising, double quartile) {
  const auto n = static_cast<double>(rising.size());
  const auto shape_at = [&](double theta) {
    double total = 0;
    for (const double x : rising) total += std::log1p(-theta * x);
    return total / n;
  };
  const double points = 30 + std::floor(std::sqrt(n));
  Vector thetas, profile;
  for (double j = 0.5; j < points; ++j) {
    const double theta = 1 / rising.back() + (1 - std::sqrt(points / j)) / (3 * quartile),
                 shape = shape_at(theta);
    thetas.push_back(theta);
    profile.push_back(n * (std::log(-theta / shape) - shape - 1));
  }
  const double best = std::ranges::max(profile);
  double theta = 0, total = 0;
  for (std::size_t j = 0; j < thetas.size(); ++j) {
    theta += thetas[j] * std::exp(profile[j] - best);
    total += std::exp(profile[j] - best);
  }
  const double shape = shape_at(theta /= total);
  return {(n * shape + 5) / (n + 10),
          -shape / theta};  // drawn towards 0.5, as if by ten more draws
}

}  // namespace

double smooth_log_weights(Vector& log_weights, double relative_ess) {
  const auto count = static_cast<double>(log_weights.size());
  const auto length =
      static_cast<std::size_t>(std::min(count / 5, 3 * std::sqrt(count / relative_ess)));
  std::vector<std::size_t> order(log_weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return log_weights[i]; });
  const std::span<const std::size_t> tail = std::span(order).last(length);
  const double most = log_weights[order.back()];
  if (length < 5 || !std::isfinite(most)) return infinity;

  const double cutoff = std::exp(log_weights[order[order.size() - length - 1]] - most);
  Vector excesses;
  for (const std::size_t i : tail) excesses.push_back(std::exp(log_weights[i] - most) - cutoff);
  const double quartile = excesses[(length + 2) / 4 - 1];
  if (cutoff > 1 - 1e-4) return -infinity;
  if (quartile <= 0) return cutoff > 1e-3 ? -infinity : infinity;  // ties, or underflow
  const ParetoFit fit = fit_pareto(excesses, quartile);
  if (!std::isfinite(fit.shape)) return infinity;
  for (std::size_t i = 0; i < length; ++i) {
    const double exponential =
        -std::log1p(-(static_cast<double>(i) + 0.5) / static_cast<double>(length));
    const double excess =
        fit.scale *
        (fit.shape == 0 ? exponential : std::expm1(fit.shape * exponential) / fit.shape);
    log_weights[tail[i]] = most + std::min(0.0, std::log(cutoff + excess));
  }
  return fit.shape;
}

}  // namespace cotan::prob::impl
