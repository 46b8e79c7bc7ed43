#include "transforms/early_effects.hpp"

#include "graph/primitive.hpp"

#include <algorithm>

namespace cotan::detail {

std::optional<Graph> with_early_effects_first(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes,
                           [](const Node& node) { return node.primitive->starts_early; }))
    return {};

  // For each node, under its first result: the position of the first early effect to wait for it.
  PerValue<std::size_t> deadlines(graph, graph.nodes.size());
  std::size_t next_early = graph.nodes.size();
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    if (node.primitive->starts_early) next_early = i;
    std::size_t& own = deadlines[node.result];
    if (has_effects(*node.primitive, graph.params_of(node))) own = std::min(own, next_early);
    for (const ValueId operand : node.operands)
      if (const Node* producer = graph.producer(operand))
        deadlines[producer->result] = std::min(deadlines[producer->result], own);
  }
  Graph sorted = graph;
  std::ranges::stable_sort(sorted.nodes, {},
                           [&](const Node& node) { return deadlines[node.result]; });
  remove_dead_nodes(sorted);  // which numbers the producers anew
  return sorted;
}

}  // namespace cotan::detail
