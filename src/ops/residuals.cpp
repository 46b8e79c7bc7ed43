#include "ops/residuals.hpp"

#include <algorithm>
#include <map>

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

// Each saved value costs a loop a buffer and its addressing, which a long body cannot afford.
constexpr std::size_t most_separate_scalars = 64;

std::vector<std::vector<ValueId>> bundled(const Graph& graph, const std::vector<ValueId>& values) {
  std::map<std::uint64_t, std::vector<ValueId>> scalars;
  for (const ValueId value : values)
    if (graph.spec(value).shape.empty() && graph.spec(value).dtype != tape_dtype)
      scalars[header_word(graph.spec(value))].push_back(value);
  std::erase_if(scalars,
                [](const auto& each) { return each.second.size() <= most_separate_scalars; });

  std::vector<std::vector<ValueId>> bundles;
  for (const ValueId value : values)
    if (!scalars.contains(header_word(graph.spec(value)))) bundles.push_back({value});
  for (auto& [type, members] : scalars) bundles.push_back(std::move(members));
  return bundles;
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

  std::vector<ValueId> kept;
  for (const ValueId residual : residuals()) {
    if (can_remake[residual])
      is_remade_[residual] = true;
    else
      kept.push_back(residual);
  }
  saved_ = bundled(forward, kept);
  for (auto node = forward.nodes.rbegin(); node != forward.nodes.rend(); ++node)
    if (node->result_count == 1 && is_remade_[node->result])
      for (const ValueId operand : node->operands) is_remade_[operand] = true;

  saving_.outputs.resize(has_tangent().size());
  for (const std::vector<ValueId>& bundle : saved_)
    saving_.outputs.insert(saving_.outputs.end(), bundle.begin(), bundle.end());
  remove_dead_nodes(saving_);
}

std::span<const ValueId> Residuals::residuals() const {
  return std::span(parts_.forward->outputs).subspan(has_tangent().size());
}

Arrays Residuals::run_forward(std::span<const Array> inputs) const {
  Arrays all(inputs);
  all.append(parts_.captures);
  const Arrays values = bind_graph(saving_, all);
  auto results = Arrays(std::span(values).first(has_tangent().size()));
  const Array* next = values.begin() + results.size();
  for (const std::vector<ValueId>& bundle : saved_) {
    std::vector<Array> members(next, next + bundle.size());
    next += bundle.size();
    if (members.size() > 1)
      for (Array& member : members) member = cast(member, spec_of(member).dtype);
    results.push_back(members.size() > 1 ? stack(members) : members[0]);
  }
  return results;
}

std::vector<Spec> Residuals::saved_specs() const {
  std::vector<Spec> specs;
  for (const std::vector<ValueId>& bundle : saved_) {
    const Spec& first = saving_.spec(bundle[0]);
    specs.push_back(bundle.size() > 1 ? Spec{first.dtype, bundle.size()} : first);
  }
  return specs;
}

Arrays Residuals::run_linear(std::span<const Array> inputs, std::span<const Array> saved,
                             std::span<const Array> tangents) const {
  const Graph& forward = *parts_.forward;
  PerValue<Array> values(forward);
  for (std::size_t i = 0; i < inputs.size(); ++i) values[forward.inputs[i]] = inputs[i];
  for (std::size_t i = 0; i < parts_.captures.size(); ++i)
    values[forward.inputs[inputs.size() + i]] = parts_.captures[i];
  for (std::size_t i = 0; i < saved_.size(); ++i) {
    const std::vector<Array> members =
        saved_[i].size() > 1 ? unstack(saved[i]) : std::vector{saved[i]};
    const Spec& spec = forward.spec(saved_[i][0]);
    for (std::size_t k = 0; k < members.size(); ++k)
      values[saved_[i][k]] =
          members.size() > 1 ? cast(members[k], spec.dtype, spec.weak) : members[k];
  }
  for (const Node& node : forward.nodes)
    if (node.result_count == 1 && is_remade_[node.result])
      values[node.result] = bind_node(forward, node, arrays_at(values, node.operands))[0];

  Arrays operands;
  append_present(operands, tangents);
  operands.append(arrays_at(values, residuals()));
  return scattered(bind_graph(*parts_.linear, operands), has_tangent());
}

}  // namespace cotan::detail
