// The GPU schedule: two passes over a whole program, in the order that they run.
#pragma once

#include "compile/gpu/target.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

/// Moves the host function's work on the device's data into kernels: scalar code and loops with
/// small state for one thread, and a `lanes` loop for a thread each. Afterwards the host loads from
/// a buffer only to read back a predicate, a count or a tape's handle, and stores to none.
void offload_host_work(loops::Program& program, const GpuTarget& target);

/// Turns each kernel into one or more for a single thread of a grid, or into calls of the library.
/// Afterwards a launch has its number of blocks as an extra first operand.
void schedule_launches(loops::Program& program, const GpuTarget& target);

}  // namespace cotan::detail
