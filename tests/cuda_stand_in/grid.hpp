// Runs a kernel on the calling thread. Blocks, warps and lanes go in a scrambled order, and each
// warp runs as far ahead as the barriers let it, so a kernel that assumes any order goes wrong.
#pragma once

#include "kernel_abi.hpp"
#include "machine.hpp"

namespace stand_in {

struct Grid {
  const char* name;
  const Kernel& kernel;
  Running& running;
  Dim3 blocks, threads;
  void* const* arguments;
};

inline std::uint64_t volume(Dim3 size) { return std::uint64_t(size.x) * size.y * size.z; }

/// A fault or a deadlock is a violation.
void run_grid(const Device& device, const Grid& grid);

}  // namespace stand_in
