// Runs a program on a GPU. Its host function only queues work, so the interpreter is fast enough.
#pragma once

#include "compile/gpu/target.hpp"
#include "core/gpu.hpp"
#include "loops/call_frame.hpp"

namespace cotan::detail {

GpuTarget target_of(const Gpu& gpu);

/// `program` is prepared for that target, and outlives the result. A run returns with its kernels
/// still queued, unless they have checks.
std::unique_ptr<loops::Runnable> compile_for_gpu(const loops::Program& program, Gpu& gpu);

}  // namespace cotan::detail
