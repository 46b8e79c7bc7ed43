// Cutting a kernel where all its threads must wait for each other, which only a new launch can do.
#pragma once

#include "loops/builder.hpp"

namespace cotan::detail {

/// Kernels with the same parameters that, run in order, do the same. Each has at most one outermost
/// parallel loop, unless variables tie several together. Nothing if there is no place to cut.
std::vector<loops::Function> parts_of(const loops::Function& kernel);

/// Whether the kernel never reads what it writes, so that its parts may run at once.
bool only_writes_results(const loops::Function& kernel);

/// The kernel's only content, if that is a serial loop around parallel ones.
const loops::Instr* loop_of_passes(const loops::Function& kernel);
/// That loop's body, as a kernel that takes the counter last.
loops::Function pass_of(const loops::Function& kernel, const loops::Instr& loop);

/// Computes in the host function a value of the kernel that depends only on sizes and arguments.
loops::Value compute_in_host(const loops::Function& kernel, loops::Id value,
                             std::span<const loops::Value> arguments, loops::Builder& host);

}  // namespace cotan::detail
