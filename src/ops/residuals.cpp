#include "ops/residuals.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// About what a store and a load cost. It lets an index be checked again, but not a quotient be
// taken.
constexpr int most_remade_cost = 6;

// Never from a larger array: in an outer loop, all of that would have to be saved at each step.
bool is_cheap_to_remake(const Graph& graph, const Node& node) {
  const LoweringRule& rule = node.primitive->lowering;
  if (!rule.view && !(rule.element && rule.cost <= most_remade_cost)) return false;
  const std::int64_t size = estimate(graph.spec(node.result).shape.count());
  return std::ranges::all_of(node.operands, [&](ValueId operand) {
    return estimate(graph.spec(operand).shape.count()) <= size;
  });
}

}  // namespace

Residuals::Residuals(Linearized parts, const Flags& is_at_hand)
    : parts_(std::move(parts)), saving_(*parts_.forward), is_remade_(saving_) {
  const Graph& forward = *parts_.forward;
  PerValue<bool> can_remake(forward);
  for (std::size_t i = 0; i < forward.inputs.size(); ++i)
    can_remake[forward.inputs[i]] = i >= is_at_hand.size() || is_at_hand[i];
  for (const Node& node : forward.nodes)
    if (is_cheap_to_remake(forward, node))
      can_remake[node.result] =
          std::ranges::all_of(node.operands, [&](ValueId operand) { return can_remake[operand]; });

  for (const ValueId residual : residuals()) {
    if (can_remake[residual])
      is_remade_[residual] = true;
    else
      saved_.push_back(residual);
  }
  for (auto node = forward.nodes.rbegin(); node != forward.nodes.rend(); ++node)
    if (node->result_count == 1 && is_remade_[node->result])
      for (const ValueId operand : node->operands) is_remade_[operand] = true;

  saving_.outputs.resize(has_tangent().size());
  saving_.outputs.insert(saving_.outputs.end(), saved_.begin(), saved_.end());
  remove_dead_nodes(saving_);
}

std::span<const ValueId> Residuals::residuals() const {
  return std::span(parts_.forward->outputs).subspan(has_tangent().size());
}

Arrays Residuals::run_forward(std::span<const Array> inputs) const {
  Arrays all(inputs);
  all.append(parts_.captures);
  return bind_graph(saving_, all);
}

Arrays Residuals::run_linear(std::span<const Array> inputs, std::span<const Array> saved,
                             std::span<const Array> tangents) const {
  const Graph& forward = *parts_.forward;
  PerValue<Array> values(forward);
  for (std::size_t i = 0; i < inputs.size(); ++i) values[forward.inputs[i]] = inputs[i];
  for (std::size_t i = 0; i < parts_.captures.size(); ++i)
    values[forward.inputs[inputs.size() + i]] = parts_.captures[i];
  for (std::size_t i = 0; i < saved_.size(); ++i) values[saved_[i]] = saved[i];
  for (const Node& node : forward.nodes)
    if (node.result_count == 1 && is_remade_[node.result])
      values[node.result] = bind_node(forward, node, arrays_at(values, node.operands))[0];

  Arrays operands;
  append_present(operands, tangents);
  operands.append(arrays_at(values, residuals()));
  return scattered(bind_graph(*parts_.linear, operands), has_tangent());
}

}  // namespace cotan::detail
