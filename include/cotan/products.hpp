// Matrix and vector products.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

/// NumPy's `a @ b`: leading axes are batches and broadcast; a vector is one row or one column.
Array matmul(Operand a, Operand b);
/// NumPy's `dot`: sums over the last axis of `a` and the second to last (or only) axis of `b`.
Array dot(Operand a, Operand b);
/// `a(i) * b(j)` for all the elements of both, as a matrix.
Array outer(Operand a, Operand b);

}  // namespace cotan
