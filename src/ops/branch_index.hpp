// The check on a user's choice of branch.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// An integer scalar as an i64 from 0 to `count - 1`. Any other is an error, when the program runs.
Array checked_branch(const Array& index, std::size_t count);

}  // namespace cotan::detail
