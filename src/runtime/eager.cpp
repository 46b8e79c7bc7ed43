// Ops outside jit. Each goes through the same lowering as a whole program would, with its sizes
// as symbols, so that one kernel serves every array of the same pattern.
#include "backends/gpu/program.hpp"
#include "backends/native.hpp"
#include "compile/pipeline.hpp"
#include "compile/work.hpp"
#include "core/error.hpp"
#include "core/lru_cache.hpp"
#include "core/per_thread.hpp"
#include "core/size_conditions.hpp"

#include "ops/transfer.hpp"
#include "runtime/compiled_program.hpp"
#include "runtime/nan_trap.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace cotan::detail {
namespace {

constexpr std::size_t cached_kernels = 4096;
// Sizes up to this stay in the kernel, as short axes want other code than long ones.
constexpr std::int64_t largest_fixed_size = 4;
// In units of `work_of`, of which the interpreter does about 200 in a microsecond.
constexpr std::int64_t most_interpreted_work = 4096;
constexpr std::int64_t work_worth_a_compile = 1 << 20;
constexpr std::int64_t work_of_a_call = 64;

// Replaces sizes with symbols, numbered as they turn up. Equal sizes get the same one.
class Sizes {
 public:
  explicit Sizes(bool is_for_gpu) : is_for_gpu_(is_for_gpu) {}

  std::uint64_t word_for(Dim size) {
    if (std::abs(size.value()) <= largest_fixed_size) return DimAccess::bits(size);
    return 2 * number_of(size) + 1;
  }

  /// What a GPU's schedule is chosen by: each size's order of magnitude, and whether it packs.
  void append_classes(Words& key) const {
    for (const std::int64_t size : sizes_)
      key.push_back(2 * likely(size) + (factor_of(size) > 1 ? 1 : 0));
  }

  Shape generalized(Shape sizes) {
    for (Dim& size : sizes)
      if (std::abs(size.value()) > largest_fixed_size)
        size = factor_of(size) * symbol(number_of(size));
    return sizes;
  }

  [[nodiscard]] std::vector<Symbol> symbols() const {
    std::vector<Symbol> all;
    for (std::size_t i = 0; i < values.size(); ++i)
      all.push_back(polynomial_of(symbol(i))[0].factors[0]);
    return all;
  }

  [[nodiscard]] GpuTarget with_likely_sizes(GpuTarget target) const {
    for (const Symbol name : symbols()) {
      const std::int64_t size = sizes_[target.typical_sizes.size()];
      target.typical_sizes.emplace_back(name, likely(size) / factor_of(size));
    }
    return target;
  }

  SmallVector<std::int64_t, 8> values;

 private:
  static Dim symbol(std::size_t number) { return Dim::named(fmt::format("#{}", number)); }

  // 16 up to 31, 128 up to 255, 1,024 up to 2,047, and so on.
  static std::int64_t likely(std::int64_t size) {
    const auto digits = std::bit_width(static_cast<std::uint64_t>(std::abs(size)));
    return (size < 0 ? -2 : 2) * (std::int64_t{1} << digits / 3 * 3);
  }
  [[nodiscard]] std::int64_t factor_of(std::int64_t size) const {
    return is_for_gpu_ && size % 4 == 0 ? 4 : 1;
  }

  std::size_t number_of(std::int64_t size) {
    const std::size_t number = std::ranges::find(sizes_, size) - sizes_.begin();
    if (number == sizes_.size()) {
      sizes_.push_back(size);
      values.push_back(factor_of(size) == 1 ? size : size / 4);
    }
    return number;
  }

  bool is_for_gpu_;
  SmallVector<std::int64_t, 8> sizes_;
};

Graph graph_of(const Application& op, Sizes& sizes) {
  Graph graph;
  for (const Array& operand : op.operands) {
    const Spec& spec = spec_of(operand);
    graph.add_input({spec.dtype, sizes.generalized(spec.shape), spec.weak});
  }
  OperandSpecs specs;
  for (const ValueId input : graph.inputs) specs.push_back(&graph.spec(input));
  const Params params{op.params.ints, sizes.generalized(op.params.dims)};
  graph.add_node(op.primitive, graph.inputs, params, op.primitive.infer(specs, params), {});
  const Node& node = graph.nodes.back();
  for (std::size_t i = 0; i < node.result_count; ++i) graph.outputs.push_back(node.result_at(i));
  return graph;
}

// A kernel outlives the call that made it, so its checks must blame whichever line runs it.
loops::Program without_locations(loops::Program program) {
  for (loops::Check& check : program.host.checks) check.location = {};
  for (loops::Function& kernel : program.kernels)
    for (loops::Check& check : kernel.checks) check.location = {};
  return program;
}

// Small work is interpreted and large work is compiled. The choice depends on sizes alone, so an
// op gives the same bits on every call. Only an op that every engine computes alike may switch
// once it has been interpreted for as long as a compile would take.
class Kernel {
 public:
  Kernel(Graph graph, const std::vector<Symbol>& symbols, const EngineOptions& options)
      : graph_(std::move(graph)),
        options_(options),
        program_(without_locations(lower_and_fuse(graph_, symbols))),
        work_(work_of(program_), symbols),
        is_exact_(is_exact(program_)) {}

  const CompiledProgram& program_for(const std::int64_t* sizes) {
    if (is_exact_)
      if (const CompiledProgram* native = native_.find()) return *native;
    const bool compiles = options_.engine == EngineChoice::automatic
                              ? is_worth_compiling(sizes)
                              : options_.engine == EngineChoice::native;
    return compiles ? native_.get(*this, EngineChoice::native)
                    : interpreted_.get(*this, EngineChoice::interpreter);
  }

 private:
  // Two threads may both make it, and then one's work is wasted; neither waits on a lock.
  class Lazy {
   public:
    Lazy() = default;
    Lazy(const Lazy&) = delete;
    Lazy& operator=(const Lazy&) = delete;
    ~Lazy() { delete made_.load(); }

    [[nodiscard]] const CompiledProgram* find() const {
      return made_.load(std::memory_order_acquire);
    }
    const CompiledProgram& get(const Kernel& kernel, EngineChoice engine) {
      const CompiledProgram* known = find();
      if (known != nullptr) return *known;
      auto fresh = std::make_unique<const CompiledProgram>(
          kernel.graph_, kernel.program_, EngineOptions{engine, kernel.options_.target});
      return made_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
    }

   private:
    std::atomic<const CompiledProgram*> made_ = nullptr;
  };

  bool is_worth_compiling(const std::int64_t* sizes) {
    const std::int64_t work = work_(sizes);
    if (!is_exact_) return work > most_interpreted_work;
    // Not an atomic sum: a lost update only delays the compile.
    const std::int64_t total =
        interpreted_work_.load(std::memory_order_relaxed) + work + work_of_a_call;
    interpreted_work_.store(total, std::memory_order_relaxed);
    return total > work_worth_a_compile;
  }

  Graph graph_;
  EngineOptions options_;
  loops::Program program_;
  SizeFormula work_;
  bool is_exact_;
  std::atomic<std::int64_t> interpreted_work_ = 0;
  Lazy interpreted_, native_;
};

Specs infer(const Application& op) {
  OperandSpecs specs;
  for (const Array& operand : op.operands) specs.push_back(&spec_of(operand));
  return op.primitive.infer(specs, op.params);
}

Words key_of(const Application& op, std::uint64_t options, Sizes& sizes) {
  Words key;
  key.push_back(reinterpret_cast<std::uintptr_t>(&op.primitive));
  key.push_back(options | op.operands.size() << 16U | op.params.ints.size() << 48U);
  for (const Array& operand : op.operands) {
    const Spec& spec = spec_of(operand);
    key.push_back(header_word(spec));
    for (const Dim size : spec.shape) key.push_back(sizes.word_for(size));
  }
  for (const std::int64_t number : op.params.ints)
    key.push_back(static_cast<std::uint64_t>(number));
  for (const Dim size : op.params.dims) key.push_back(sizes.word_for(size));
  return key;
}

Kernel& kernel_for(const Application& op, Sizes& sizes) {
  const EngineOptions options = current_options();
  const Words key = key_of(op, options.key(), sizes);

  // Each thread keeps the kernels that it used last, where it needs no lock to find them.
  struct Recent {
    Words key;
    std::shared_ptr<Kernel> kernel;
  };
  constexpr std::size_t slots = 256;
  Recent& recent = per_thread<std::array<Recent, slots>>()[HashWords()(key) % slots];
  if (recent.key == key) return *recent.kernel;

  static auto* const cache = new LruCache<Kernel>(cached_kernels);  // outlives globals
  std::shared_ptr<Kernel> kernel = cache->find_or_make(key, [&] {
    (void)infer(op);           // so that an error shows the real sizes
    const SizeConditions own;  // on the symbols, which mean nothing to a trace in progress
    return std::make_shared<Kernel>(graph_of(op, sizes), sizes.symbols(), options);
  });
  recent = {key, std::move(kernel)};
  return *recent.kernel;
}

void run_on_gpu(const Application& op, const Placement& placement, Arrays& results) {
  Sizes sizes(true);
  Words key = key_of(op, 0, sizes);
  sizes.append_classes(key);
  placement.append_key(key);
  static auto* const cache =
      new LruCache<const CompiledProgram>(cached_kernels);  // outlives globals
  const std::shared_ptr<const CompiledProgram> compiled = cache->find_or_make(key, [&] {
    (void)infer(op);
    const SizeConditions own;
    const Graph graph = graph_of(op, sizes);
    const GpuLowering lowering{sizes.with_likely_sizes(target_of(*placement.gpu)),
                               placement.by_value};
    return std::make_shared<const CompiledProgram>(
        graph, without_locations(lower_for_gpu(graph, sizes.symbols(), lowering)), *placement.gpu,
        lowering.target);
  });
  results.resize(compiled->program().outputs);
  compiled->run(op.operands, sizes.values.data(), results);
}

// A region or a tape has sizes of its own, so it is compiled for these operands, as jit would.
void evaluate_with_regions(const Application& op, const Placement& placement, Arrays& results) {
  Trace trace(Trace::Mode::staging);
  Arrays inputs;
  for (const Array& operand : op.operands) inputs.push_back(trace.add_input(spec_of(operand)));
  const Region graph = trace.finish_region(bind_all(op.primitive, inputs, op.params));
  results.resize(graph->outputs.size());
  EngineOptions options = current_options();
  if (op.primitive.lowering.host_call)
    options.engine = EngineChoice::interpreter;  // nothing to speed up
  program_for(*graph, placement, options)->run(op.operands, nullptr, results);
}

// A user's C++ needs no program around it.
void call_host(const Application& op, Gpu* gpu, Arrays& results) {
  const Specs specs = infer(op);
  Arrays operands;
  SmallVector<void*, 8> data;
  for (const Array& operand : op.operands) operands.push_back(on_host(operand));
  for (const Spec& spec : specs) results.push_back(allocate_array(spec));
  for (const Arrays* arrays : {&operands, &results})
    for (const Array& array : *arrays) data.push_back(node_of(array).data);
  loops::CallFrame frame;
  op.primitive.lowering.host_call(op.params, specs_of(operands), specs, current_site())(frame,
                                                                                        data);
  for (Array& result : results) result = copy_to_device(result, gpu);
}

void run_on_cpu(const Application& op, Arrays& results) {
  Sizes sizes(false);
  Kernel& kernel = kernel_for(op, sizes);
  const CompiledProgram& compiled = kernel.program_for(sizes.values.data());
  results.resize(compiled.program().outputs);
  compiled.run(op.operands, sizes.values.data(), results);
}

void evaluate_at(const Application& op, const Placement& placement, Arrays& results) {
  const bool calls_host = op.primitive.lowering.host_call != nullptr;
  if (calls_host && op.params.payload)
    call_host(op, placement.gpu, results);
  else if (calls_host || op.params.payload || !op.params.regions.empty())
    return evaluate_with_regions(op, placement, results);
  else if (placement.gpu != nullptr)
    run_on_gpu(op, placement, results);
  else
    run_on_cpu(op, results);
  if (traps_nans()) trap_new_nan(op, results);
}

void evaluate(const Application& op, Arrays& results) {
  if (op.primitive.keeps_bytes) return results.push_back(share_data(op[0], infer(op)[0]));
  if (&op.primitive == &transfer_p) return results.push_back(transfer(op[0], op.params));
  static const Placement& on_cpu = *new Placement;  // outlives globals
  if (!Gpu::any_is_known) return evaluate_at(op, on_cpu, results);

  // Arithmetic on the host's scalars stays there, where tracing and C++ can read it.
  const std::optional<Device> common = common_device(op.primitive.name, op.operands);
  if (!common && op.primitive.is_elementwise &&
      std::ranges::all_of(op.operands, [](const Array& x) { return shape_of(x).count() == 1; })) {
    evaluate_at(op, on_cpu, results);
    node_of(results[0]).goes_anywhere = !shape_of(results[0]).empty();
    return;
  }
  Arrays operands(op.operands);
  const Device device = common.value_or(default_device());
  const Placement placement = place(operands, device);
  evaluate_at({op.primitive, operands, op.params}, placement, results);
}

const bool is_installed = (install_eager_hook(evaluate), true);

}  // namespace
}  // namespace cotan::detail
