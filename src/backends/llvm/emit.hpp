// Scheduled Loops to LLVM IR. The builder has already shared and hoisted what can be, so the IR
// goes straight to instruction selection with no passes in between.
#pragma once

#include "compile/product_tile.hpp"

#include <cotan/detail/function_ref.hpp>

#include <llvm/IR/Module.h>

namespace cotan::detail {

/// The compiled tile kernel of a shape.
using TileSource = FunctionRef<TileKernel(const TileShape&)>;

/// Defines `void name(CallFrame*)` in `main`. Long straight-line kernels are defined in `quick`,
/// to be compiled with less effort. `assembled` has the code of each kernel with `spills`.
void emit_program(const loops::Program& program, const std::string& name, const Target& target,
                  TileSource tiles, std::span<const void* const> assembled, llvm::Module& main,
                  llvm::Module& quick);

/// Defines a C function with the parameters of `function`, which has no sizes, checks or threads.
void emit_plain_function(const loops::Function& function, const std::string& name,
                         const Target& target, llvm::Module& module);

}  // namespace cotan::detail
