// Running sums and products.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

/// Along an axis; with no axis, along the flattened array. Dtypes widen as for `sum`.
Array cumsum(Operand x, std::optional<std::int64_t> axis = {});
/// The same for products. Its derivatives are right at zeros too.
Array cumprod(Operand x, std::optional<std::int64_t> axis = {});

}  // namespace cotan
