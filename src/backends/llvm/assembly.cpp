#include "backends/llvm/assembly.hpp"

#include "core/error.hpp"

#include <llvm-c/Disassembler.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

namespace cotan::detail {

std::string assembly_of(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallVector<char, 0> text;
  llvm::raw_svector_ostream stream(text);
  {
    llvm::legacy::PassManager passes;
    if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile))
      fail("LLVM cannot print code for this CPU");
    passes.run(module);
  }
  return {text.begin(), text.end()};
}

std::string disassembly_of(std::span<const std::uint8_t> code) {
  [[maybe_unused]] static const bool once = llvm::InitializeNativeTargetDisassembler();
  const std::unique_ptr<void, decltype(&LLVMDisasmDispose)> reader(
      LLVMCreateDisasm(llvm::sys::getProcessTriple().c_str(), nullptr, 0, nullptr, nullptr),
      LLVMDisasmDispose);
  if (!reader) fail("LLVM cannot read code for this CPU");
  std::string text =
      fmt::format("assembled_at_{}:\n", reinterpret_cast<std::uintptr_t>(code.data()));
  while (!code.empty()) {
    char line[128];
    const std::size_t size = LLVMDisasmInstruction(
        reader.get(), const_cast<std::uint8_t*>(code.data()), code.size(), 0, line, sizeof line);
    if (size == 0) bug("the assembler wrote something that is no instruction");
    (text += line) += '\n';
    code = code.subspan(size);
  }
  return text;
}

}  // namespace cotan::detail
