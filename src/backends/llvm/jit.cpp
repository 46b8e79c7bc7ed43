// LLVM IR to machine code in this process, through ORC.
#include "backends/llvm/assembly.hpp"
#include "backends/llvm/code_generator.hpp"
#include "backends/llvm/emit.hpp"
#include "backends/native.hpp"
#include "backends/x86/assemble.hpp"
#include "core/error.hpp"
#include "core/thread_pool.hpp"

#include <cotan/threads.hpp>

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Support/TargetSelect.h>
#include <pthread.h>

#include <list>
#include <map>
#include <mutex>

namespace cotan::detail {
namespace {

namespace orc = llvm::orc;
using llvm::CodeGenOptLevel;

// In instructions. What a function costs before its first, and what pays for another thread.
constexpr std::size_t function_cost = 40, least_batch_cost = 200;

// What one thread compiles.
struct Batch {
  std::vector<std::function<void(const Modules&)>> emitters = {};
  std::size_t cost = 0;
  std::vector<ObjectFile> objects = {};
  std::exception_ptr failure = {};
};

// Each kernel goes to the batch with least so far, from the dearest down.
std::vector<Batch> share_out(const ProgramSource& source, std::size_t threads) {
  const loops::Program& program = source.program;
  std::multimap<std::size_t, std::function<void(const Modules&)>, std::greater<>> by_cost;
  std::size_t total = 0;
  const auto add = [&](const loops::Function& function, auto emitter) {
    std::size_t cost = function_cost;
    function.walk(loops::entry_block, [&](loops::Id, const loops::Instr& instr) {
      cost += instr.op == loops::Op::launch ? function_cost / 2 : instr.has_body() ? 10 : 1;
    });
    by_cost.emplace(cost, emitter);
    total += cost;
  };
  add(program.host, [&](const Modules& modules) { emit_host(source, modules); });
  for (std::size_t i = 0; i < program.kernels.size(); ++i)
    if (program.kernels[i].spills == 0)
      add(program.kernels[i], [&, i](const Modules& modules) { emit_kernel(source, i, modules); });

  const std::size_t worthwhile = 1 + (total - by_cost.begin()->first) / least_batch_cost;
  std::vector<Batch> batches(std::min({threads, by_cost.size(), worthwhile}));
  for (auto& [cost, emitter] : by_cost) {
    Batch& lightest = *std::ranges::min_element(batches, {}, &Batch::cost);
    lightest.emitters.push_back(std::move(emitter));
    lightest.cost += cost;
  }
  return batches;
}

// LLVM aborts where an allocation fails, so it starts only with room to spare.
void require_room_to_compile(const loops::Program& program) {
  constexpr std::size_t to_start = 32 << 20, per_instruction = 512;
  std::size_t instructions = program.host.instrs.size();
  for (const loops::Function& kernel : program.kernels)
    if (kernel.spills == 0) instructions += kernel.instrs.size();
  if (const std::size_t bytes = to_start + per_instruction * instructions; !has_room_for(bytes))
    fail("out of memory: compiling this program may take {} MiB more than is in use", bytes >> 20);
}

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

  Code compile(ProgramSource source) {
    const std::lock_guard lock(mutex_);
    source.name = fmt::format("cotan_program{}", programs_++);
    std::vector<Batch> batches = share_out(source, usable_threads());
    const orc::ResourceTrackerSP memory = jit_->getMainJITDylib().createResourceTracker();
    add(batches, source.target, memory);
    return {require(jit_->lookup(source.name)).toPtr<void(loops::CallFrame*)>(), memory};
  }

  // The code is made again, as keeping its text would cost every program.
  [[nodiscard]] std::string assembly(const ProgramSource& source) const {
    std::string text;
    emit(share_out(source, 1)[0], [&](llvm::Module& module, CodeGenOptLevel effort) {
      auto machine = describe_machine(source.target.isa).setCodeGenOptLevel(effort);
      text += assembly_of(module, *require(machine.createTargetMachine()));
    });
    return text;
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

  void emit(const Batch& batch, FunctionRef<void(llvm::Module&, CodeGenOptLevel)> use) const {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module main("main", context), quick("quick", context);
    for (llvm::Module* module : {&main, &quick}) module->setDataLayout(jit_->getDataLayout());
    for (const auto& emitter : batch.emitters) emitter({main, quick});
    if (!main.empty()) use(main, CodeGenOptLevel::Less);
    if (!quick.empty()) use(quick, CodeGenOptLevel::None);
  }

  void add(std::span<Batch> batches, const Target& target, const orc::ResourceTrackerSP& memory) {
    parallel_for(std::ssize(batches), [&](std::int64_t begin, std::int64_t end) {
      for (Batch& batch : batches.subspan(begin, end - begin)) {
        try {
          emit(batch, [&](llvm::Module& module, CodeGenOptLevel effort) {
            batch.objects.push_back(object_file_of(module, target.isa, effort));
          });
        } catch (...) {
          batch.failure = std::current_exception();
        }
      }
    });
    for (const Batch& batch : batches)
      if (batch.failure) std::rethrow_exception(batch.failure);
    for (Batch& batch : batches)
      for (ObjectFile& object : batch.objects)
        require(jit_->addObjectFile(memory, std::move(object)));
  }

  std::mutex mutex_;
  std::unique_ptr<orc::LLJIT> jit_;
  std::uint64_t programs_ = 0;
};

class NativeCode final : public loops::Runnable {
 public:
  NativeCode(const loops::Program& program, const Target& target)
      : program_(program), target_(target) {
    for (const loops::Function& kernel : program.kernels)
      addresses_.push_back(kernel.spills > 0 ? assembled_.emplace_back(kernel).code().data()
                                             : nullptr);
    require_room_to_compile(program);
    code_ = Jit::get().compile({program, {}, target, addresses_});
  }
  ~NativeCode() override { Jit::get().release(std::move(code_.memory)); }

  void run(loops::CallFrame& frame) const override { code_.entry(&frame); }

  [[nodiscard]] std::string text() const override {
    std::string text = Jit::get().assembly({program_, "program", target_, addresses_});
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

}  // namespace cotan::detail
