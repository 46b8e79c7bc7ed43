#include "core/gpu.hpp"
#include "ops/ops.hpp"
#include "transforms/batch.hpp"
#include "transforms/differentiate.hpp"
#include "transforms/updates.hpp"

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

  Array take(std::size_t i) override {
    return is_linear(i) ? std::move(totals_[node_.operands[i]]) : Array();
  }

 private:
  const Graph& graph_;
  const Node& node_;
  PerValue<Array>& totals_;
};

// A scalar cotangent says nothing of where its node ran, and is brought there if it is elsewhere.
Device device_for(const Graph& graph, const Node& node, Arrays& cotangents) {
  const auto index = static_cast<std::size_t>(node.result);
  if (index >= graph.devices.size() || is_staging()) {
    const DefaultDevice theirs(cotangents);
    return default_device();
  }
  const Device device = DeviceAccess::device(graph.devices[index]);
  for (Array& cotangent : cotangents)
    if (cotangent.has_value() && shape_of(cotangent).empty() && cotangent.device() != cpu() &&
        spec_of(cotangent).dtype != tape_dtype)
      cotangent = cotangent.to(device);
  return device;
}

// A linear effect, such as a collective, may bring a cotangent from elsewhere though it gets none.
bool give_zeros_to_effect(const Graph& graph, const Node& node, const PerValue<Array>& fixed,
                          Arrays& cotangents) {
  if (node.result_count == 0 || fixed[node.result].has_value() || !node.primitive->transpose ||
      !has_effects(*node.primitive, graph.params_of(node)))
    return false;
  for (std::size_t i = 0; i < node.result_count; ++i)
    if (const Spec& spec = graph.spec(node.result_at(i)); has_tangents(spec.dtype))
      cotangents[i] = zeros_of(spec);
  return std::ranges::any_of(cotangents, &Array::has_value);
}

Arrays sweep_back(const Graph& graph, std::span<const Array> inputs,
                  std::span<const Array> cotangents, std::span<const Array> totals_so_far) {
  const DefaultDevice of_cotangents(cotangents), of_inputs(inputs);
  PerValue<Array> fixed(graph), totals(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) fixed[graph.inputs[i]] = inputs[i];
  for (const Node& node : graph.nodes) {  // the work that does not depend on a linear input
    if (!std::ranges::all_of(node.operands,
                             [&](ValueId operand) { return fixed[operand].has_value(); }))
      continue;
    Arrays results = bind_node(graph, node, arrays_at(fixed, node.operands));
    for (std::size_t i = 0; i < results.size(); ++i)
      fixed[node.result_at(i)] = std::move(results[i]);
  }
  for (std::size_t i = 0; i < totals_so_far.size(); ++i) totals[graph.inputs[i]] = totals_so_far[i];
  for (std::size_t i = 0; i < cotangents.size(); ++i)
    if (const ValueId output = graph.outputs[i]; !fixed[output].has_value())
      totals[output] = add_tangents(totals[output], cotangents[i]);

  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    Arrays arriving;
    for (std::size_t i = 0; i < node->result_count; ++i)
      arriving.push_back(std::move(totals[node->result_at(i)]));
    if (std::ranges::none_of(arriving, &Array::has_value) &&
        !give_zeros_to_effect(graph, *node, fixed, arriving))
      continue;

    const BlameScope blame(node->location);
    if (!node->primitive->transpose)
      bug(fmt::format("{} is applied to a tangent, and is not linear", node->primitive->name));
    const DefaultDevice device(device_for(graph, *node, arriving));
    const Arrays operands = arrays_at(fixed, node->operands);
    NodeTransposition op({*node->primitive, operands, graph.params_of(*node)}, arriving, graph,
                         *node, totals);
    node->primitive->transpose(op, region_transforms);
  }

  return arrays_at(totals, graph.inputs);
}

}  // namespace

Arrays bind_transpose(const Graph& graph, std::span<const Array> inputs,
                      std::span<const Array> cotangents, std::span<const Array> totals) {
  // Backwards, a read then adds into the cotangent that the update passes on, and not into zeros.
  const std::optional<Graph> reordered = with_reads_before_updates(graph);
  return sweep_back(reordered ? *reordered : graph, inputs, cotangents, totals);
}

}  // namespace cotan::detail
