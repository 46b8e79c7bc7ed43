// Calls of a MatrixRoutine, as nodes of a Graph.
#pragma once

#include "core/matrix_routine.hpp"
#include "ops/linalg/matrices.hpp"

namespace cotan::detail::dense {

/// A host call whose arrays stay on their device.
extern const Primitive matrix_routine_p;

struct RoutineOptions {
  Dim values = 0, left_columns = 0;  // for each matrix
  bool wants_vectors = false;
  Array triangle = {};  // with the batch of the source
  Triangle form = {};
};

/// The arrays that a MatrixRoutine writes. Each matrix is indexed by row and column, however the
/// routine stores it.
struct RoutineResults {
  Array matrix, values, left, right;
  Array has_succeeded;  // as 1 by 1 matrices
};

RoutineResults call_routine(MatrixRoutine::Kind kind, In source,
                            const RoutineOptions& options = {});

}  // namespace cotan::detail::dense
