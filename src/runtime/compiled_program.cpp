#include "runtime/compiled_program.hpp"

#include "backends/gpu/program.hpp"
#include "backends/interpreter/interpreter.hpp"
#include "backends/native.hpp"
#include "compile/budget.hpp"
#include "compile/pipeline.hpp"
#include "core/counters.hpp"
#include "core/debug.hpp"
#include "core/error.hpp"
#include "core/lru_cache.hpp"
#include "core/machine.hpp"
#include "core/per_thread.hpp"
#include "ops/tape.hpp"
#include "ops/transfer.hpp"
#include "runtime/nan_trap.hpp"
#include "transforms/nan_origins.hpp"

#include <malloc.h>

#include <algorithm>

namespace cotan::detail {
namespace {

constexpr std::size_t cached_programs = 256;
// The key of a larger graph would take tens of megabytes.
constexpr std::size_t most_cached_nodes = 1 << 18;

constinit std::atomic<GpuObserver> gpu_observer = nullptr;

// A thread's workspace grows to the largest need of any program, and is kept. A run has it to
// itself, as a foreign call may run another program. On a GPU, the device's cache does the keeping.
class BorrowedWorkspace {
 public:
  BorrowedWorkspace(std::size_t bytes, bool has_loops, Gpu* gpu) : is_kept_(gpu == nullptr) {
    if (has_loops && bytes > (gpu != nullptr ? gpu->traits().memory : usable_memory()))
      fail(
          "out of memory: this program needs {} bytes for what its loops stack. If that is for a "
          "gradient: {}",
          bytes, tape_advice);
    buffer_ = is_kept_ ? std::move(per_thread<Kept>()) : Buffer(bytes, gpu);
    buffer_.reserve(bytes);
  }
  BorrowedWorkspace(const BorrowedWorkspace&) = delete;
  BorrowedWorkspace& operator=(const BorrowedWorkspace&) = delete;
  ~BorrowedWorkspace() {
    if (is_kept_) static_cast<Buffer&>(per_thread<Kept>()) = std::move(buffer_);
  }

  [[nodiscard]] std::byte* data() const { return buffer_.data(); }

 private:
  struct Kept : Buffer {};
  bool is_kept_;
  Buffer buffer_;
};

// A tape that leaves a program lives as long as any handle to it, and may point into older ones.
void keep_tapes(std::vector<Buffer> made, std::span<const Array> inputs, std::span<Array> outputs) {
  const auto is_tape = [](const Array& array) {
    return array.has_value() && spec_of(array).dtype == tape_dtype;
  };
  const auto kept = std::make_shared<std::pair<std::vector<Buffer>, std::vector<Array>>>();
  kept->first = std::move(made);
  std::ranges::copy_if(inputs, std::back_inserter(kept->second), is_tape);
  for (Array& output : outputs)
    if (is_tape(output)) node_of(output).tapes = kept;
}

// Each of glibc's arenas keeps what its largest compile took, so a process that goes on compiling
// on many threads would grow towards the sum of their worst cases.
void trim_heap_now_and_then() {
#ifdef __GLIBC__
  static constinit std::atomic<std::size_t> programs_made = 0;
  if (++programs_made % cached_programs == 0) malloc_trim(0);
#endif
}

// A view covers the whole of its owner, which has no buffer if its memory is borrowed.
bool can_be_overwritten(const Array& array) {
  const ArrayNode& node = node_of(array);
  if (!node.owner.has_value()) return is_unshared(array);
  return node.handles.load(std::memory_order_acquire) == 1 && is_unshared(node.owner) &&
         node_of(node.owner).buffer.data() == node.data;
}

// A scalar on the host goes to a GPU in the place of its address.
[[gnu::noinline]] void* by_value(const ArrayNode& scalar) {
  void* bits = nullptr;
  std::memcpy(static_cast<void*>(&bits), scalar.data, itemsize(scalar.spec.dtype));
  return bits;
}

[[noreturn]] void report(const loops::Failure& failure) {
  const loops::Check& check = *failure.check;
  const BlameScope blame(is_known(check.location) ? check.location : current_site());
  throw Error(fmt::format(fmt::runtime(check.message), failure.value, failure.limit));
}

}  // namespace

CompiledProgram::CompiledProgram(const Graph& graph, loops::Program program,
                                 const EngineOptions& options)
    : program_(std::move(program)),
      launches_(static_cast<std::int64_t>(program_.launch_count())),
      has_loops_(program_.host.blocks.size() > 1) {
  if (options.engine == EngineChoice::interpreter || !has_native_backend()) {
    prepare_for_interpreter(program_);
    is_interpreted_ = true;
    code_ = make_interpreter(program_);
  } else {
    prepare_for_cpu(program_, options.target);
    code_ = compile_native(program_, options.target);
    ++counters().compiles;
  }
  describe_buffers(graph);
}

CompiledProgram::CompiledProgram(const Graph& graph, loops::Program program, Gpu& gpu,
                                 const GpuTarget& target)
    : program_(std::move(program)),
      gpu_(&gpu),
      launches_(static_cast<std::int64_t>(program_.launch_count())),
      has_loops_(program_.host.blocks.size() > 1) {
  prepare_for_gpu(program_, target);
  code_ = compile_for_gpu(program_, gpu);
  describe_buffers(graph);
}

void CompiledProgram::describe_buffers(const Graph& graph) {
  for (const ValueId id : graph.outputs) {
    Output& output = outputs_.emplace_back(Output{graph.spec(id), {}});
    returns_tapes_ |= output.spec.dtype == tape_dtype;
    if (!std::ranges::all_of(output.spec.shape, &Dim::is_constant))
      for (const Dim size : output.spec.shape) output.sizes.emplace_back(size, program_.symbols);
  }
  for (const Dim bytes : program_.workspace) workspace_.emplace_back(bytes, program_.symbols);
}

CompiledProgram::Pointers CompiledProgram::data_of(std::span<const Array> inputs) const {
  Pointers buffers;
  for (const Array& input : inputs) {
    const ArrayNode& node = node_of(input);
    buffers.push_back(node.gpu == gpu_ ? node.data : by_value(node));
  }
  return buffers;
}

void CompiledProgram::run(std::span<const Array> inputs, const std::int64_t* sizes,
                          std::span<Array> outputs) const {
  Pointers buffers = data_of(inputs);
  execute(inputs, buffers, sizes, outputs);
}

void CompiledProgram::run_consuming(std::span<Array> inputs, const std::int64_t* sizes,
                                    std::span<Array> outputs) const {
  Pointers buffers = data_of(inputs);
  for (const auto [input, output] : program_.donations) {
    if (!can_be_overwritten(inputs[input])) continue;
    outputs[output] = std::move(inputs[input]);
    node_of(outputs[output]).spec = outputs_[output].spec;
    node_of(outputs[output]).goes_anywhere = false;
    node_of(outputs[output]).default_mark.reset();
  }
  execute(inputs, buffers, sizes, outputs);
}

void CompiledProgram::execute(std::span<const Array> inputs, Pointers& buffers,
                              const std::int64_t* sizes, std::span<Array> outputs) const {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs_[i];
    if (!output.sizes.empty()) {
      Spec spec = output.spec;
      for (std::size_t axis = 0; axis < spec.shape.size(); ++axis)
        spec.shape[axis] = output.sizes[axis](sizes);
      if (outputs[i].has_value())
        node_of(outputs[i]).spec = spec;
      else
        outputs[i] = allocate_array(spec, gpu_);
    } else if (!outputs[i].has_value()) {
      outputs[i] = allocate_array(output.spec, gpu_);
    }
    buffers.push_back(node_of(outputs[i]).data);
  }

  buffers.resize(buffers.size() + workspace_.size());
  loops::CallFrame frame(sizes);
  run_with_workspace(frame, buffers.data());
  if (returns_tapes_) keep_tapes(std::move(frame.tapes), inputs, outputs);
}

void CompiledProgram::run_on_buffers(void** buffers, const std::int64_t* sizes) const {
  loops::CallFrame frame(sizes);
  if (program_.host.callees.empty()) return run_with_workspace(frame, buffers);
  const tapes::Recycler recycler(frame);
  run_with_workspace(frame, buffers);
}

void CompiledProgram::run_with_workspace(loops::CallFrame& frame, void** buffers) const {
  if (workspace_.empty()) return run_code(frame, buffers);
  void** block = buffers + program_.inputs + program_.outputs;
  if (gpu_ == nullptr && guards_memory()) {
    std::vector<Buffer> guarded;
    for (const SizeFormula& bytes : workspace_)
      *block++ = guarded.emplace_back(bytes(frame.sizes)).data();
    return run_code(frame, buffers);
  }

  const auto padded = [&](const SizeFormula& bytes) {
    return (Dim(bytes(frame.sizes)) + 63) / 64 * 64;
  };
  Dim total = 0;
  for (const SizeFormula& bytes : workspace_) total += padded(bytes);
  const BorrowedWorkspace workspace(total, has_loops_, gpu_);
  std::byte* next = workspace.data();
  for (const SizeFormula& bytes : workspace_)
    *block++ = std::exchange(next, next + padded(bytes).value());
  run_code(frame, buffers);
}

void CompiledProgram::run_code(loops::CallFrame& frame, void** buffers) const {
  frame.buffers = buffers;
  frame.gpu = gpu_;
  code_->run(frame);
  if (launches_ > 0) counters().kernels += launches_;
  if (frame.thrown) std::rethrow_exception(frame.thrown);
  if (frame.failure.check != nullptr) report(frame.failure);
}

std::shared_ptr<const CompiledProgram> program_for(const Graph& traced, const Placement& placement,
                                                   const EngineOptions& options,
                                                   std::optional<double> budget_seconds) {
  static auto* const cache =
      new LruCache<const CompiledProgram>(cached_programs);  // outlives globals

  const std::optional<Graph> trapping =
      traps_nans() ? std::optional(trapping_nans(traced)) : std::nullopt;
  const Graph& graph = trapping ? *trapping : traced;
  const auto compile = [&](const std::vector<Symbol>& symbols) {
    if (placement.gpu == nullptr) {
      loops::Program lowered = lower_and_fuse(graph, symbols);
      EngineOptions chosen = options;
      if (budget_seconds && expected_compile_seconds(lowered, chosen.target) > *budget_seconds)
        chosen.engine = EngineChoice::interpreter;
      return std::make_shared<CompiledProgram>(graph, std::move(lowered), chosen);
    }
    const GpuLowering lowering{target_of(*placement.gpu), placement.by_value};
    return std::make_shared<CompiledProgram>(graph, lower_for_gpu(graph, symbols, lowering),
                                             *placement.gpu, lowering.target);
  };
  const auto make = [&]() -> std::shared_ptr<const CompiledProgram> {
    if (Gpu::any_is_known) require_no_transfers(graph, placement.gpu);
    const std::vector<Symbol> symbols = symbols_in(specs_at(graph, graph.inputs));
    SizeConditions conditions;
    const std::shared_ptr<CompiledProgram> program = compile(symbols);
    program->entry_checks = {std::move(conditions.list), symbols};
    trim_heap_now_and_then();
    return program;
  };
  if (graph.nodes.size() > most_cached_nodes) return make();
  Words key{placement.gpu == nullptr ? options.key() : ~std::uint64_t{0},
            std::bit_cast<std::uint64_t>(budget_seconds.value_or(-1))};
  append_key(key, graph);
  placement.append_key(key);
  return cache->find_or_make(key, make);
}

loops::Program lower_for_gpu(const Graph& graph, std::vector<Symbol> symbols,
                             const GpuLowering& lowering) {
  if (const GpuObserver observer = gpu_observer) observer(graph, symbols, lowering);
  return lower_and_fuse(graph, std::move(symbols), &lowering);
}

void set_gpu_observer(GpuObserver observer) { gpu_observer = observer; }

}  // namespace cotan::detail
