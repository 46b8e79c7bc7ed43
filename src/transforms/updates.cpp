#include "transforms/updates.hpp"

#include "ops/loop.hpp"

#include <algorithm>
#include <set>

namespace cotan::detail {
namespace {

using NodeId = std::uint32_t;
using Values = SmallVector<ValueId, 2>;

// The arrays that a node would change in place. A branch only reads most of its operands.
Values overwritten_by(const Graph& graph, const Node& node) {
  const std::span<const ValueId> candidates = updated_operands(graph, node);
  Values values;
  const auto add = [&](ValueId value) {
    if (!graph.spec(value).shape.empty() && !values.contains(value)) values.push_back(value);
  };
  if (node.primitive->lowering.control != Control::branch) {
    std::ranges::for_each(candidates, add);
    return values;
  }
  for (const Region& region : graph.params_of(node).regions)
    for (const ValueId output : region->outputs)
      if (const std::optional<std::size_t> input = updated_input(*region, output))
        add(candidates[*input]);
  return values;
}

bool has_late_reads(const Graph& graph) {
  PerValue<bool> is_overwritten(graph);
  for (const Node& node : graph.nodes) {
    if (std::ranges::any_of(node.operands, [&](ValueId value) { return is_overwritten[value]; }))
      return true;
    for (const ValueId value : overwritten_by(graph, node)) is_overwritten[value] = true;
  }
  return false;
}

// Takes the nodes in program order, except that an update waits for the other readers of its array
// for as long as anything else can run.
class Sorter {
 public:
  explicit Sorter(const Graph& graph)
      : graph_(graph),
        followers_(graph.nodes.size()),
        waiting_(graph.nodes.size()),
        reads_left_(graph),
        held_for_(graph) {
    std::optional<NodeId> last_effect;
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
      const Node& node = graph.nodes[id];
      for (const ValueId operand : node.operands) {
        ++reads_left_[operand];
        if (const Node* producer = graph.producer(operand))
          follow(static_cast<NodeId>(producer - graph.nodes.data()), id);
      }
      if (has_effects(*node.primitive, graph.params_of(node)))
        if (const std::optional<NodeId> before = std::exchange(last_effect, id))
          follow(*before, id);
      if (waiting_[id] == 0) ready_.insert(id);
    }
  }

  std::vector<Node> run() {
    while (!ready_.empty() || !held_.empty()) {
      const bool is_forced = ready_.empty();
      std::set<NodeId>& source = is_forced ? held_ : ready_;
      const NodeId id = source.extract(source.begin()).value();
      if (is_forced || !hold(id)) take(id);
    }
    return std::move(sorted_);
  }

 private:
  void follow(NodeId earlier, NodeId later) {
    followers_[earlier].push_back(later);
    ++waiting_[later];
  }

  bool hold(NodeId id) {
    const Node& node = graph_.nodes[id];
    for (const ValueId value : overwritten_by(graph_, node))
      if (reads_left_[value] > std::ranges::count(node.operands, value)) {
        held_.insert(id);
        held_for_[value] = id;
        return true;
      }
    return false;
  }

  void take(NodeId id) {
    for (const ValueId operand : sorted_.emplace_back(graph_.nodes[id]).operands) {
      --reads_left_[operand];
      const std::optional<NodeId> update = std::exchange(held_for_[operand], {});
      if (update && held_.erase(*update) > 0) ready_.insert(*update);
    }
    for (const NodeId follower : followers_[id])
      if (--waiting_[follower] == 0) ready_.insert(follower);
  }

  const Graph& graph_;
  std::vector<SmallVector<NodeId, 2>> followers_;
  std::vector<std::uint32_t> waiting_;
  PerValue<int> reads_left_;
  PerValue<std::optional<NodeId>> held_for_;  // the update to try again after the next read
  std::set<NodeId> ready_, held_;
  std::vector<Node> sorted_;
};

}  // namespace

std::span<const ValueId> updated_operands(const Graph& graph, const Node& node) {
  const LoweringRule& rule = node.primitive->lowering;
  const std::span<const ValueId> operands = node.operands;
  if (rule.control == Control::loop)
    return operands.subspan(1, LoopForm::of(graph.params_of(node)).carries);
  return rule.control == Control::branch ? operands.subspan(1)
                                         : operands.first(rule.updates_first_operand ? 1 : 0);
}

ValueId bytes_of(const Graph& graph, ValueId output) {
  const Node* node = graph.producer(output);
  const bool only_reshapes =
      node != nullptr && node->primitive->keeps_bytes && node->primitive->lowering.view;
  return only_reshapes ? node->operands[0] : output;
}

std::optional<std::size_t> updated_input(const Graph& graph, ValueId value) {
  for (const Node* node = nullptr;
       (node = graph.producer(value = bytes_of(graph, value))) != nullptr;) {
    const std::span<const ValueId> candidates = updated_operands(graph, *node);
    const std::size_t result =
        static_cast<std::size_t>(value) - static_cast<std::size_t>(node->result);
    const Control control = node->primitive->lowering.control;
    std::size_t source = control == Control::loop ? result - 1 : result;
    if (control == Control::branch) {
      source = SIZE_MAX;
      for (const Region& region : graph.params_of(*node).regions)
        if (source == SIZE_MAX)
          source = updated_input(*region, region->outputs[result]).value_or(SIZE_MAX);
    }
    if (source >= candidates.size()) return {};
    value = candidates[source];
  }
  return std::ranges::find(graph.inputs, value) - graph.inputs.begin();
}

std::optional<Graph> with_reads_before_updates(const Graph& graph) {
  if (!has_late_reads(graph)) return {};
  Graph ordered = graph;
  ordered.nodes = Sorter(graph).run();
  remove_dead_nodes(ordered);  // which also tells each value where its node now is
  return ordered;
}

}  // namespace cotan::detail
