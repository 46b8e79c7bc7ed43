// A product with a factor that is picked from an array, and on the CPU is never put together.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// `a @ b`, where `a(..., i, k)` is the element of `source` at the flat position
/// `rows(..., i, 0) + depths(k)`. It has no rules, so only an expansion may use it. The factors
/// hold floats, and the result has more than one row and more than one column.
Array gathered_product(const Array& source, const Array& rows, const Array& depths, const Array& b);
/// The same, where it is `b(..., k, j)` that lies at `depths(k) + columns(..., 0, j)`.
Array product_with_gathered(const Array& a, const Array& source, const Array& depths,
                            const Array& columns);

}  // namespace cotan::detail
