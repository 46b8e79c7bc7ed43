#include "backends/gpu/program.hpp"
#include "backends/native.hpp"
#include "compile/pipeline.hpp"
#include "core/thread_pool.hpp"
#include "ops/expect.hpp"
#include "ops/transfer.hpp"
#include "runtime/executable_state.hpp"
#include "transforms/public_graph.hpp"

namespace cotan {
namespace detail {
namespace {

// A column-major array is the transpose of a row-major one.
Graph graph_for(const Graph& plain, Usage usage) {
  const DefaultDevice host(cpu());
  Trace trace(Trace::Mode::staging);
  Arrays inputs, outputs;
  for (Spec spec : specs_at(plain, plain.inputs)) {
    const bool is_turned = Usage::has(usage.column_major_inputs, inputs.size());
    if (is_turned) std::ranges::reverse(spec.shape);
    const Array input = trace.add_input(spec);
    inputs.push_back(is_turned ? input.T() : input);
  }
  const Arrays results = bind_graph(plain, inputs);
  for (std::size_t i = 0; i < results.size(); ++i)
    if (!Usage::has(usage.skipped, i))
      outputs.push_back(Usage::has(usage.column_major_outputs, i) ? results[i].T() : results[i]);
  return *trace.finish_region(outputs);
}

}  // namespace

ExecutableState::ExecutableState(cotan::Graph traced, const CompileOptions& chosen, Device device)
    : graph(std::move(traced)),
      options(chosen),
      gpu(DeviceAccess::gpu(common_device("compile", data_of(graph).captures).value_or(device))),
      inputs(data_of(graph).input_specs()),
      outputs(data_of(graph).output_specs()),
      symbols(symbols_in(inputs)) {
  if (options.threads && *options.threads < 1)
    fail("compile needs .threads to be at least 1, not {}", *options.threads);
  if (!(options.budget_seconds >= 0))
    fail("compile needs .budget_seconds to be 0 or more, not {}", options.budget_seconds);
  const GraphData& data = data_of(graph);
  for (const Array& capture : data.captures) {
    if (!is_stored(capture))
      fail("compile cannot capture a {} that is being recorded. Pass it as an argument",
           spec_of(capture));
    captures.push_back(copy_to_device(capture, gpu));
  }
  for (const Spec& spec : inputs) sized_inputs.emplace_back(spec, symbols);
  for (const Spec& spec : outputs) sized_outputs.emplace_back(spec, symbols);
  if (symbols.empty() && gpu == nullptr)
    for (const std::vector<Spec>* specs : {&inputs, &outputs})
      for (const Spec& spec : *specs) flat_buffers.emplace_back(spec.dtype, spec.shape.count());
  if (Gpu::any_is_known) require_no_transfers(*data.graph, gpu);

  program = compile(*data.graph);
  entry_checks = {data.conditions, symbols};
}

std::shared_ptr<const CompiledProgram> ExecutableState::compile(const Graph& source) const {
  Placement placement;
  if (gpu != nullptr) {
    placement = {gpu, Flags(source.inputs.size())};
    for (std::size_t i = 0; i < inputs.size(); ++i) placement.by_value[i] = inputs[i].weak;
  }
  return program_for(source, placement, engine_options_, options.budget_seconds);
}

const CompiledProgram* ExecutableState::program_for_usage(Usage usage) const {
  const auto find = [&]() -> const CompiledProgram* {
    for (const Variant& variant :
         std::span(variants_, variant_count_.load(std::memory_order_acquire)))
      if (variant.usage == usage) return variant.program.get();
    return nullptr;
  };
  if (const CompiledProgram* known = find(); known != nullptr || variant_count_ == most_variants)
    return known;
  const std::lock_guard lock(mutex_);
  if (const CompiledProgram* known = find(); known != nullptr || variant_count_ == most_variants)
    return known;

  Variant& added =
      variants_[variant_count_] = {usage, compile(graph_for(*data_of(graph).graph, usage))};
  variant_count_.fetch_add(1, std::memory_order_release);
  return added.program.get();
}

void ExecutableState::require_sizes(const SizeValues& values) const {
  for (const auto* specs : {&sized_inputs, &sized_outputs})
    for (const SizedSpec& spec : *specs)
      for (const SizeFormula& axis : spec.axes)
        if (const std::optional<std::size_t> missing = values.missing_from(axis))
          fail(
              "the arguments do not tell the size {}. Give one that has it a shape, with row_major",
              dim_of(symbols[*missing]));
}

std::string ExecutableState::describe(const Spec& spec, const SizeValues& values) const {
  const bool is_named = !std::ranges::all_of(spec.shape, &Dim::is_constant);
  return fmt::format("{}{}", Spec{spec.dtype, spec.shape},
                     is_named ? ", where " + values.describe(symbols) : "");
}

cotan::Executable compile_recording(const cotan::Graph& graph, std::span<const Array> examples,
                                    const CompileOptions& options, Location location) {
  const DefaultDevice device(examples);
  return cotan::Executable(graph, options, location);
}

void require_compiled_structure(const Structure& given, const Structure& compiled) {
  if (!std::ranges::equal(given, compiled))
    fail(
        "these arguments have other static values or container sizes than the program was compiled "
        "for");
}

}  // namespace detail

using namespace detail;

const char* Status::message() const noexcept {
  try {
    if (cause_) std::rethrow_exception(cause_);
    return "";
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "a foreign call threw something that is no std::exception";
  }
}

Executable::Executable(const cotan::Graph& graph, const CompileOptions& options,
                       Location location) {
  const CallSite site(location);
  state_ = std::make_shared<const ExecutableState>(graph, options, default_device());
}

void Executable::run(std::span<const Input> inputs, std::span<const Output> outputs,
                     Location location) const {
  const CallSite site(location);
  RunStage stage{};
  run_on_memory(*state_, inputs, outputs, stage);
}

Status Executable::try_run(std::span<const Input> inputs, std::span<const Output> outputs,
                           Location location) const noexcept {
  RunStage stage = RunStage::checking;
  try {
    const CallSite site(location);
    run_on_memory(*state_, inputs, outputs, stage);
    return {};
  } catch (...) {
    return {stage == RunStage::checking ? Status::Code::bad_buffers : Status::Code::failed,
            std::current_exception()};
  }
}

std::vector<Array> Executable::evaluate(std::span<const Array> inputs, Location location) const {
  const CallSite site(location);
  const ExecutableState& state = *state_;
  require_count("the arrays given to a compiled program", inputs.size(), state.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (!is_stored(inputs[i]))
      fail(
          "a compiled program cannot be traced, and its input {} is being recorded. Call the "
          "jitted "
          "function instead",
          i);

  SizeValues sizes(state.symbols.size());
  state.solve(
      sizes, [&](std::size_t i) { return &shape_of(inputs[i]); }, [](std::size_t) { return 0; });
  const Device device = DeviceAccess::device(state.gpu);
  Arrays operands;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Spec& given = spec_of(inputs[i]);
    Spec wanted = state.inputs[i];
    for (std::size_t axis = 0; axis < wanted.shape.size(); ++axis)
      wanted.shape[axis] = state.sized_inputs[i].axes[axis](sizes.data());
    const bool adapts =
        (given.weak || wanted.weak) && (is_floating(wanted.dtype) || !is_floating(given.dtype));
    if (given.shape != wanted.shape || (given.dtype != wanted.dtype && !adapts))
      fail("input {} must be {}, not {}", i, state.describe(state.inputs[i], sizes), given);
    if (const auto own = common_device("", inputs.subspan(i, 1));
        own && *own != device && !given.shape.empty())
      fail("input {} is on {}, and the program was compiled for {}. Move it with .to(device)", i,
           cotan::to_string(*own), cotan::to_string(device));
    operands.push_back(
        copy_to_device(adapt(inputs[i], wanted.dtype), wanted.weak ? nullptr : state.gpu));
  }
  state.require_conditions(sizes);
  operands.append(state.captures);

  std::vector<Array> outputs(state.outputs.size());
  const ThreadLimit limit(state.options.threads);
  state.program->run(operands, sizes.data(), outputs);
  return outputs;
}

const std::vector<Spec>& Executable::input_specs() const { return state_->inputs; }
const std::vector<Spec>& Executable::output_specs() const { return state_->outputs; }
const cotan::Graph& Executable::graph() const { return state_->graph; }
std::size_t Executable::kernel_count() const { return state_->program->kernel_count(); }
std::string Executable::loops() const {
  return detail::loops::to_string(state_->program->program());
}
std::string Executable::assembly() const { return state_->program->code().text(); }

Engine Executable::engine() const {
  return state_->gpu != nullptr              ? Engine::gpu
         : state_->program->is_interpreted() ? Engine::interpreter
                                             : Engine::native;
}

Dim Executable::workspace_bytes() const {
  Dim total = 0;
  for (const Dim bytes : state_->program->program().workspace) total += bytes;
  return total;
}

}  // namespace cotan
