// Long scalar code, which LLVM takes microseconds an instruction to compile even at its quickest.
#pragma once

#include "compile/target.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

/// Moves each long straight run of the host function into kernels that take only buffers. A run of
/// plain floating-point code becomes one kernel, with `spills` set, for cotan's own assembler. Any
/// other is cut into short ones for LLVM. Values that pass between them go through the workspace.
void split_long_code(loops::Program& program, const Target& target);

/// How many of the host function's instructions would go to the assembler.
std::size_t count_assembled(const loops::Function& host, const Target& target);

}  // namespace cotan::detail
