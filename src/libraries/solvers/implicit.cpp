#include "libraries/solvers/implicit.hpp"

#include "libraries/solvers/iterative.hpp"

#include <cotan/custom.hpp>
#include <cotan/linalg.hpp>

namespace cotan::solvers {
namespace {

using Method = LinearSolver::Method;

// A rule must hold no arrays, so the preconditioner's captures travel beside the solver.
List take_arrays(LinearSolver& solver) {
  return solver.preconditioner ? std::exchange(solver.preconditioner->captures, {}) : List();
}

LinearSolver with_arrays(LinearSolver solver, List arrays) {
  if (solver.preconditioner) solver.preconditioner->captures = std::move(arrays);
  return solver;
}

Closure transposed(const Closure& matrix, const Array& like, Method method) {
  if (method == Method::conjugate_gradients) return matrix;
  return Closure::of(
      like, [&](const Array& v) { return value_and_pulled(matrix, zeros_like(v), v).second; });
}

Array solve_iteratively(const Closure& matrix, const Array& b, const LinearSolver& solver);

// `x`, which solves `matrix(x) = b`, with its derivatives. A loop that runs to a tolerance is not
// linear in `b` as it is written, so this says what its transpose is: another solve.
Array as_linear_solve(const Array& x, const Closure& matrix, const Array& b, LinearSolver solver) {
  using Saved = std::tuple<Array, List, List>;
  const List arrays = take_arrays(solver);
  const auto unchanged = [](const Array& found, const Array&, const List&, const List&) {
    return found;
  };
  const auto forward = [graph = matrix.graph, solver](const Array& found, const Array& side,
                                                      const List& captures, const List& extras) {
    const Array attached =
        as_linear_solve(found, {{graph, captures}}, side, with_arrays(solver, extras));
    return std::pair{attached, Saved{attached, captures, extras}};
  };
  const auto backward = [graph = matrix.graph, solver](const Saved& saved, const Array& cotangent) {
    const auto& [found, captures, extras] = saved;
    const DefaultDevice device(found);
    const Closure again{{graph, captures}};
    const Array weights = solve_iteratively(transposed(again, found, solver.method), cotangent,
                                            with_arrays(solver, extras));
    List nothing;
    for (const Array& extra : extras) nothing.push_back(zeros_like(extra));
    return std::tuple{zeros_like(found), weights, again.pull({found}, {-weights}), nothing};
  };
  return custom_vjp(unchanged, forward, backward)(x, b, matrix.captures, arrays);
}

Array solve_iteratively(const Closure& matrix, const Array& b, const LinearSolver& solver) {
  const Closure fixed = matrix.frozen();
  const Array side = stop_gradient(b);
  const auto refined = [&](const Array& x) { return x - fixed(x) + side; };
  std::optional<Closure> preconditioner = solver.preconditioner;
  if (preconditioner) preconditioner = preconditioner->frozen();
  const Found found = solver.method == Method::repetition
                          ? repeat_to_rest(refined, side, solver.limits)
                          : conjugate_gradients(fixed, preconditioner, side, {}, solver.limits);
  return as_linear_solve(where(found.status == SolverStatus::converged, found.x, not_a_number),
                         matrix, b, solver);
}

Array solve_with_jacobian(const Closure& residual, const Array& x, const Array& b,
                          const Array& has_converged, const LinearSolver& solver) {
  if (solver.method != Method::dense)
    return solve_iteratively(
        Closure::of(x, [&](const Array& v) { return derivative_along(residual, x, v); }), b,
        solver);
  // A failed solve that the caller discards must add nothing to a gradient.
  return linalg::solve(where(has_converged, jacobian_at(residual, x), eye(x.size(), x.dtype())), b);
}

}  // namespace

Solved implicit_solution(const Problem& problem, const Found& found, VectorFunction residual,
                         const LinearSolver& solver) {
  LinearSolver bare = solver;
  List extras = take_arrays(bare);
  extras.push_back(found.status == SolverStatus::converged);
  const auto rule = [bare](const List& x, const Closure& f, const List& tangents, List arrays) {
    const Array has_converged = arrays.back();
    arrays.pop_back();
    const Array change = solve_with_jacobian(f, x[0], f.push(x, tangents)[0], has_converged,
                                             with_arrays(bare, arrays));
    return List{change * where(has_converged, -1, not_a_number)};
  };
  const Array x = with_tangents({found.x}, Closure::of(found.x, residual), rule, extras)[0];
  return {problem.state_from(x), found.status, found.steps};
}

std::pair<Array, Array> value_and_gradient(VectorFunction f, const Array& x) {
  const auto scalar_of = [&](const Array& at) { return f(at).reshape({}); };
  return value_and_pulled(scalar_of, x, scalar(1, x.dtype()));
}

}  // namespace cotan::solvers
