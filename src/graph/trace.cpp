#include "graph/trace.hpp"

#include "core/error.hpp"
#include "core/gpu.hpp"
#include "graph/precision.hpp"

#include <cotan/detail/readable.hpp>

#include <algorithm>

namespace cotan::detail {
namespace {

// Each level costs C++ stack, in the user's function and in every pass over its regions.
constexpr int max_depth = 200;

std::atomic<std::uint64_t> next_serial = 1;
EagerHook eager_hook = nullptr;

bool is_host_scalar(const Array& array) {
  return is_stored(array) && node_of(array).gpu == nullptr && shape_of(array).empty();
}

std::string made_at(const ArrayNode& node) {
  return is_known(node.origin) ? ", made at " + to_string(node.origin) + "," : "";
}

[[noreturn]] void fail_on_escape(std::string_view name, const ArrayNode& node) {
  fail(
      "{}{}a recorded {}{} is used after its trace ended, or on another thread. Return it from the "
      "traced function instead of storing it elsewhere. If a derivative's rule uses it, make it an "
      "argument",
      name, name.empty() ? "" : ", ", node.spec, made_at(node));
}

// Regions and users' code get halves as they are, and the ops inside them come back through here.
bool must_widen(const Application& op) {
  const Primitive& primitive = op.primitive;
  return std::ranges::any_of(op.operands,
                             [](const Array& x) { return is_half(spec_of(x).dtype); }) &&
         !primitive.takes_halves && !primitive.keeps_bytes && !primitive.lowering.view &&
         op.params.regions.empty() && !op.params.payload;
}

Arrays bind_in_f32(const Application& op) {
  Arrays operands(op.operands);
  DType half = f32;
  for (Array& x : operands)
    if (is_half(spec_of(x).dtype)) {
      half = spec_of(x).dtype;
      x = x.astype(f32);
    }
  Arrays results = bind_all(op.primitive, operands, op.params);
  for (Array& y : results)
    if (spec_of(y).dtype == f32) y = y.astype(half);
  return results;
}

}  // namespace

const Params no_params;

// The stack of traces. Inner ones have higher serial numbers.
class Recorder {
 public:
  static inline constinit thread_local Trace* innermost = nullptr;
  static inline constinit thread_local Assumptions* assumptions = nullptr;

  static std::uint64_t innermost_serial() { return innermost != nullptr ? innermost->serial_ : 0; }

  static Trace* find_owner(const ArrayNode& node) {
    Trace* trace = innermost;
    while (trace != nullptr && trace->serial_ != node.trace) trace = trace->outer_;
    return trace;
  }

  static Trace& owner_of(const ArrayNode& node) {
    if (Trace* owner = find_owner(node)) return *owner;
    fail_on_escape("", node);
  }

  static Trace* innermost_staging() {
    Trace* trace = innermost;
    while (trace != nullptr && trace->mode_ != Trace::Mode::staging) trace = trace->outer_;
    return trace;
  }

  static void dispatch(const Application& op, Arrays& results) {
    if (must_widen(op)) [[unlikely]] {
      results = bind_in_f32(op);
      return;
    }
    Trace* target = nullptr;
    const auto consider = [&](Trace* trace) {
      if (target == nullptr || (trace != nullptr && trace->serial_ > target->serial_))
        target = trace;
    };
    for (const Array& operand : op.operands)
      if (!is_stored(operand)) consider(&owner_of(node_of(operand)));
    if (innermost != nullptr && (target != nullptr || !folds(op))) consider(innermost_staging());
    if (target != nullptr)
      target->record(op, results);
    else
      eager_hook(op, results);
    if (std::ranges::any_of(op.operands, has_mark))
      pass_on_mark(op.operands, !op.params.regions.empty(), results);
  }

  static Array try_stored(const Array& array) {
    if (is_stored(array)) return array;
    const ArrayNode& node = node_of(array);
    Trace& trace = owner_of(node);
    const Array known = trace.known(node.value);
    if (known.has_value()) return try_stored(known);
    const Array computed = trace.compute(node.value);
    return trace.known(node.value) = computed;
  }

  static Array try_assumed(const Array& array) {
    const ArrayNode& node = node_of(array);
    if (assumptions == nullptr || node.trace != assumptions->trace_ || is_floating(node.spec.dtype))
      return {};
    for (const Assumptions::Read& read : assumptions->reads_)
      if (node_of(read.recorded).value == node.value) return read.value;
    std::unordered_map<ValueId, Array> examples;
    for (std::size_t i = 0; i < assumptions->inputs_.size(); ++i)
      examples[node_of(assumptions->inputs_[i]).value] = assumptions->examples_[i];
    Array value = owner_of(node).compute(node.value, std::move(examples));
    if (value.has_value()) assumptions->reads_.push_back({array, value});
    return value;
  }

  static const ArrayNode* data_behind(const Array& array) {
    const ArrayNode* node = &node_of(array);
    while (node != nullptr && node->data == nullptr) {
      Trace* trace = find_owner(*node);
      const bool runs = trace != nullptr && trace->mode_ == Trace::Mode::running;
      node = runs ? ArrayAccess::node(trace->known(node->value)) : nullptr;
    }
    return node;
  }

 private:
  // Arithmetic on known scalars is done at once, even while staging.
  static bool folds(const Application& op) {
    return op.primitive.is_elementwise && !op.primitive.can_fail &&
           std::ranges::all_of(op.operands, is_host_scalar) &&
           std::ranges::all_of(op.params.dims, &Dim::is_constant);
  }
};

void install_eager_hook(EagerHook hook) { eager_hook = hook; }

Arrays evaluate_now(const Application& application) {
  Arrays results;
  eager_hook(application, results);
  return results;
}

bool is_staging() { return Recorder::innermost_staging() != nullptr; }

Arrays bind_all(const Primitive& primitive, std::span<const Array> operands, const Params& params) {
  Arrays results;
  Recorder::dispatch({primitive, operands, params}, results);
  return results;
}

Array bind_one(const Primitive& primitive, std::span<const Array> operands, const Params& params) {
  return std::move(bind_all(primitive, operands, params)[0]);
}

Arrays bind_node(const Graph& graph, const Node& node, std::span<const Array> operands) {
  const Params& params = graph.params_of(node);
  if (node.primitive == &literal_p)
    return {make_scalar(literal_value(params), graph.spec(node.result))};
  const BlameScope blame(is_known(node.location) ? node.location : current_site());
  return bind_all(*node.primitive, operands, params);
}

Arrays bind_graph(const Graph& graph, std::span<const Array> inputs) {
  const DefaultDevice device(inputs);
  PerValue<Array> values(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  const LastUses last_uses(graph);
  for (const Node& node : graph.nodes) {
    Arrays results = bind_node(graph, node, arrays_at(values, node.operands));
    last_uses.drop(node, values);
    for (std::size_t i = 0; i < results.size(); ++i)
      values[node.result_at(i)] = std::move(results[i]);
  }
  return arrays_at(values, graph.outputs);
}

Arrays arrays_at(const PerValue<Array>& arrays, std::span<const ValueId> ids) {
  Arrays found;
  for (const ValueId id : ids) found.push_back(arrays[id]);
  return found;
}

Flags append_present(Arrays& list, std::span<const Array> arrays) {
  for (const Array& array : arrays)
    if (array.has_value()) list.push_back(array);
  return presence_of(arrays);
}

Flags presence_of(std::span<const Array> arrays) {
  Flags is_present;
  for (const Array& array : arrays) is_present.push_back(array.has_value());
  return is_present;
}

Arrays scattered(std::span<const Array> arrays, const Flags& is_present) {
  Arrays all;
  std::size_t next = 0;
  for (const bool present : is_present) all.push_back(present ? arrays[next++] : Array());
  return all;
}

ClosedGraph trace_function(std::span<const Spec> inputs,
                           FunctionRef<Arrays(std::span<const Array>)> f) {
  // Outside jit, a scalar may differ at each call, and as a literal it would be compiled anew.
  const Trace* outer = Recorder::innermost_staging();
  Trace trace(Trace::Mode::staging);
  trace.captures_scalars_ = outer == nullptr || outer->captures_scalars_;
  Arrays arrays;
  for (const Spec& spec : inputs) arrays.push_back(trace.add_input(spec));
  return trace.finish(f(arrays));
}

ClosedGraph trace_function(std::span<const Array> examples,
                           FunctionRef<Arrays(std::span<const Array>)> f) {
  return trace_function(specs_of(examples), [&](std::span<const Array> inputs) {
    Arrays marked;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      marked.push_back(marked_like(inputs[i], examples[i]));
    return f(marked);
  });
}

Arrays bind_closed(const ClosedGraph& closed, std::span<const Array> inputs) {
  Arrays all(inputs);
  all.append(closed.captures);
  return bind_graph(closed.graph, all);
}

std::vector<Spec> specs_of(std::span<const Array> arrays) {
  std::vector<Spec> specs;
  for (const Array& array : arrays) specs.push_back(spec_of(array));
  return specs;
}

std::vector<Spec> specs_at(const Graph& graph, std::span<const ValueId> ids) {
  std::vector<Spec> specs;
  for (const ValueId id : ids) specs.push_back(graph.spec(id));
  return specs;
}

void require_not_escaped(const Array& array, FunctionRef<std::string()> name) {
  if (!is_stored(array) && Recorder::find_owner(node_of(array)) == nullptr)
    fail_on_escape(name(), node_of(array));
}

Array try_stored(const Array& array) { return Recorder::try_stored(array); }
const ArrayNode* data_behind(const Array& array) { return Recorder::data_behind(array); }

Array stored(const Array& array) {
  Array result = try_stored(array);
  if (!result.has_value()) result = Recorder::try_assumed(array);
  if (!result.has_value())
    fail(
        "the value of this {}{} depends on the inputs of a traced function, so it cannot be read "
        "or branched on yet. Use where or cond to choose, or make it a static argument",
        spec_of(array), made_at(node_of(array)));
  return result;
}

Trace::Trace(Mode mode) : mode_(mode), serial_(next_serial++), outer_(Recorder::innermost) {
  int depth = 0;
  for (const Trace* trace = outer_; trace != nullptr; trace = trace->outer_) ++depth;
  if (depth >= max_depth)
    fail("transforms are nested more than {} deep. Does a traced function call itself?", max_depth);
  Recorder::innermost = this;
}

Trace::~Trace() { stop(); }

void Trace::stop() {
  if (std::exchange(is_recording_, false)) Recorder::innermost = outer_;
}

Array& Trace::known(ValueId value) {
  if (known_.size() < graph_.values.size()) known_.resize(graph_.values.size());
  return known_[static_cast<std::size_t>(value)];
}

Array Trace::array_for(ValueId value) {
  Array array = ArrayAccess::adopt(new ArrayNode(graph_.spec(value)));
  ArrayNode& node = node_of(array);
  node.trace = serial_;
  node.value = value;
  node.origin = current_site();
  return array;
}

Array Trace::add_input(const Spec& spec) {
  return array_for(own_inputs_.emplace_back(graph_.add_input(spec)));
}

Array Trace::add_input(const Array& value) {
  if (!is_stored(value)) Recorder::owner_of(node_of(value));
  Array input = marked_like(add_input(spec_of(value)), value);
  if (mode_ == Mode::running) known(own_inputs_.back()) = value;
  return input;
}

Arrays Trace::add_inputs_of(const Graph& graph) {
  Arrays inputs;
  for (const ValueId input : graph.inputs) inputs.push_back(add_input(graph.spec(input)));
  return inputs;
}

std::optional<ValueId> Trace::own_value(const Array& array) const {
  return node_of(array).trace == serial_ ? std::optional(node_of(array).value) : std::nullopt;
}

ValueId Trace::value_of(const Array& array) {
  const ArrayNode& node = node_of(array);
  if (node.trace == serial_) return node.value;
  const std::optional<Scalar> scalar = scalar_value(array);
  if (scalar && !captures_scalars_ && (node.spec.dtype != tape_dtype || scalar->integer == 0)) {
    const Params params = literal_params(*scalar, node.spec);
    const auto [entry, is_new] =
        literals_.try_emplace({2 * params.ints[0] + params.ints[1], params.ints[2]});
    if (is_new)
      known(entry->second = graph_.add_node(literal_p, {}, params, {&node.spec, 1}, {})) = array;
    return entry->second;
  }
  if (!is_stored(array)) Recorder::owner_of(node);
  const auto identity = is_stored(array) ? reinterpret_cast<std::uintptr_t>(&node)
                                         : static_cast<std::uint64_t>(node.value);
  const auto is_same = [&](std::uint32_t i) {
    const ArrayNode& other = node_of(captures_[i]);
    return &other == &node ||
           (node.trace != 0 && other.trace == node.trace && other.value == node.value);
  };
  std::uint32_t& position = captured_.find(mix(mix(0, node.trace), identity), is_same);
  if (position == IndexSet::none) {
    position = static_cast<std::uint32_t>(captures_.size());
    known(captured_inputs_.emplace_back(graph_.add_input(node.spec))) =
        captures_.emplace_back(array);
  }
  return captured_inputs_[position];
}

void Trace::record(const Application& op, Arrays& results) {
  SmallVector<ValueId, 4> operands;
  for (const Array& operand : op.operands) operands.push_back(value_of(operand));
  OperandSpecs operand_specs;
  for (const Array& operand : op.operands) operand_specs.push_back(&spec_of(operand));
  const Specs specs = op.primitive.infer(operand_specs, op.params);
  for (const Spec& spec : specs) check_size(spec);

  graph_.add_node(op.primitive, operands, op.params, specs, current_site());
  require_within_limits(graph_, mode_ == Mode::staging);
  if (mode_ == Mode::linear && Gpu::any_is_known && !is_staging()) {
    graph_.devices.resize(graph_.values.size() - specs.size());
    graph_.devices.resize(graph_.values.size(), DeviceAccess::gpu(default_device()));
  }
  for (std::size_t i = 0; i < specs.size(); ++i)
    results.push_back(array_for(graph_.nodes.back().result_at(i)));
}

Array Trace::compute(ValueId value, std::unordered_map<ValueId, Array> values) {
  std::vector<const Node*> needed;
  for (std::vector<ValueId> pending{value}; !pending.empty();) {
    const ValueId id = pending.back();
    pending.pop_back();
    const auto [entry, is_new] = values.try_emplace(id);
    if (!is_new) continue;
    if (known(id).has_value()) {
      if (!(entry->second = try_stored(known(id))).has_value()) return {};
      continue;
    }
    const Node* node = graph_.producer(id);
    if (node == nullptr || has_effects(*node->primitive, graph_.params_of(*node)) ||
        !std::ranges::all_of(graph_.params_of(*node).dims, &Dim::is_constant))
      return {};
    needed.push_back(node);
    pending.insert(pending.end(), node->operands.begin(), node->operands.end());
  }

  Arrays sources;
  for (const auto& entry : values) sources.push_back(entry.second);
  const DefaultDevice device(sources);
  std::ranges::sort(needed);
  for (const Node* node : needed) {
    Arrays operands;
    for (const ValueId operand : node->operands) operands.push_back(values[operand]);
    const Arrays results = evaluate_now({*node->primitive, operands, graph_.params_of(*node)});
    for (std::size_t i = 0; i < results.size(); ++i) values[node->result_at(i)] = results[i];
  }
  return values[value];
}

ClosedGraph Trace::finish(std::span<const Array> outputs) {
  for (const Array& output : outputs) graph_.outputs.push_back(value_of(output));
  stop();
  graph_.inputs = std::move(own_inputs_);
  graph_.inputs.insert(graph_.inputs.end(), captured_inputs_.begin(), captured_inputs_.end());
  remove_dead_nodes(graph_);
  return {std::move(graph_), std::move(captures_)};
}

Region Trace::finish_region(std::span<const Array> outputs) {
  ClosedGraph closed = finish(outputs);
  if (!closed.captures.empty()) bug("a region captured an array");
  return std::make_shared<const Graph>(std::move(closed.graph));
}

Trace::Origin Trace::origin_of(const Array& array) {
  Trace* trace = Recorder::innermost;
  const ArrayNode& made = node_of(array);
  const Node* node = trace != nullptr && made.trace == trace->serial_
                         ? trace->graph_.producer(made.value)
                         : nullptr;
  if (node == nullptr) return {};
  Origin origin{node->primitive, {}, trace->graph_.params_of(*node)};
  for (const ValueId operand : node->operands) {
    const Node* producer = trace->graph_.producer(operand);
    const bool is_literal = producer != nullptr && producer->primitive == &literal_p;
    origin.operands.push_back(is_literal ? trace->known(operand) : trace->array_for(operand));
  }
  return origin;
}

bool can_read(const Array& x) { return try_stored(x).has_value(); }
bool is_weak_scalar(const Array& x) { return spec_of(x).weak; }
std::uint64_t current_trace() { return Recorder::innermost_serial(); }

Assumptions::Assumptions(std::span<const Array> inputs, std::span<const Array> examples)
    : inputs_(inputs),
      examples_(examples),
      trace_(current_trace()),
      outer_(std::exchange(Recorder::assumptions, this)) {}

Assumptions::~Assumptions() { Recorder::assumptions = outer_; }

}  // namespace cotan::detail
