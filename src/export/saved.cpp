// Saved programs. docs/export.md has the format. A primitive's name and the meaning of its params
// are part of it, so changing either needs a new version, and a reader for the old one.
#include "core/error.hpp"
#include "core/scalar.hpp"
#include "export/exportable.hpp"
#include "export/fields.hpp"
#include "export/forms.hpp"
#include "graph/placement.hpp"
#include "ops/debug.hpp"
#include "ops/ops.hpp"

#include <cotan/export.hpp>

#include <algorithm>

namespace cotan {
namespace detail {
namespace {

Dual refuse_derivative(const Application& /*op*/, std::span<const Array> /*tangents*/,
                       const RegionTransforms& /*transforms*/) {
  fail(
      "this loaded program had a custom derivative, which is C++ and was not saved. Differentiate "
      "the function first, and save that");
}

// The body of a custom call, or of a user's primitive. Its own derivative could be the wrong one.
const Primitive call_without_rule_p{
    .name = "call_without_rule",
    .infer = [](const OperandSpecs& in, const Params& params) { return call_p.infer(in, params); },
    .joint_jvp = refuse_derivative,
    .linearize = refuse_derivative,
    .joint_batch = [](const Batching& op,
                      const RegionTransforms& with) { return call_p.joint_batch(op, with); },
    .expand = [](const Application& op) { return call_p.expand(op); },
};
const Savable loaded_primitives{&call_without_rule_p};

class GraphWriter {
 public:
  explicit GraphWriter(FieldWriter& out) : out_(out) {}

  void write_all(const Graph& whole) {
    add_with_regions(whole);
    out_.count(graphs_.size());
    for (const Graph* graph : graphs_) write(*graph);
  }

 private:
  // A region comes before its users, and only once however many they are.
  void add_with_regions(const Graph& graph) {
    if (numbers_.contains(&graph)) return;
    for (const Node& node : graph.nodes)
      for (const Region& region : graph.params_of(node).regions) add_with_regions(*region);
    numbers_[&graph] = graphs_.size();
    graphs_.push_back(&graph);
  }

  void write(const Graph& graph) {
    PerValue<std::size_t> places(graph);
    std::size_t defined = 0;
    const auto write_values = [&](std::span<const ValueId> values) {
      out_.count(values.size());
      for (const ValueId value : values) out_.count(defined - 1 - places[value]);
    };
    out_.count(graph.inputs.size());
    for (const ValueId input : graph.inputs) {
      out_.spec(graph.spec(input));
      places[input] = defined++;
    }
    out_.count(graph.nodes.size());
    for (const Node& node : graph.nodes) {
      const Params& params = graph.params_of(node);
      const bool loses_rule = params.payload && !has_message(*node.primitive);
      const Primitive& primitive = loses_rule ? call_without_rule_p : *node.primitive;
      const Params& kept = loses_rule ? Params{.regions = params.regions} : params;
      OperandSpecs specs;
      for (const ValueId operand : node.operands) specs.push_back(&graph.spec(operand));
      if (Savable::find(primitive.name) != &primitive || !is_well_formed(primitive, specs, kept))
        bug(fmt::format("this {} could not be loaded again", primitive.name));
      out_.name(primitive.name);
      write_values(node.operands);
      if (has_message(primitive))
        out_.text(message_of(params));
      else
        write(kept);
      for (std::size_t i = 0; i < node.result_count; ++i) places[node.result_at(i)] = defined++;
    }
    write_values(graph.outputs);
  }

  void write(const Params& params) {
    out_.count(params.ints.size());
    for (const std::int64_t number : params.ints) out_.integer(number);
    out_.shape(params.dims);
    out_.count(params.regions.size());
    for (const Region& region : params.regions) out_.count(numbers_.at(region.get()));
  }

  FieldWriter& out_;
  std::vector<const Graph*> graphs_;
  std::map<const Graph*, std::size_t> numbers_;
};

class GraphReader {
 public:
  explicit GraphReader(FieldReader& in) : in_(in) {}

  Region read_all() {
    for (std::size_t left = in_.length(); left > 0; --left)
      graphs_.push_back(std::make_shared<const Graph>(read_graph()));
    if (graphs_.empty()) in_.refuse("it has no graph");
    return graphs_.back();
  }

 private:
  Graph read_graph() {
    Graph graph;
    for (std::size_t left = in_.length(); left > 0; --left) graph.add_input(in_.spec());
    for (std::size_t left = in_.length(); left > 0; --left) read_node(graph);
    graph.outputs = read_values(graph);
    return graph;
  }

  void read_node(Graph& graph) {
    const std::string_view name = in_.name();
    const Primitive* primitive = Savable::find(name);
    if (primitive == nullptr)
      in_.refuse(
          fmt::format("it has the op {:?}, which needs a later release", name.substr(0, 80)));
    const std::vector<ValueId> operands = read_values(graph);
    const Params params =
        has_message(*primitive) ? message_params(in_.text(), operands.size()) : read_params();
    OperandSpecs specs;
    for (const ValueId operand : operands) specs.push_back(&graph.spec(operand));
    if (!is_well_formed(*primitive, specs, params))
      in_.refuse(fmt::format("one {} has the wrong operands or parameters", name));
    const Specs results = primitive->infer(specs, params);
    for (const Spec& result : results) check_size(result);
    graph.add_node(*primitive, operands, params, results, current_site());
    require_within_limits(graph);
  }

  std::vector<ValueId> read_values(const Graph& graph) {
    std::vector<ValueId> values(in_.length());
    const std::size_t defined = graph.values.size();
    for (ValueId& value : values) value = static_cast<ValueId>(defined - 1 - in_.below(defined));
    return values;
  }

  Params read_params() {
    Params params;
    for (std::size_t left = in_.length(); left > 0; --left) params.ints.push_back(in_.integer());
    params.dims = in_.shape();
    for (std::size_t left = in_.length(); left > 0; --left)
      params.regions.push_back(graphs_[in_.below(graphs_.size())]);
    return params;
  }

  FieldReader& in_;
  std::vector<Region> graphs_;
};

Array read_capture(FieldReader& in, const Spec& spec) {
  const std::string_view bytes = in.text();
  const bool is_fixed = std::ranges::all_of(spec.shape, &Dim::is_constant);
  if (!is_fixed || spec.dtype == tape_dtype || bytes.size() != byte_size(spec))
    in.refuse("a constant does not fit its type");
  Array array = allocate_array(spec);
  node_of(array).goes_anywhere = true;
  std::ranges::copy(std::as_bytes(std::span(bytes)), node_of(array).data);
  return array;
}

}  // namespace
}  // namespace detail

using namespace detail;

std::string serialize(const cotan::Graph& graph, Location location) {
  const CallSite site(location);
  const GraphData& data = data_of(graph);
  require_exportable("serialize", data);
  FieldWriter out;
  GraphWriter(out).write_all(*data.graph);
  out.count(data.captures.size());
  for (const Array& capture : data.captures) {
    const Array array = on_host(capture);
    out.text({reinterpret_cast<const char*>(node_of(array).data), byte_size(spec_of(array))});
  }
  out.count(data.conditions.size());
  for (const SizeCondition& condition : data.conditions) {
    out.size(condition.size);
    out.count(condition.kind == SizeCondition::Kind::zero ? 0 : 1);
    out.text(condition.what);
  }
  return std::move(out).sealed();
}

cotan::Graph deserialize(std::string_view bytes, Location location) {
  const CallSite site(location);
  return read_program(bytes, "this program");
}

cotan::Graph detail::read_program(std::string_view bytes, std::string_view source) {
  FieldReader in(bytes, source);
  const Region graph = GraphReader(in).read_all();
  std::vector<Array> captures;
  for (const ValueId input : std::span(graph->inputs).last(in.below(graph->inputs.size() + 1)))
    captures.push_back(read_capture(in, graph->spec(input)));
  std::vector<SizeCondition> conditions;
  using enum SizeCondition::Kind;
  for (std::size_t left = in.length(); left > 0; --left)
    conditions.push_back({in.size(), in.below(2) == 0 ? zero : not_negative, std::string(in.text()),
                          current_site()});
  in.require_end();
  return public_graph(graph, std::move(captures), std::move(conditions));
}

}  // namespace cotan
