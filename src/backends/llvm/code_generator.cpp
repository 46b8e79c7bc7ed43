#include "backends/llvm/code_generator.hpp"

#include "core/debug.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <mutex>

namespace cotan::detail {
namespace {

// The code generator for one kind of machine. Its passes are set up once, and run on each module.
class CodeGenerator {
 public:
  CodeGenerator(Isa isa, llvm::CodeGenOptLevel effort)
      : machine_(require(describe_machine(isa).setCodeGenOptLevel(effort).createTargetMachine())) {
    llvm::MCContext* unused = nullptr;
    if (machine_->addPassesToEmitMC(passes_, unused, stream_))
      fail("LLVM cannot make code for this CPU");
  }

  ObjectFile run(llvm::Module& module) {
    object_.clear();
    passes_.run(module);
    return llvm::MemoryBuffer::getMemBufferCopy({object_.data(), object_.size()});
  }

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallVector<char, 0> object_;
  llvm::raw_svector_ostream stream_{object_};
  llvm::legacy::PassManager passes_;
};

// For AVX, LLVM 19's fast selector folds the load of a scalar into a blend, which reads 16 bytes
// and may cross the end of a buffer. It folds no volatile load.
void keep_loads_out_of_blends(llvm::Module& module) {
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction : llvm::instructions(function))
      if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
          load != nullptr && load->hasOneUse() &&
          llvm::isa<llvm::SelectInst, llvm::BitCastInst>(load->user_back()))
        load->setVolatile(true);
}

struct IdleGenerators {
  std::mutex mutex;
  std::multimap<std::pair<Isa, llvm::CodeGenOptLevel>, std::unique_ptr<CodeGenerator>> by_kind;
};

}  // namespace

llvm::orc::JITTargetMachineBuilder describe_machine(Isa isa) {
  auto machine = require(llvm::orc::JITTargetMachineBuilder::detectHost());
  if (isa < host_isa()) {
    machine.setCPU(isa == Isa::avx2 ? "x86-64-v3" : "x86-64");
    machine.setFeatures("");
  }
  machine.setRelocationModel(llvm::Reloc::PIC_);
  machine.setCodeModel(llvm::CodeModel::Small);
  machine.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return machine;
}

ObjectFile object_file_of(llvm::Module& module, Isa isa, llvm::CodeGenOptLevel effort) {
  static auto* const idle = new IdleGenerators;  // outlives jitted functions that are globals
  if (should_verify() && llvm::verifyModule(module, &llvm::errs())) bug("the LLVM IR is not valid");
  if (effort == llvm::CodeGenOptLevel::None) keep_loads_out_of_blends(module);
  const std::pair kind{std::min(isa, host_isa()), effort};

  std::unique_lock lock(idle->mutex);
  if (should_dump("llvm")) module.print(llvm::errs(), nullptr);
  auto known = idle->by_kind.extract(kind);
  lock.unlock();
  auto generator =
      known ? std::move(known.mapped()) : std::make_unique<CodeGenerator>(kind.first, effort);
  ObjectFile object = generator->run(module);
  lock.lock();
  idle->by_kind.emplace(kind, std::move(generator));
  return object;
}

}  // namespace cotan::detail
