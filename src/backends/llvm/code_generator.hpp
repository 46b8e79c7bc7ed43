// LLVM IR to object files, on any number of threads at once.
#pragma once

#include "core/error.hpp"
#include "core/machine.hpp"

#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/MemoryBuffer.h>

namespace cotan::detail {

inline void require(llvm::Error error) {
  if (error) fail("LLVM could not compile the program: {}", llvm::toString(std::move(error)));
}

template <class T>
T require(llvm::Expected<T> result) {
  require(result.takeError());
  return std::move(*result);
}

/// An `isa` wider than the host's gives the host.
llvm::orc::JITTargetMachineBuilder describe_machine(Isa isa);

using ObjectFile = std::unique_ptr<llvm::MemoryBuffer>;

ObjectFile object_file_of(llvm::Module& module, Isa isa, llvm::CodeGenOptLevel effort);

}  // namespace cotan::detail
