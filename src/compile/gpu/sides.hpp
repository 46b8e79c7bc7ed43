// Which instructions of the host function must run on the GPU, or are better run there.
#pragma once

#include "compile/gpu/target.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

enum class Side : std::uint8_t {
  host,
  device,  // on one thread; for a variable, in the device's memory
  lanes,   // a loop with a thread for each iteration
};

/// A thread keeps an array up to this size to itself. A larger one may go in the workspace.
inline constexpr std::int64_t always_private_bytes = 128;

/// An entry for each instruction that is not inside a loop or a branch on the device. The host
/// keeps what it can compute from sizes, counters, scalar arguments and what it has to read back
/// anyway.
struct Sides : loops::ValueTable<Side> {
  using ValueTable::ValueTable;

  /// Whether it needs the address of some tape. If not, kernels make them all.
  bool host_reaches_into_tapes = false;
};

Sides choose_sides(const loops::Program& program, const GpuTarget& target);

}  // namespace cotan::detail
