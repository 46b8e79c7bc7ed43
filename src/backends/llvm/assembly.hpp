// Machine code as text.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <span>

namespace cotan::detail {

std::string assembly_of(llvm::Module& module, llvm::TargetMachine& machine);
/// For code of this host. It starts with a label that gives its address.
std::string disassembly_of(std::span<const std::uint8_t> code);

}  // namespace cotan::detail
