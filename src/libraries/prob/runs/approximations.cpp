// Modes and ADVI, both by L-BFGS.
#include "libraries/prob/analysis/draw_table.hpp"
#include "libraries/prob/analysis/pareto.hpp"
#include "libraries/prob/kernels/conditional.hpp"
#include "libraries/prob/model/data_work.hpp"

#include <cotan/linalg.hpp>
#include <cotan/prob/approximations.hpp>
#include <cotan/solvers.hpp>

#include <iostream>
#include <numeric>

namespace cotan::prob {
namespace {

using namespace impl;

// A model as a function of all its coordinates.
class Surface {
 public:
  Surface(const Program& program, std::string_view user, std::int64_t seed,
          Array (*height)(const Totals&))
      : problem_(program, num_threads(), false), dim_(dimension_of(layout(), user)) {
    if (problem_.outline.is_dynamic)
      fail("{} needs a model whose C++ does not read its unknowns. Choose with where or cond",
           user);
    if (dim_ == 0) fail("the model has no unknowns for {}", user);
    const auto at = [&](const Array& q) { return height(add_up(run(q))).astype(f64); };
    graph_ = without_data_work(make_graph(at, Spec{f64, {dim_}}));

    Structures structures(problem_);
    Generator generator(seed, 0);
    Conditional whole(structures, generator, layout().slots(), {.has_gradient = true});
    (void)structures.start(generator, [&](const State& state) { return whole.load(state); });
    start = array(whole.point.position);
  }

  Array operator()(const Array& q) const { return graph_->evaluate({q}, Location())[0]; }
  [[nodiscard]] Statements run(const Array& q) const {
    return run_at_coordinates(problem_.program, layout(), q);
  }
  [[nodiscard]] const Layout& layout() const { return problem_.outline.state; }
  [[nodiscard]] const Layout& kept() const { return problem_.outline.draw; }
  [[nodiscard]] std::int64_t dim() const { return dim_; }

  Array start;

 private:
  Problem problem_;
  std::int64_t dim_;
  std::optional<Graph> graph_;
};

[[noreturn]] void fail_to_converge(std::string_view user, const Array& status, std::int64_t steps) {
  if ((status == SolverStatus::step_limit).item<bool>())
    fail(
        "{} has not converged after {} steps. Raise .max_steps, or the density may have no maximum",
        user, steps);
  fail(
      "{} found no maximum in {} steps. The density may be unbounded, as a hierarchical model's is "
      "where a scale goes to 0, or have an edge or a kink there",
      user, steps);
}

Estimate climb(const Program& program, std::string_view user, const EstimateOptions& options,
               Array (*height)(const Totals&)) {
  require_untraced(user);
  require_range("max_steps", options.max_steps, 1, 1'000'000'000);
  const ModelDefaults defaults;
  const Surface surface(program, user, options.seed, height);
  const auto [found, values, top] = jit([&](const Array& start) {
    const auto solution = minimize([&](const Array& q) { return -surface(q); }, start,
                                   {.max_steps = options.max_steps});
    Values kept;
    for (const Statement& each : surface.run(solution.value))
      if (each.value.has_value() && surface.kept().find(each.name) != nullptr)
        kept[each.name] = each.value;
    return std::tuple{solution, kept, surface(solution.value)};
  })(surface.start);
  if (!found.converged().item<bool>())
    fail_to_converge(user, found.status, found.steps.item<std::int64_t>());
  return {values, top.item<double>()};
}

// A normal distribution: its scale is a vector, or a lower triangular matrix.
struct Gaussian {
  Array mean, scale;

  Array at(const Array& standard) const {
    return mean + (scale.ndim() == 1 ? standard * scale : matmul(standard, scale.T()));
  }
  Array log_volume() const { return sum(log(scale.ndim() == 1 ? scale : diag(scale))); }

  /// Moved by a step in its own standard coordinates, whose scales are logarithms.
  [[nodiscard]] Gaussian moved(const Gaussian& step) const {
    if (scale.ndim() == 1) return {at(step.mean), scale * exp(step.scale)};
    return {at(step.mean), matmul(scale, tril(step.scale, -1) + diag(exp(diag(step.scale))))};
  }
};

// Pairs of opposite points with exactly unit variances, and no correlations if there are enough.
Array balanced_points(const Key& key, std::int64_t pairs, std::int64_t dim) {
  Array half = random::normal(key, {pairs, dim});
  if (pairs >= 2 * dim)
    half = linalg::solve_triangular(linalg::cholesky(matmul(half.T(), half) / pairs), half.T(),
                                    {.lower = true})
               .T();
  else
    half = half * rsqrt(mean(square(half), 0));
  return concatenate({half, -half});
}

// The objective is a mean over fixed points, as in Giordano, Ingram and Broderick (2024), so it
// needs no learning rate and its convergence can be checked. Each round starts afresh in the
// coordinates that the last one made standard.
Gaussian fit_gaussian(const Surface& surface, const Array& points, const AdviOptions& options) {
  constexpr std::int64_t steps_a_round = 50;
  constexpr double settled = 1e-4, first_scale = 0.01;
  const auto improve = jit([&](const Gaussian& from, const Array& standard) {
    const auto loss = [&](const Gaussian& step) {
      const Gaussian trial = from.moved(step);
      const auto add = [&](const Array& total, const Array& q) {
        return std::pair{total + checkpoint([&](const Array& x) { return surface(x); })(q), none};
      };
      return -scan(add, scalar(0.0), trial.at(standard)).first / standard.shape(0) -
             trial.log_volume();
    };
    const auto step = minimize(loss, Gaussian{zeros_like(from.mean), zeros_like(from.scale)},
                               {.gtol = settled, .max_steps = steps_a_round, .memory = 20});
    return Solution<Gaussian>{from.moved(step.value), step.status, step.steps};
  });

  Gaussian now{surface.start, options.full_rank ? first_scale * eye(surface.dim())
                                                : full({surface.dim()}, first_scale)};
  for (std::int64_t steps = 0;;) {
    const Solution<Gaussian> next = improve(now, points);
    const auto taken = next.steps.item<std::int64_t>();
    now = next.value;
    steps += std::max<std::int64_t>(taken, 1);
    const bool is_converged = next.converged().item<bool>();
    if (is_converged && taken <= 1) return now;
    if (steps >= options.max_steps)
      fail_to_converge("advi", scalar(static_cast<int>(SolverStatus::step_limit)), steps);
    if (!is_converged && taken <= 1) fail_to_converge("advi", next.status, steps);
  }
}

}  // namespace

Estimate maximum_a_posteriori(const Program& program, const EstimateOptions& options,
                              Location location) {
  const CallSite site(location);
  return climb(program, "maximum_a_posteriori", options, [](const Totals& totals) {
    return where(totals.is_possible, totals.prior + totals.likelihood, -infinity);
  });
}

Estimate maximum_likelihood(const Program& program, const EstimateOptions& options,
                            Location location) {
  const CallSite site(location);
  return climb(program, "maximum_likelihood", options, [](const Totals& totals) {
    return where(totals.is_possible, totals.likelihood, -infinity);
  });
}

Approximation advi(const Program& program, const AdviOptions& options, Location location) {
  const CallSite site(location);
  require_untraced("advi");
  require_range("points", options.points, 2, 1'000'000);
  require_range("max_steps", options.max_steps, 1, 1'000'000'000);
  require_range("draws", options.draws, 100, 1'000'000'000);
  const ModelDefaults defaults;
  const Surface surface(program, "advi", options.seed,
                        [](const Totals& totals) { return totals.log_joint(); });
  const auto [fitting, drawing] = random::split(random::key(options.seed));
  const std::int64_t dim = surface.dim(),
                     pairs = std::max(options.points / 2, options.full_rank ? 2 * dim : 1);
  const Gaussian fitted = fit_gaussian(surface, balanced_points(fitting, pairs, dim), options);

  const auto [rows, ratios] = jit([&](const Gaussian& gaussian, const Key& key) {
    const auto draw = [&](None, const Array& standard) {
      const Array q = gaussian.at(standard);
      const Array log_prob =
          -sum(square(standard) + std::log(2 * std::numbers::pi)) / 2 - gaussian.log_volume();
      return std::pair{none,
                       std::pair{surface.kept().gather(surface.run(q)), surface(q) - log_prob}};
    };
    return scan(draw, none, random::normal(key, {options.draws, dim})).second;
  })(fitted, drawing);

  DrawTable table;
  table.add_rows(surface.kept(), rows);
  Vector log_ratios = ratios.to_vector<double>();
  std::ranges::replace_if(log_ratios, [](double x) { return std::isnan(x); }, -infinity);
  const double elbo = std::accumulate(log_ratios.begin(), log_ratios.end(), 0.0) /
                      static_cast<double>(options.draws);
  const double pareto_k = smooth_log_weights(log_ratios, 1);
  if (options.warn && pareto_k > 0.7)
    std::cerr << fmt::format(
        "cotan: ADVI's approximation is far from the posterior (Pareto k is {:.2f}), and likely "
        "too narrow. {}\n",
        pareto_k, options.full_rank ? "Sample instead" : "Try .full_rank, or sample instead");
  return {fitted.mean, fitted.scale,
          Chains(DrawTable::join({&table}, static_cast<std::size_t>(options.draws))), elbo,
          pareto_k};
}

}  // namespace cotan::prob
