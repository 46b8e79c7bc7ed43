// The Graph that users see: a view of ours in which literals and captures are alike constants, and
// whatever is handed back is checked.
#include "transforms/public_graph.hpp"

#include "ops/expect.hpp"
#include "ops/loop.hpp"

#include <cotan/detail/closure.hpp>
#include <cotan/extend.hpp>

#include <ostream>

namespace cotan {
namespace detail {

const std::vector<Array>& GraphData::constants() const {
  std::call_once(has_constants_, [&] {
    constants_.resize(graph->values.size());
    for (std::size_t i = 0; i < captures.size(); ++i)
      constants_[static_cast<std::size_t>(graph->inputs[inputs().size() + i])] = captures[i];
    for (const Node& node : graph->nodes)
      if (node.primitive == &literal_p)
        constants_[static_cast<std::size_t>(node.result)] = bind_node(*graph, node, {})[0];
  });
  return constants_;
}

using SharedGraph = std::shared_ptr<const GraphData>;

struct GraphAccess {
  static cotan::Graph wrap(Region graph, std::vector<Array> captures = {},
                           std::vector<SizeCondition> conditions = {}) {
    return cotan::Graph(std::make_shared<const GraphData>(std::move(graph), std::move(captures),
                                                          std::move(conditions)));
  }
  template <class Part>
  static const GraphData& data(const Part& part) {
    if (!part.data_) fail("this Graph, or part of one, was moved from");
    return *part.data_;
  }
  static const Node& node(const cotan::Graph::Node& node) {
    return data(node).graph->nodes[node.index_];
  }
  static const Params& params(const cotan::Graph::Node& view) {
    return data(view).graph->params_of(node(view));
  }

  static cotan::Graph::Node node_at(const SharedGraph& data, std::size_t index) {
    return {cotan::Graph(data), index};
  }
  static std::vector<cotan::Graph::Value> values(const SharedGraph& data,
                                                 std::span<const ValueId> ids) {
    std::vector<cotan::Graph::Value> list;
    for (const ValueId id : ids) list.push_back({cotan::Graph(data), static_cast<std::size_t>(id)});
    return list;
  }
  static cotan::Graph::Bindings bindings(const GraphData& data, std::span<const Array> arrays) {
    return {data, arrays};
  }
};

namespace {

std::string to_string(std::span<const Spec> specs) {
  std::string text;
  for (const Spec& spec : specs) text += fmt::format("{}{}", text.empty() ? "" : ", ", spec);
  return "(" + text + ")";
}

void require_same_type(std::string_view what, const GraphData& given, const GraphData& wanted) {
  if (given.input_specs() != wanted.input_specs() || given.output_specs() != wanted.output_specs())
    fail("{} must be a graph from {} to {}, not from {} to {}", what,
         to_string(wanted.input_specs()), to_string(wanted.output_specs()),
         to_string(given.input_specs()), to_string(given.output_specs()));
}

// Unlike `trace_function`, this makes a literal of each scalar even outside jit.
cotan::Graph trace_graph(std::span<const Spec> specs,
                         FunctionRef<Arrays(std::span<const Array>)> f) {
  std::optional<SizeConditions> conditions(std::in_place);
  Trace trace(Trace::Mode::staging);
  Arrays inputs;
  for (const Spec& spec : specs) inputs.push_back(trace.add_input(spec));
  auto [graph, captures] = trace.finish(f(inputs));
  std::vector<SizeCondition> assumed = std::move(conditions->list);
  conditions.reset();
  assume_all(assumed);  // for a trace around this one, which may use the graph's parts
  return GraphAccess::wrap(std::make_shared<const Graph>(std::move(graph)), std::move(captures),
                           std::move(assumed));
}

std::vector<ValueId> results_of(const Node& node) {
  std::vector<ValueId> ids;
  for (std::size_t i = 0; i < node.result_count; ++i) ids.push_back(node.result_at(i));
  return ids;
}

Arrays checked_operands(const cotan::Graph::Node& view, std::span<const Array> operands) {
  return expect_types(fmt::format("the operands of {}", view.name()), operands,
                      specs_at(*GraphAccess::data(view).graph, GraphAccess::node(view).operands));
}

// Every primitive with regions passes its last operands on to each of them, so that is where their
// captures go. Each region takes those of the others too.
std::vector<Region> close_over(std::span<const cotan::Graph> regions, Arrays& operands) {
  std::vector<Region> closed;
  for (const cotan::Graph& region : regions) {
    const GraphData& data = GraphAccess::data(region);
    Graph graph = *data.graph;
    graph.inputs.resize(data.inputs().size());
    for (const cotan::Graph& other : regions) {
      if (&other == &region)
        graph.inputs.insert(graph.inputs.end(), data.graph->inputs.begin() + data.inputs().size(),
                            data.graph->inputs.end());
      else
        for (const Array& capture : GraphAccess::data(other).captures)
          graph.add_input(spec_of(capture));
    }
    closed.push_back(std::make_shared<const Graph>(std::move(graph)));
    operands.append(data.captures);
  }
  return closed;
}

std::vector<Array> rewrite_node(const cotan::Graph::Node& node,
                                const cotan::Graph::Bindings& bindings, RewriteRule rule) {
  std::vector<Array> results = rule(node, bindings);
  if (!results.empty()) return results;
  std::vector<cotan::Graph> regions = node.regions();
  for (cotan::Graph& region : regions) region = detail::rewrite(region, rule);
  return node.apply(bindings[node.operands()], regions);
}

}  // namespace

const GraphData& data_of(const cotan::Graph& graph) { return GraphAccess::data(graph); }

cotan::Graph public_graph(Region graph, std::vector<Array> captures,
                          std::vector<SizeCondition> conditions) {
  return GraphAccess::wrap(std::move(graph), std::move(captures), std::move(conditions));
}

Array placeholder(const Spec& spec) {
  check_size(spec);
  if (spec.weak && (!spec.shape.empty() || itemsize(spec.dtype) != 8))
    fail("a weak Spec must be a scalar of 64 bits, not {}", Spec{spec.dtype, spec.shape});
  return ArrayAccess::adopt(new ArrayNode(spec));
}

cotan::Graph record_graph(std::span<const Array> examples,
                          FunctionRef<Arrays(std::span<const Array>)> f) {
  const BlameScope users_own_lines{Location()};
  const DefaultDevice device(examples);
  return trace_graph(specs_of(examples), f);
}

OpenGraph open_captures(const cotan::Graph& graph) {
  const GraphData& data = GraphAccess::data(graph);
  return {GraphAccess::wrap(data.graph, {}, data.conditions), data.captures};
}

cotan::Graph rewrite(const cotan::Graph& graph, RewriteRule rule) {
  const GraphData& data = GraphAccess::data(graph);
  return trace_graph(data.input_specs(), [&](std::span<const Array> inputs) {
    assume_all(data.conditions);
    std::vector<Array> arrays = data.constants();
    const auto write = [&](std::span<const ValueId> ids, std::span<const Array> values) {
      for (std::size_t i = 0; i < ids.size(); ++i)
        arrays[static_cast<std::size_t>(ids[i])] = values[i];
    };
    const cotan::Graph::Bindings bindings = GraphAccess::bindings(data, arrays);
    write(data.inputs(), inputs);
    for (const cotan::Graph::Node& node : graph.nodes()) {
      const BlameScope blame(node.location());  // a replacement keeps the user's line
      const std::vector<ValueId> ids = results_of(GraphAccess::node(node));
      write(ids, expect_types(fmt::format("the arrays that replace {}", node.name()),
                              rewrite_node(node, bindings, rule), specs_at(*data.graph, ids)));
    }
    return Arrays(bindings[graph.outputs()]);
  });
}

std::vector<Array> run_passes(std::span<const Pass> passes, cotan::Graph graph,
                              std::span<const Array> inputs, Location location) {
  for (std::size_t i = 0; i < passes.size(); ++i) {
    if (!passes[i]) fail("pass {} is an empty function", i);
    cotan::Graph rewritten = passes[i](graph);
    require_same_type(fmt::format("the result of pass {}", i), GraphAccess::data(rewritten),
                      GraphAccess::data(graph));
    graph = std::move(rewritten);
  }
  return graph.evaluate({inputs.begin(), inputs.end()}, location);
}

}  // namespace detail

using detail::GraphAccess;

std::vector<Graph::Value> Graph::inputs() const {
  return GraphAccess::values(data_, GraphAccess::data(*this).inputs());
}

std::vector<Graph::Value> Graph::outputs() const {
  return GraphAccess::values(data_, GraphAccess::data(*this).graph->outputs);
}

std::vector<Graph::Node> Graph::nodes() const {
  const std::vector<detail::Node>& every = GraphAccess::data(*this).graph->nodes;
  std::vector<Node> shown;
  for (std::size_t i = 0; i < every.size(); ++i)
    if (every[i].primitive != &detail::literal_p) shown.push_back(GraphAccess::node_at(data_, i));
  return shown;
}

std::size_t Graph::value_count() const { return GraphAccess::data(*this).graph->values.size(); }

std::vector<Array> Graph::evaluate(const std::vector<Array>& inputs, Location location) const {
  const detail::CallSite site(location);
  const detail::GraphData& data = GraphAccess::data(*this);
  detail::Arrays operands = detail::expect_types("the graph's inputs", inputs, data.input_specs());
  detail::assume_all(data.conditions);
  operands.append(data.captures);
  const detail::Arrays outputs = detail::bind_graph(*data.graph, operands);
  return {outputs.begin(), outputs.end()};
}

const Spec& Graph::Value::spec() const {
  return GraphAccess::data(*this).graph->spec(static_cast<detail::ValueId>(index_));
}

std::optional<Graph::Node> Graph::Value::producer() const {
  const std::uint32_t node = GraphAccess::data(*this).graph->values[index_].producer;
  if (node == detail::Graph::no_producer || constant()) return {};
  return GraphAccess::node_at(data_, node);
}

std::optional<Array> Graph::Value::constant() const {
  const Array& array = GraphAccess::data(*this).constants()[index_];
  return array.has_value() ? std::optional(array) : std::nullopt;
}

std::string_view Graph::Node::name() const { return GraphAccess::node(*this).primitive->name; }
Location Graph::Node::location() const { return GraphAccess::node(*this).location; }

bool Graph::Node::is_elementwise() const {
  return GraphAccess::node(*this).primitive->is_elementwise;
}

std::vector<Graph::Value> Graph::Node::operands() const {
  return GraphAccess::values(data_, GraphAccess::node(*this).operands);
}

std::vector<Graph::Value> Graph::Node::results() const {
  return GraphAccess::values(data_, detail::results_of(GraphAccess::node(*this)));
}

std::vector<std::int64_t> Graph::Node::attributes() const {
  const detail::Ints& ints = GraphAccess::params(*this).ints;
  return {ints.begin(), ints.end()};
}

std::vector<Graph> Graph::Node::regions() const {
  std::vector<Graph> graphs;
  for (const detail::Region& region : GraphAccess::params(*this).regions)
    graphs.push_back(GraphAccess::wrap(region));
  return graphs;
}

std::optional<Graph> Graph::Node::expansion() const {
  const detail::Node& node = GraphAccess::node(*this);
  if (!node.primitive->expand) return {};
  const detail::BlameScope blame(node.location);
  return detail::trace_graph(
      detail::specs_at(*data_->graph, node.operands), [&](std::span<const Array> inputs) {
        return node.primitive->expand({*node.primitive, inputs, GraphAccess::params(*this)});
      });
}

std::optional<Dim> Graph::Node::trip_count() const {
  if (GraphAccess::node(*this).primitive->lowering.control != detail::Control::loop) return {};
  return detail::LoopForm::of(GraphAccess::params(*this)).length;
}

std::vector<Array> Graph::Node::apply(const std::vector<Array>& operands) const {
  const detail::CallSite site(location());
  const detail::Arrays results = detail::bind_node(*data_->graph, GraphAccess::node(*this),
                                                   detail::checked_operands(*this, operands));
  return {results.begin(), results.end()};
}

std::vector<Array> Graph::Node::apply(const std::vector<Array>& operands,
                                      const std::vector<Graph>& regions) const {
  const detail::BlameScope blame(location());
  const std::vector<Graph> old = this->regions();
  detail::require_count(fmt::format("the regions of {}", name()), regions.size(), old.size());
  for (std::size_t i = 0; i < old.size(); ++i)
    detail::require_same_type(fmt::format("region {} of {}", i, name()),
                              GraphAccess::data(regions[i]), GraphAccess::data(old[i]));

  detail::Arrays inputs = detail::checked_operands(*this, operands);
  detail::Params params = GraphAccess::params(*this);
  params.regions = detail::close_over(regions, inputs);
  const detail::Arrays results =
      detail::bind_all(*GraphAccess::node(*this).primitive, inputs, params);
  return {results.begin(), results.end()};
}

Array Graph::Bindings::operator[](const Value& value) const {
  if (&GraphAccess::data(value) != data_ || !arrays_[value.index()].has_value())
    detail::fail("a rewrite rule may use only values that come before its node, in the same graph");
  return arrays_[value.index()];
}

std::vector<Array> Graph::Bindings::operator[](const std::vector<Value>& values) const {
  std::vector<Array> arrays;
  for (const Value& value : values) arrays.push_back((*this)[value]);
  return arrays;
}

std::string to_string(const Graph& graph) {
  return detail::to_string(*GraphAccess::data(graph).graph);
}

std::ostream& operator<<(std::ostream& out, const Graph& graph) { return out << to_string(graph); }

}  // namespace cotan
