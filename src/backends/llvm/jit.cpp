// LLVM IR to machine code in this process, through ORC.
#include "backends/llvm/assembly.hpp"
#include "backends/llvm/emit.hpp"
#include "backends/native.hpp"
#include "backends/x86/assemble.hpp"
#include "core/debug.hpp"
#include "core/error.hpp"

#include <cotan/threads.hpp>

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <pthread.h>

#include <list>
#include <map>
#include <mutex>

namespace cotan::detail {
namespace {

namespace orc = llvm::orc;
using llvm::CodeGenOptLevel;

void require(llvm::Error error) {
  if (error) fail("LLVM could not compile the program: {}", llvm::toString(std::move(error)));
}

template <class T>
T require(llvm::Expected<T> result) {
  require(result.takeError());
  return std::move(*result);
}

orc::JITTargetMachineBuilder describe_machine(Isa isa) {
  orc::JITTargetMachineBuilder machine = require(orc::JITTargetMachineBuilder::detectHost());
  if (isa < host_isa()) {
    machine.setCPU(isa == Isa::avx2 ? "x86-64-v3" : "x86-64");
    machine.setFeatures("");
  }
  machine.setRelocationModel(llvm::Reloc::PIC_);
  machine.setCodeModel(llvm::CodeModel::Small);
  machine.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return machine;
}

// The code generator for one kind of machine. Its passes are set up once, and run on each module.
class CodeGenerator {
 public:
  CodeGenerator(Isa isa, CodeGenOptLevel effort)
      : machine_(require(describe_machine(isa).setCodeGenOptLevel(effort).createTargetMachine())) {
    llvm::MCContext* unused = nullptr;
    if (machine_->addPassesToEmitMC(passes_, unused, stream_))
      fail("LLVM cannot make code for this CPU");
  }

  std::unique_ptr<llvm::MemoryBuffer> object_file_of(llvm::Module& module) {
    if (should_verify() && llvm::verifyModule(module, &llvm::errs()))
      bug("the LLVM IR is not valid");
    if (should_dump("llvm")) module.print(llvm::errs(), nullptr);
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

class Jit {
 public:
  struct Code {
    void (*entry)(loops::CallFrame*);
    orc::ResourceTrackerSP memory;
  };

  static Jit& get() {
    static auto* const jit = new Jit;  // outlives jitted functions that are globals
    return *jit;
  }

  Code compile(const loops::Program& program, const Target& target,
               std::span<const void* const> assembled) {
    const std::lock_guard lock(mutex_);
    llvm::LLVMContext context;
    llvm::Module main("main", context), quick("quick", context);
    prepare(main);
    prepare(quick);
    const std::string name = new_name("program");
    emit_program(
        program, name, target, [&](const TileShape& shape) { return tile(shape, target); },
        assembled, main, quick);

    const orc::ResourceTrackerSP memory = jit_->getMainJITDylib().createResourceTracker();
    if (!quick.empty()) add(quick, target, CodeGenOptLevel::None, memory);
    add(main, target, CodeGenOptLevel::Less, memory);
    return {require(jit_->lookup(name)).toPtr<void(loops::CallFrame*)>(), memory};
  }

  // The code is made again, as keeping its text would cost every program.
  std::string assembly(const loops::Program& program, const Target& target,
                       std::span<const void* const> assembled) {
    const std::lock_guard lock(mutex_);
    llvm::LLVMContext context;
    llvm::Module main("main", context), quick("quick", context);
    prepare(main);
    prepare(quick);
    emit_program(
        program, "program", target, [&](const TileShape& shape) { return tile(shape, target); },
        assembled, main, quick);
    std::string text;
    for (const auto& [module, effort] :
         {std::pair(&main, CodeGenOptLevel::Less), {&quick, CodeGenOptLevel::None}})
      if (!module->empty())
        text += assembly_of(*module, *require(describe_machine(std::min(target.isa, host_isa()))
                                                  .setCodeGenOptLevel(effort)
                                                  .createTargetMachine()));
    return text;
  }

  TileKernel locked_tile(const TileShape& shape, const Target& target) {
    const std::lock_guard lock(mutex_);
    return tile(shape, target);
  }

  void release(orc::ResourceTrackerSP memory) {
    const std::lock_guard lock(mutex_);
    llvm::consumeError(memory->remove());
    memory.reset();
    jit_->getExecutionSession().getSymbolStringPool()->clearDeadEntries();
  }

 private:
  Jit() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    jit_ = require(orc::LLJITBuilder()
                       .setJITTargetMachineBuilder(describe_machine(host_isa()))
                       .setPlatformSetUp(orc::setUpInactivePlatform)
                       .create());
    // LLVM calls libm itself for what the CPU lacks, such as floor on plain SSE2.
    jit_->getMainJITDylib().addToLinkOrder(*jit_->getProcessSymbolsJITDylib());
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                   [] { get().mutex_.unlock(); });
  }

  std::string new_name(std::string_view kind) { return fmt::format("cotan_{}{}", kind, names_++); }

  void prepare(llvm::Module& module) const {
    module.getContext().setDiscardValueNames(true);
    module.setDataLayout(jit_->getDataLayout());
  }

  void add(llvm::Module& module, const Target& target, CodeGenOptLevel effort,
           const orc::ResourceTrackerSP& memory) {
    const Isa isa = std::min(target.isa, host_isa());
    CodeGenerator& generator = generators_.try_emplace({isa, effort}, isa, effort).first->second;
    require(jit_->addObjectFile(memory, generator.object_file_of(module)));
  }

  // There are only a few shapes, so each is compiled once and kept.
  TileKernel tile(const TileShape& shape, const Target& target) {
    TileKernel& kernel =
        tiles_[{target.isa, shape.dtype, shape.rows, shape.vectors, shape.is_gathered}];
    if (kernel != nullptr) return kernel;
    llvm::LLVMContext context;
    llvm::Module module("tile", context);
    prepare(module);
    const std::string name = new_name("tile");
    emit_plain_function(make_tile_kernel(shape), name, target, module);
    add(module, target, CodeGenOptLevel::Less, jit_->getMainJITDylib().getDefaultResourceTracker());
    return kernel = require(jit_->lookup(name)).toPtr<TileKernel>();
  }

  std::mutex mutex_;
  std::unique_ptr<orc::LLJIT> jit_;
  std::map<std::pair<Isa, CodeGenOptLevel>, CodeGenerator> generators_;
  std::map<std::tuple<Isa, DType, int, int, bool>, TileKernel> tiles_;
  std::uint64_t names_ = 0;
};

class NativeCode final : public loops::Runnable {
 public:
  NativeCode(const loops::Program& program, const Target& target)
      : program_(program), target_(target) {
    for (const loops::Function& kernel : program.kernels)
      addresses_.push_back(kernel.spills > 0 ? assembled_.emplace_back(kernel).code().data()
                                             : nullptr);
    code_ = Jit::get().compile(program, target, addresses_);
  }
  ~NativeCode() override { Jit::get().release(std::move(code_.memory)); }

  void run(loops::CallFrame& frame) const override { code_.entry(&frame); }

  [[nodiscard]] std::string text() const override {
    std::string text = Jit::get().assembly(program_, target_, addresses_);
    for (const AssembledKernel& kernel : assembled_) text += disassembly_of(kernel.code());
    return text;
  }

 private:
  const loops::Program& program_;
  Target target_;
  std::list<AssembledKernel> assembled_;
  std::vector<const void*> addresses_;  // by kernel
  Jit::Code code_;
};

}  // namespace

bool has_native_backend() { return true; }

std::unique_ptr<loops::Runnable> compile_native(const loops::Program& program,
                                                const Target& target) {
  (void)num_threads();  // a bad setting must be reported now: generated code cannot throw
  return std::make_unique<NativeCode>(program, target);
}

TileKernel compile_tile(const TileShape& shape, const Target& target) {
  return Jit::get().locked_tile(shape, target);
}

}  // namespace cotan::detail
