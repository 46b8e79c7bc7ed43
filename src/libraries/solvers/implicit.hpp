// Derivatives of the solution of `residual(x) = 0`, whatever found it. By the implicit function
// theorem, each takes one linear solve with the residual's Jacobian.
#pragma once

#include "libraries/solvers/problem.hpp"

namespace cotan::solvers {

/// How that system is solved. Only `dense` forms the Jacobian.
struct LinearSolver {
  enum class Method : std::uint8_t {
    dense,
    conjugate_gradients,  // for a symmetric Jacobian
    repetition,           // for the identity less a contraction
  };

  Method method = Method::dense;
  Limits limits = {};
  std::optional<Closure> preconditioner = {};
};

/// The answer, with its derivatives in the captures of `residual`. They are NaN unless it
/// converged.
Solved implicit_solution(const Problem& problem, const Found& found, VectorFunction residual,
                         const LinearSolver& solver);

/// The gradient of a function that gives a vector of one element, and that element before it.
std::pair<Array, Array> value_and_gradient(VectorFunction f, const Array& x);

}  // namespace cotan::solvers
