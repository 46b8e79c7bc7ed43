// Scheduled Loops to LLVM IR. The builder has already shared and hoisted what can be, so the IR
// goes straight to instruction selection with no passes in between.
#pragma once

#include "compile/target.hpp"
#include "loops/loops.hpp"

#include <llvm/IR/Module.h>

namespace cotan::detail {

/// A program's functions find each other by name, so any thread may emit any of them.
struct ProgramSource {
  const loops::Program& program;
  std::string name;
  Target target;
  std::span<const void* const> assembled;  // the code of each kernel with `spills`
};

/// Long straight-line code goes to `quick`, to be compiled with less effort.
struct Modules {
  llvm::Module &main, &quick;
};

/// Defines `void name(CallFrame*)`.
void emit_host(const ProgramSource& source, const Modules& modules);
/// Defines the functions of one kernel.
void emit_kernel(const ProgramSource& source, std::size_t kernel, const Modules& modules);

}  // namespace cotan::detail
