#include "compile/roots.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// Reading recurses along a chain of inlined values.
constexpr int longest_chain = 48;
// A statement is never divided between kernels, so its cost must leave room in one.
constexpr int most_inlined_cost = 400;
// A value is computed again for each use, instead of being stored, if that takes no more than this
// and reads only one array of its own size. One that reads none may take twice as much.
constexpr int most_repeated_cost = 2;

bool can_inline(const Node& node) {
  return node.primitive->lowering.element || node.primitive->lowering.view;
}
double size_of(const Graph& graph, ValueId value) {
  double size = 1;
  for (const Dim extent : graph.spec(value).shape) size *= static_cast<double>(estimate(extent));
  return size;
}

PerValue<bool> find_cheap_values(const Graph& graph) {
  struct Effort {
    int cost = 0, arrays_read = 1;
  };
  PerValue<Effort> efforts(graph);
  PerValue<bool> is_cheap(graph);
  for (const Node& node : graph.nodes) {
    if (!can_inline(node)) continue;
    Effort effort{node.primitive->lowering.cost, 0};
    for (const ValueId& operand : node.operands) {
      if (std::ranges::find(node.operands, operand) != &operand) continue;  // as in x * x
      if (node.primitive->is_elementwise && size_of(graph, operand) < size_of(graph, node.result))
        continue;
      effort.cost += efforts[operand].cost;
      effort.arrays_read += efforts[operand].arrays_read;
    }
    is_cheap[node.result] =
        effort.arrays_read <= 1 && effort.cost <= (2 - effort.arrays_read) * most_repeated_cost;
    if (is_cheap[node.result]) efforts[node.result] = effort;
  }
  return is_cheap;
}

// An update can happen in place only once nothing reads the old value. A few elements taken from
// it beforehand are therefore stored at once, rather than read when they are needed.
void store_reads_before_updates(const Graph& graph, PerValue<bool>& is_root) {
  PerValue<bool> is_updated_later(graph);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const ValueId operand : updated_operands(graph, *node)) is_updated_later[operand] = true;
    if (!can_inline(*node)) continue;
    for (const ValueId operand : node->operands)
      if (is_updated_later[operand] && size_of(graph, node->result) < size_of(graph, operand))
        is_root[node->result] = true;
  }
}

void cut_large_expressions(const Graph& graph, PerValue<bool>& is_root) {
  struct Expression {
    int length = 0, cost = 0;
  };
  PerValue<Expression> inlined(graph);
  for (const Node& node : graph.nodes) {
    if (is_root[node.result]) continue;
    Expression whole{0, node.primitive->lowering.cost};
    for (const ValueId operand : node.operands) {
      whole.length = std::max(whole.length, inlined[operand].length + 1);
      whole.cost += inlined[operand].cost;
    }
    if (whole.length < longest_chain && whole.cost < most_inlined_cost)
      inlined[node.result] = whole;
    else
      is_root[node.result] = true;
  }
}

// How often each element of a value would be computed, were the value inlined.
struct Demand {
  int evaluations = 0;  // 0, 1, or 2 for many
  // The one value for whose elements it is computed, each at the same position, if there is one.
  // However many paths lead there, the builder shares what they compute.
  std::optional<ValueId> sole_user;

  void add(int count, std::optional<ValueId> user) {
    if (user && user == sole_user) return;
    sole_user = evaluations == 0 ? user : std::nullopt;
    evaluations = std::min(2, evaluations + count);
  }
};

}  // namespace

PerValue<bool> choose_roots(const Graph& graph) {
  const PerValue<bool> is_cheap = find_cheap_values(graph);
  PerValue<bool> is_root(graph), needs_address(graph);
  PerValue<Demand> demands(graph);
  for (const ValueId input : graph.inputs) is_root[input] = true;
  for (const ValueId output : graph.outputs) is_root[bytes_of(graph, output)] = true;
  store_reads_before_updates(graph, is_root);

  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const LoweringRule& rule = node->primitive->lowering;
    if (rule.is_opaque()) {
      for (std::size_t i = 0; i < node->result_count; ++i) is_root[node->result_at(i)] = true;
      for (const ValueId operand : node->operands) is_root[operand] = true;
      continue;
    }
    const ValueId result = node->result;
    const Shape& shape = graph.spec(result).shape;
    // A view that is read often passes that on: it is what lies behind it that is worth storing.
    is_root[result] |= !can_inline(*node) || shape.empty() ||
                       (needs_address[result] && !rule.view) ||
                       (demands[result].evaluations > 1 && !is_cheap[result] && !rule.view);
    const Demand own = is_root[result] ? Demand{1} : demands[result];

    for (std::size_t i = 0; i < node->operands.size(); ++i) {
      const ValueId operand = node->operands[i];
      const bool is_spread = can_inline(*node) && size_of(graph, operand) < size_of(graph, result);
      const bool is_in_step = node->primitive->is_elementwise && graph.spec(operand).shape == shape;
      demands[operand].add(
          is_spread ? 2 : own.evaluations,
          is_in_step ? std::optional(own.sole_user.value_or(result)) : std::nullopt);
      needs_address[operand] |= rule.is_product || (needs_address[result] && !is_root[result]);
      // A gathered product reads all but its other factor by flat position.
      is_root[bytes_of(graph, operand)] |= rule.is_product && node->operands.size() > 2 && i != 1;
      is_root[operand] |=
          (rule.updates_first_operand && i == 0) ||
          (rule.needs_dense_operand && rule.needs_dense_operand(graph.spec(operand).shape, shape));
    }
  }
  cut_large_expressions(graph, is_root);
  return is_root;
}

}  // namespace cotan::detail
