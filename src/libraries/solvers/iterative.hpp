// The iterations that need only a function's values. They also solve for implicit derivatives.
#pragma once

#include "libraries/solvers/problem.hpp"

namespace cotan::solvers {

/// With no `guess`, it starts from zeros.
Found conjugate_gradients(const Closure& matrix, const std::optional<Closure>& preconditioner,
                          const Array& b, const std::optional<Array>& guess, const Limits& limits);

/// Applies `f` until that changes nothing.
Found repeat_to_rest(VectorFunction f, const Array& start, const Limits& limits);

}  // namespace cotan::solvers
