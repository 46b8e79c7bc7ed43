// Machine code for the CPU. A build has either llvm/ or no_llvm.cpp behind this header.
#pragma once

#include "compile/target.hpp"
#include "loops/call_frame.hpp"

#include <memory>

namespace cotan::detail {

/// False in a build without LLVM, where every program runs on the interpreter.
bool has_native_backend();

/// `program` is scheduled for `target` and planned, and outlives the result. A target wider than
/// the host's is split into the host's vectors.
std::unique_ptr<loops::Runnable> compile_native(const loops::Program& program,
                                                const Target& target);

}  // namespace cotan::detail
