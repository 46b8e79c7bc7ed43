// L-BFGS, with a line search for the strong Wolfe conditions.
#include "libraries/solvers/implicit.hpp"

#include <cotan/index.hpp>

#include <fmt/core.h>

#include <cmath>

namespace cotan {
namespace solvers {
namespace {

using enum SolverStatus;

// The latest steps and the changes of the gradient along them, in a ring.
struct History {
  Array steps, changes, inverse_curvatures;
  Array count;  // of all that were ever added
  Array scale;  // of the identity, from which the inverse Hessian is built up

  static History empty(std::int64_t memory, const Array& x) {
    const Array rows = zeros({memory, x.size()}, x.dtype());
    return {rows, rows, zeros({memory}, x.dtype()), scalar(0, i32), scalar(1, x.dtype())};
  }

  /// Only a pair that curves upwards keeps the estimate positive definite.
  [[nodiscard]] History with(const Array& step, const Array& change) const {
    const Array curvature = inner(step, change), ratio = curvature / inner(change, change);
    const Array is_kept = ratio > 0 && isfinite(ratio) && isfinite(1 / curvature);
    const Array slot = where(is_kept, count % steps.shape(0), steps.shape(0));
    const IndexOptions drop{.mode = OutOfRange::drop};
    return {steps.at(slot).set(step, drop), changes.at(slot).set(change, drop),
            inverse_curvatures.at(slot).set(1 / curvature, drop), count + is_kept,
            where(is_kept, ratio, scale)};
  }

  /// The estimate of the inverse Hessian, times `vector`.
  Array apply(const Array& vector) const {
    using Sweep = std::pair<Array, Array>;
    const Array held = minimum(count, steps.shape(0));
    const auto newest_first = [&](const Array& age, const Sweep& sweep) {
      const Array slot = (count - 1 - age) % steps.shape(0);
      const Array weight = inverse_curvatures(slot) * inner(steps(slot), sweep.first);
      return Sweep{sweep.first - weight * changes(slot), sweep.second.at(slot).set(weight)};
    };
    const Sweep back = fori_loop(0, held, newest_first, Sweep{vector, inverse_curvatures});
    const auto oldest_first = [&](const Array& number, const Array& total) {
      const Array slot = number % steps.shape(0);
      const Array weight = inverse_curvatures(slot) * inner(changes(slot), total);
      return total + (back.second(slot) - weight) * steps(slot);
    };
    return fori_loop(count - held, count, oldest_first, scale * back.first);
  }
};

struct Descent {
  Array x, value, gradient;
  History history;
  Array least_gradient;
  Array idle_steps;  // since the value or the gradient last fell
  Array status;
};

// A point on the line that is searched.
struct Sample {
  Array distance, value, slope;
};

Sample choose(const Array& condition, const Sample& a, const Sample& b) {
  return {where(condition, a.distance, b.distance), where(condition, a.value, b.value),
          where(condition, a.slope, b.slope)};
}

// The minimum of the cubic through two samples, kept away from both.
Array distance_between(const Sample& a, const Sample& b) {
  const Array width = b.distance - a.distance;
  const Array bend = a.slope + b.slope - 3 * (b.value - a.value) / width;
  const Array radical = sign(width) * sqrt(square(bend) - a.slope * b.slope);
  const Array share = 1 - (b.slope + radical - bend) / (b.slope - a.slope + 2 * radical);
  return a.distance + width * where(isfinite(share), clip(share, 0.1, 0.9), 0.25);
}

// Values that differ by less than this cannot be told apart, though slopes still can.
Array rounding_of(const Array& value) { return 16 * epsilon_of(value.dtype()) * abs(value); }

struct Search {
  Sample best, bound;  // a minimum lies between them; at first the bound is infinitely far
  Array gradient;      // at the best
  Array next, status;
};

Search search_line(const Closure& f, const Descent& from, const Array& direction,
                   const Array& first_distance) {
  constexpr double least_decrease = 1e-4, most_slope = 0.9, growth = 4;
  constexpr int most_samples = 40;
  const Sample origin{zeros_like(from.value), from.value, inner(from.gradient, direction)};
  const auto sample = [&](const Search& now, const Array&) {
    const auto [value, gradient] = value_and_gradient(f, from.x + now.next * direction);
    const Sample trial{now.next, value, inner(gradient, direction)};
    const Array ceiling =
        minimum(origin.value + least_decrease * trial.distance * origin.slope, now.best.value);
    const Array is_better =
        isfinite(value) && isfinite(trial.slope) && value <= ceiling + rounding_of(origin.value);
    const Array has_turned = trial.slope * sign(now.bound.distance - now.best.distance) >= 0;

    const Sample best = choose(is_better, trial, now.best);
    const Sample bound = choose(is_better, choose(has_turned, now.best, now.bound), trial);
    return Search{
        best, bound, where(is_better, gradient, now.gradient),
        where(isinf(bound.distance), growth * best.distance, distance_between(best, bound)),
        first_of({{is_better && abs(trial.slope) <= -most_slope * origin.slope, converged}})};
  };
  const Sample far{full_like(from.value, infinity), origin.value, origin.slope};
  return iterate(Search{origin, far, from.gradient, first_distance, first_of({})}, most_samples,
                 sample)
      .first;
}

Descent descend(const Closure& f, const Descent& now, double gtol) {
  constexpr int most_idle_steps = 10;
  const Array direction = -now.history.apply(now.gradient), has_model = now.history.count > 0;
  const Array reach = largest(direction);
  const Search line = search_line(f, now, direction, where(has_model, 1, 1 / reach));
  const Array x = now.x + line.best.distance * direction, size = largest(line.gradient);

  const Array rounding = rounding_of(now.value), is_wolfe = line.status == converged;
  const Array has_fallen = line.best.value < now.value - rounding;
  const Array idle_steps = where(has_fallen || size < now.least_gradient, 0, now.idle_steps + 1);
  // A search may fail just because rounding hides the minimum. Then the model promises next to
  // nothing, and if it is only a guess, the slope changes sign right here.
  const Array is_stuck = !is_wolfe && !has_fallen;
  const Array is_bracketed = isfinite(line.bound.value) && line.bound.slope * line.best.slope <= 0;
  const Array is_spent = reach <= std::sqrt(epsilon_of(x.dtype())) * largest(x) ||
                         -inner(now.gradient, direction) <= 16 * rounding;
  const Array is_at_floor = where(is_stuck, is_spent && (is_bracketed || has_model),
                                  is_wolfe && idle_steps >= most_idle_steps);
  return {x,
          line.best.value,
          line.gradient,
          now.history.with(x - now.x, line.gradient - now.gradient),
          minimum(size, now.least_gradient),
          idle_steps,
          first_of({{!all_finite(x), not_finite},
                    {size <= gtol || is_at_floor, converged},
                    {is_stuck, stalled}})};
}

}  // namespace
}  // namespace solvers

using namespace solvers;

Solved detail::minimize_of_trees(TreeFunction f, const AnyTree& guess,
                                 const MinimizeOptions& options, Location location) {
  const CallSite site(location);
  const Problem problem("minimize", f, guess, {location});
  if (const Shape& shape = problem.result_types().leaves[0].shape(); !shape.empty())
    throw Error(fmt::format(
        "minimize needs a function that returns a scalar, not an array of shape {}. Reduce it with "
        "sum or mean, or use least_squares",
        cotan::to_string(shape)));
  const Limits limits = Limits::of(problem, {.max_steps = options.max_steps}, 10'000);
  const double gtol = options.gtol.value_or(limits.rtol);
  require_option("minimize", "gtol", gtol, gtol >= 0, "at least 0");
  require_option("minimize", "memory", static_cast<double>(options.memory), options.memory >= 1,
                 "at least 1");

  const Closure fixed = problem.function.frozen();
  const Array x = stop_gradient(problem.start);
  const auto [value, gradient] = value_and_gradient(fixed, x);
  const Array size = largest(gradient);
  const Array status =
      first_of({{!isfinite(value) || !isfinite(size) || !all_finite(x), not_finite},
                {size <= gtol, converged}});
  const auto [last, steps] = iterate(
      Descent{x, value, gradient, History::empty(options.memory, x), size, scalar(0, i32), status},
      limits.max_steps,
      [&](const Descent& now, const Array&) { return descend(fixed, now, gtol); });

  return implicit_solution(
      problem, {last.x, last.status, steps},
      [&](const Array& at) { return value_and_gradient(problem.function, at).second; },
      {LinearSolver::Method::conjugate_gradients, {limits.rtol, 0, 10 * x.size()}});
}

}  // namespace cotan
