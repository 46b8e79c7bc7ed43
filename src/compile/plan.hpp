// Memory planning. These passes change only where values live.
#pragma once

#include "loops/loops.hpp"

namespace cotan::detail {

/// Removes each copy of a temporary that could have been written at its destination.
void elide_copies(loops::Program& program);

/// Fills `donations`: outputs that may share an input's memory. Needs unscheduled kernels.
void find_donations(loops::Program& program);

/// Gives each `workspace` allocation, in the host or a kernel, a place in a block of workspace.
/// Those that are not alive at once share memory. Leaves none, and fills `workspace`.
void plan_workspace(loops::Program& program);

}  // namespace cotan::detail
