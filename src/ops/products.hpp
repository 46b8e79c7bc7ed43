// A product whose left factor is picked from an array, and on the CPU is never put together.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// `a @ b`, where `a(..., i, k)` is the element of `source` at the flat position
/// `rows(..., i, 0) + depths(k)`. It has no rules, so only an expansion may use it. The factors
/// hold floats, and the result has more than one row and more than one column.
Array gathered_product(const Array& source, const Array& rows, const Array& depths, const Array& b);

}  // namespace cotan::detail
