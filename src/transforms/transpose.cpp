#include "ops/ops.hpp"
#include "transforms/differentiate.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// One node's view of the cotangents, which are accumulators that its rule adds into.
class NodeTransposition final : public Transposition {
 public:
  NodeTransposition(const Application& op, std::span<const Array> result_cotangents,
                    const Graph& graph, const Node& node, PerValue<Array>& totals)
      : Transposition(op, result_cotangents), graph_(graph), node_(node), totals_(totals) {}

  [[nodiscard]] const Spec& spec(std::size_t i) const override {
    return graph_.spec(node_.operands[i]);
  }

  void add(std::size_t i, Array contribution) override {
    if (!is_linear(i)) return;
    Array& total = totals_[node_.operands[i]];
    total = add_tangents(total, sum_to_shape(contribution, spec(i).shape));
  }

  void update(std::size_t i, FunctionRef<Array(Array)> change) override {
    Array& total = totals_[node_.operands[i]];
    total = change(total.has_value() ? std::move(total) : zeros_of(spec(i)));
  }

 private:
  const Graph& graph_;
  const Node& node_;
  PerValue<Array>& totals_;
};

}  // namespace

Arrays bind_transpose(const Graph& graph, std::span<const Array> inputs,
                      std::span<const Array> cotangents) {
  PerValue<Array> fixed(graph), totals(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) fixed[graph.inputs[i]] = inputs[i];
  for (const Node& node : graph.nodes)
    if (node.primitive == &literal_p) fixed[node.result] = bind_node(graph, node, {})[0];
  for (std::size_t i = 0; i < cotangents.size(); ++i)
    totals[graph.outputs[i]] = add_tangents(totals[graph.outputs[i]], cotangents[i]);

  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    Arrays arriving;
    for (std::size_t i = 0; i < node->result_count; ++i)
      arriving.push_back(std::move(totals[node->result_at(i)]));
    if (node->primitive == &literal_p || std::ranges::none_of(arriving, &Array::has_value))
      continue;

    const BlameScope blame(node->location);
    if (!node->primitive->transpose)
      bug(fmt::format("{} is applied to a tangent, and is not linear", node->primitive->name));
    const Arrays operands = arrays_at(fixed, node->operands);
    NodeTransposition op({*node->primitive, operands, graph.params_of(*node)}, arriving, graph,
                         *node, totals);
    node->primitive->transpose(op, region_transforms);
  }

  Arrays results;
  for (const ValueId input : graph.inputs)
    if (!fixed[input].has_value())
      results.push_back(totals[input].has_value() ? totals[input] : zeros_of(graph.spec(input)));
  return results;
}

Region transpose_region(const Graph& graph, const Flags& is_linear, const Flags& has_cotangent) {
  Trace trace(Trace::Mode::staging);
  Arrays inputs, cotangents;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    inputs.push_back(is_linear[i] ? Array() : trace.add_input(graph.spec(graph.inputs[i])));
  for (std::size_t i = 0; i < graph.outputs.size(); ++i)
    cotangents.push_back(has_cotangent[i] ? trace.add_input(graph.spec(graph.outputs[i]))
                                          : Array());
  return trace.finish_region(bind_transpose(graph, inputs, cotangents));
}

}  // namespace cotan::detail
