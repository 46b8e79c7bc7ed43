// Bounds the size of the host function, as machine code for a long one is slow to make, and its
// spilled values would overflow the stack.
#pragma once

#include "loops/loops.hpp"

namespace cotan::detail {

/// Moves each long run of scalar work into kernels, which pass values on through the workspace.
/// Needs the workspace not yet planned.
void split_long_code(loops::Program& program);

}  // namespace cotan::detail
