#include "libraries/solvers/iterative.hpp"

#include "libraries/solvers/implicit.hpp"

#include <cotan/reduce.hpp>

namespace cotan {
namespace solvers {

using enum SolverStatus;

Found conjugate_gradients(const Closure& matrix, const std::optional<Closure>& preconditioner,
                          const Array& b, const std::optional<Array>& guess, const Limits& limits) {
  struct State {
    Array x, residual, direction, energy, status;
  };
  // In units of the largest element, so that squares neither overflow nor vanish.
  const Array size = largest(b), unit = where(size > 0, size, 1), target = b / unit;
  const Array enough =
      square(maximum(limits.rtol * sqrt(inner(target, target)), limits.atol / unit));
  const auto status_at = [&](const Array& residual) {
    const Array error = inner(residual, residual);
    return first_of({{!isfinite(error), not_finite}, {error <= enough, converged}});
  };

  const Array x = guess ? where(size > 0, *guess / unit, 0) : zeros_like(b);
  const Array residual = guess ? target - matrix(x) : target;
  const auto [last, steps] = iterate(
      State{x, residual, zeros_like(b), ones_like(size), status_at(residual)}, limits.max_steps,
      [&](const State& now, const Array&) {
        const Array smoothed = preconditioner ? (*preconditioner)(now.residual) : now.residual;
        const Array energy = inner(now.residual, smoothed);
        const Array direction = smoothed + energy / now.energy * now.direction;
        const Array image = matrix(direction), curvature = inner(direction, image);
        const Array is_flat = curvature == 0 || energy == 0;
        const Array length = where(is_flat, 0, energy / curvature);
        const Array rest = now.residual - length * image;
        return State{now.x + length * direction, rest, direction, energy,
                     where(is_flat, static_cast<int>(stalled), status_at(rest))};
      });
  return {last.x * unit, last.status, steps};
}

Found repeat_to_rest(VectorFunction f, const Array& start, const Limits& limits) {
  struct State {
    Array x, status;
  };
  const auto [last, steps] =
      iterate(State{start, first_of({})}, limits.max_steps, [&](const State& now, const Array&) {
        const Array x = f(now.x), size = largest(x);
        // With no absolute tolerance, an element near zero is held to that of the largest.
        const Array scale = limits.atol > 0 ? x : size;
        return State{x, first_of({{!isfinite(size), not_finite},
                                  {limits.allow(x - now.x, scale), converged}})};
      });
  return {last.x, last.status, steps};
}

namespace {

// A derivative starts from no guess, and its size says nothing about the solution's.
Limits for_derivatives(const Problem& problem, const Limits& limits, Dim usual_steps) {
  const bool was_raised = usual_steps.is_constant() && limits.max_steps > usual_steps;
  return {limits.rtol > 0 ? limits.rtol : default_tolerance(problem.dtype()), 0,
          was_raised ? limits.max_steps : usual_steps};
}

}  // namespace
}  // namespace solvers

using namespace solvers;

Solved detail::fixed_point_of_trees(TreeFunction f, const AnyTree& guess,
                                    const SolverOptions& options, Location location) {
  const CallSite site(location);
  const Problem problem("fixed_point", f, guess, {.location = location, .keeps_shapes = true});
  const Dim usual_steps = 10'000;
  const Limits limits = Limits::of(problem, options, usual_steps);
  return implicit_solution(
      problem, repeat_to_rest(problem.function.frozen(), stop_gradient(problem.start), limits),
      [&](const Array& x) { return x - problem.function(x); },
      {LinearSolver::Method::repetition, for_derivatives(problem, limits, usual_steps)});
}

Solved detail::cg_of_trees(TreeFunction a, const AnyTree& b, const std::optional<AnyTree>& guess,
                           std::optional<TreeFunction> preconditioner, const SolverOptions& options,
                           Location location) {
  const CallSite site(location);
  const Problem problem("cg", a, b, {.location = location, .keeps_shapes = true});
  const Dim usual_steps = 10 * problem.start.size();
  const Limits limits = Limits::of(problem, options, usual_steps, 0);
  LinearSolver solver{LinearSolver::Method::conjugate_gradients,
                      for_derivatives(problem, limits, usual_steps)};
  if (preconditioner)
    solver.preconditioner =
        problem.function_of(*preconditioner, "the preconditioner's result", location).frozen();
  std::optional<Array> start;
  if (guess) start = stop_gradient(problem.vector_of(*guess, "the guess"));

  const Found found = conjugate_gradients(problem.function.frozen(), solver.preconditioner,
                                          stop_gradient(problem.start), start, limits);
  return implicit_solution(
      problem, found, [&](const Array& x) { return problem.function(x) - problem.start; }, solver);
}

}  // namespace cotan
