// The solvers that form a dense Jacobian at each step: Newton's, and Levenberg and Marquardt's.
#include "libraries/solvers/implicit.hpp"

#include <cotan/linalg.hpp>

#include <fmt/core.h>

#include <cmath>

namespace cotan {
namespace solvers {
namespace {

using enum SolverStatus;

struct Point {
  Array x, residual, status;
};

Point starting_at(const Closure& f, const Array& x) {
  const Array residual = f(x);
  return {x, residual,
          first_of({{!all_finite(x) || !all_finite(residual), not_finite},
                    {all(residual == 0), converged}})};
}

// The least of the linear model's squared residual, straight downhill.
Array cauchy_step(const Array& jacobian, const Array& residual) {
  const Array gradient = matmul(residual, jacobian), image = matmul(jacobian, gradient);
  return -inner(gradient, gradient) / inner(image, image) * gradient;
}

// Halves `step` until the residual falls. It has stalled if the step comes to change nothing.
Point backtrack(const Closure& f, const Point& from, const Array& step) {
  constexpr int most_halvings = 60;
  const Array unit = largest(from.residual);  // so that squares neither overflow nor vanish
  const auto merit = [&](const Array& residual) { return sum(square(residual / unit)); };
  const Array before = merit(from.residual);
  const auto attempt = [&](const Point&, const Array& halvings) {
    const Array share = exp2(-halvings.astype(step.dtype())), x = from.x + share * step;
    const Array residual = f(x);
    return Point{x, residual,
                 first_of({{merit(residual) < (1 - 1e-4 * share) * before, converged},
                           {all(x == from.x) || !all_finite(step), stalled}})};
  };
  return iterate(from, most_halvings, attempt).first;
}

Point newton_step(const Closure& f, const Point& now, const Limits& limits) {
  const Array jacobian = jacobian_at(f, now.x), newton = -linalg::solve(jacobian, now.residual);
  const Array is_usable = all_finite(jacobian), is_regular = is_usable && all_finite(newton);
  const Point next =
      backtrack(f, now, where(is_regular, newton, cauchy_step(jacobian, now.residual)));

  // Beside a cusp the step is short too, so the residual must also show that a root is near.
  const Array has_moved = next.status == converged, is_short = limits.allow(newton, now.x);
  const Array before = largest(now.residual), after = largest(next.residual);
  const Array is_rounding =
      largest(newton) <= std::sqrt(epsilon_of(now.x.dtype())) * largest(now.x) ||
      (is_short && before <= limits.atol);
  const Array noise = std::sqrt(epsilon_of(now.x.dtype())) * matmul(abs(jacobian), abs(now.x));
  const Array is_root = where(has_moved, is_short && 2 * after <= before,
                              is_rounding && all(abs(now.residual) <= limits.atol + noise));
  return {where(has_moved, next.x, now.x), where(has_moved, next.residual, now.residual),
          first_of({{(is_regular && is_root) || after == 0, converged},
                    {!is_usable, not_finite},
                    {!has_moved, stalled}})};
}

struct Fit {
  Array x, residual, status;
  Array damping;  // as a part of `scales`
  Array scales;   // the largest that each diagonal element of the normal matrix has been
};

// Raises the damping, ever faster, until a step lowers the sum of squares.
Fit marquardt_step(const Closure& f, const Fit& now, const Limits& limits) {
  constexpr int most_attempts = 30;
  const DType dtype = now.x.dtype();
  const Array jacobian = jacobian_at(f, now.x), gradient = matmul(now.residual, jacobian);
  const Array normal = matmul(jacobian.T(), jacobian), is_usable = all_finite(normal);
  const Array scales = maximum(now.scales, sum(square(jacobian), 0));
  const Array weights = where(scales > 0, scales, 1);

  struct Attempt {
    Array x, residual, damping, is_last, status;
  };
  const auto attempt = [&](const Attempt& previous, const Array& count) {
    const Array penalty = previous.damping * weights;
    const Array step = -linalg::solve(normal + penalty * eye(now.x.size(), dtype), gradient);
    const Array x = now.x + step, residual = f(x);
    const Array gain = inner(now.residual - residual, now.residual + residual);
    const Array quality = gain / inner(step, penalty * step - gradient), has_gained = gain > 0;
    const Array is_short = limits.allow(step, now.x) || all(x == now.x);
    const Array factor = where(has_gained, clip(1 - pow(2 * quality - 1, 3), 1.0 / 3, 2),
                               exp2((count + 1).astype(dtype)));
    // A step that is short only because it is damped says nothing, unless it fails as well.
    const Array is_last = is_short && where(has_gained, previous.damping <= 1, isfinite(gain));
    return Attempt{where(has_gained, x, now.x), where(has_gained, residual, now.residual),
                   maximum(factor * previous.damping, epsilon_of(dtype)), is_last,
                   first_of({{has_gained || is_last, converged}, {is_short, stalled}})};
  };
  const Attempt last =
      iterate(Attempt{now.x, now.residual, now.damping, false, first_of({{!is_usable, stalled}})},
              most_attempts, attempt)
          .first;
  return {last.x, last.residual,
          first_of({{!is_usable, not_finite},
                    {last.is_last, converged},
                    {last.status != converged, stalled}}),
          last.damping, scales};
}

}  // namespace
}  // namespace solvers

using namespace solvers;

Solved detail::root_of_trees(TreeFunction f, const AnyTree& guess, const SolverOptions& options,
                             Location location) {
  const CallSite site(location);
  const Problem problem("root", f, guess, {location});
  if (problem.result_size() != problem.start.size())
    throw Error(fmt::format(
        "root needs as many equations as unknowns, but the function takes {} numbers and gives {}. "
        "Use least_squares for the best fit",
        cotan::to_string(problem.start.size()), cotan::to_string(problem.result_size())));
  const Limits limits = Limits::of(problem, options, 100);
  const Closure fixed = problem.function.frozen();
  const auto [last, steps] =
      iterate(starting_at(fixed, stop_gradient(problem.start)), limits.max_steps,
              [&](const Point& now, const Array&) { return newton_step(fixed, now, limits); });
  return implicit_solution(problem, {last.x, last.status, steps}, problem.function, {});
}

Solved detail::least_squares_of_trees(TreeFunction f, const AnyTree& guess,
                                      const SolverOptions& options, Location location) {
  const CallSite site(location);
  const Problem problem("least_squares", f, guess, {location});
  const Limits limits = Limits::of(problem, options, 1000);
  const Closure fixed = problem.function.frozen();
  const auto [x, residual, status] = starting_at(fixed, stop_gradient(problem.start));
  const auto [last, steps] = iterate(
      Fit{x, residual, status, scalar(1e-3, problem.dtype()), zeros_like(x)}, limits.max_steps,
      [&](const Fit& now, const Array&) { return marquardt_step(fixed, now, limits); });

  const auto cost = [&](const Array& at) { return sum(square(problem.function(at))); };
  return implicit_solution(problem, {last.x, last.status, steps},
                           [&](const Array& at) { return value_and_gradient(cost, at).second; },
                           {});
}

}  // namespace cotan
