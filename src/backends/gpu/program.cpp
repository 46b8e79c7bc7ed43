#include "backends/gpu/program.hpp"

#include "backends/gpu/kernels.hpp"
#include "backends/interpreter/interpreter.hpp"
#include "loops/rewriter.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

// Turns what the host function does to the device into calls.
class Binder final : public Rewriter {
 public:
  Binder(const Function& host, const GpuKernels& kernels) : Rewriter(host), kernels_(kernels) {}

 private:
  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (instr.op == Op::launch) return launch(instr);
    if (instr.op == Op::copy) return copy_on_device(instr);
    if (instr.op == Op::load && !from[instr.operands[0]].allocates(Space::local)) {
      mapped(id) = read_back(instr);
      return;
    }
    if (instr.op == Op::call && from.callees[instr.immediate].kind == Callee::Kind::effect)
      learn_of_failure();
    copy(id);
  }

  void launch(const Instr& instr) {
    const auto run = [&kernels = kernels_, kernel = instr.immediate](CallFrame& frame,
                                                                     const Bits* in) {
      kernels.launch(kernel, frame, in);
      return Bits{0};
    };
    to.call({"launch", run}, i64, operands_of(instr));
  }

  void copy_on_device(const Instr& instr) {
    const auto run = [](CallFrame& frame, const Bits* in) {
      frame.gpu->copy(unpack<void*>(in[0]), unpack<void*>(in[1]), in[2]);
      return Bits{0};
    };
    Values arguments = operands_of(instr);
    arguments.push_back(to.size(instr.size() * itemsize(arguments[0].dtype())));
    to.call({"copy", run}, i64, arguments);
  }

  // What a failed program left there is not to be trusted.
  Value read_back(const Instr& load) {
    learn_of_failure();
    const auto run = [bytes = itemsize(load.type.dtype)](CallFrame& frame, const Bits* in) {
      Bits value = 0;
      frame.gpu->download(&value, unpack<void*>(in[0]), bytes);
      return value;
    };
    return to.call({"read_back", run}, load.type.dtype, Values{to.offset(address_of(load))});
  }

  void learn_of_failure() {
    if (!kernels_.have_checks()) return;
    const auto run = [&kernels = kernels_](CallFrame& frame, const Bits*) {
      return Bits{kernels.fetch_failure(frame)};
    };
    to.call({"fetch_failure", run}, bool_, {});
  }

  const GpuKernels& kernels_;
};

class GpuProgram final : public Runnable {
 public:
  GpuProgram(const Program& program, Gpu& gpu) : gpu_(gpu), kernels_(program, gpu) {
    bound_.host = Binder(program.host, kernels_).run();
    bound_.symbols = program.symbols;
    interpreter_ = make_interpreter(bound_);
  }

  void run(CallFrame& frame) const override {
    if (!kernels_.have_checks()) return interpreter_->run(frame);
    GpuStatus status = gpu_.take_status();
    frame.status = &status;
    interpreter_->run(frame);
    const bool has_failed = kernels_.fetch_failure(frame);
    frame.status = nullptr;
    gpu_.give_status(std::move(status), has_failed);
  }

  [[nodiscard]] std::string text() const override { return kernels_.source(); }

 private:
  Gpu& gpu_;
  GpuKernels kernels_;
  Program bound_;
  std::unique_ptr<Runnable> interpreter_;
};

}  // namespace

GpuTarget target_of(const Gpu& gpu) {
  const DriverTraits& traits = gpu.traits();
  return {traits.kind == DeviceKind::cuda, traits.most_threads, traits.most_parameters};
}

std::unique_ptr<Runnable> compile_for_gpu(const Program& program, Gpu& gpu) {
  return std::make_unique<GpuProgram>(program, gpu);
}

}  // namespace cotan::detail
