#include "transforms/simplify.hpp"

#include "ops/elementwise.hpp"

namespace cotan::detail {
namespace {

// Rewrites each op as it is recorded. What a rewrite makes comes back through here.
class SimplifyingTrace final : public Trace {
 public:
  SimplifyingTrace(bool is_for_cpu, const Expansion& for_device)
      : Trace(Mode::staging), is_for_cpu_(is_for_cpu), for_device_(for_device) {}

  void record(const Application& op, Arrays& results) override {
    if (std::optional<Arrays> simpler = rewritten(op))
      expect_same_dtypes(op, results = std::move(*simpler));
    else if (op.params.regions.empty())
      record_once(op, results);
    else
      record_once({op.primitive, op.operands, with_simple_regions(op.params)}, results);
  }

 private:
  [[nodiscard]] std::optional<Arrays> rewritten(const Application& op) const {
    const Primitive& primitive = op.primitive;
    if (for_device_ && !primitive.is_elementwise)
      if (Arrays results = for_device_(op); !results.empty()) return results;
    Array simpler =
        primitive.is_elementwise && !primitive.can_fail ? before_broadcasting(op) : Array();
    if (!simpler.has_value() && primitive.simplify) simpler = primitive.simplify(op);
    if (simpler.has_value()) return Arrays{std::move(simpler)};
    if (primitive.expand && !(is_for_cpu_ && primitive.lowering.is_product))
      return primitive.expand(op);
    return {};
  }

  // A region that took the result would read its bytes as the dtype that it was traced for.
  static void expect_same_dtypes(const Application& op, const Arrays& results) {
    OperandSpecs specs;
    for (const Array& operand : op.operands) specs.push_back(&spec_of(operand));
    const Specs expected = op.primitive.infer(specs, op.params);
    for (std::size_t i = 0; i < results.size(); ++i)
      if (spec_of(results[i]).dtype != expected[i].dtype)
        bug(fmt::format("rewriting {} changes a dtype", op.primitive.name));
  }

  [[nodiscard]] Params with_simple_regions(Params params) const {
    for (Region& region : params.regions) {
      Graph simpler = simplify(*region, is_for_cpu_, for_device_);
      contract_multiply_adds(simpler);
      region = std::make_shared<const Graph>(std::move(simpler));
    }
    return params;
  }

  static Array before_broadcasting(const Application& op) {
    Arrays narrow(op.operands);
    OperandSpecs specs;
    bool changed = false;
    for (std::size_t i = 0; i < narrow.size(); ++i) {
      specs.push_back(&spec_of(op[i]));
      if (shape_of(op[i]).empty()) continue;
      const Origin origin = origin_of(op[i]);
      if (origin.primitive == &broadcast_p) narrow[i] = origin.operands[0];
      changed |= origin.primitive == &broadcast_p;
    }
    if (!changed) return {};
    // Only a scalar can be weak, and broadcasting a weak one would give it the default dtype.
    const Array result = bind_one(op.primitive, narrow, op.params);
    return broadcast_to(cast(result, spec_of(result).dtype),
                        broadcast_operands(op.primitive.name, specs));
  }

  void record_once(const Application& op, Arrays& results) {
    if (has_effects(op.primitive, op.params)) return Trace::record(op, results);
    SmallVector<ValueId, 4> operands;
    Words key;
    if (!op.params.empty()) append_key(key, op.params);
    std::uint64_t hash = mix(HashWords()(key), reinterpret_cast<std::uintptr_t>(&op.primitive));
    for (const Array& operand : op.operands) {
      operands.push_back(value_of(operand));
      hash = mix(hash, static_cast<std::uint64_t>(operands.back()));
    }
    const auto is_same = [&](std::uint32_t i) {
      const Node& other = graph().nodes[i];
      Words other_key;
      if (other.params != 0) append_key(other_key, graph().params_of(other));
      return other.primitive == &op.primitive && other.operands == operands && other_key == key;
    };
    std::uint32_t& position = recorded_.find(hash, is_same);
    if (position == IndexSet::none) {
      position = static_cast<std::uint32_t>(graph().nodes.size());
      return Trace::record(op, results);
    }
    const Node& node = graph().nodes[position];
    for (std::size_t i = 0; i < node.result_count; ++i)
      results.push_back(array_for(node.result_at(i)));
  }

  bool is_for_cpu_;
  const Expansion& for_device_;
  IndexSet recorded_;  // positions among the nodes
};

}  // namespace

Graph simplify(const Graph& graph, bool is_for_cpu, const Expansion& for_device) {
  SimplifyingTrace trace(is_for_cpu, for_device);
  const Arrays inputs = trace.add_inputs_of(graph);
  return trace.finish(bind_graph(graph, inputs)).graph;
}

void contract_multiply_adds(Graph& graph) {
  PerValue<int> uses(graph);
  for (const ValueId output : graph.outputs) ++uses[output];
  for (const Node& node : graph.nodes)
    for (const ValueId operand : node.operands) ++uses[operand];

  const auto first_params = static_cast<std::uint32_t>(graph.params.size());
  graph.params.insert(graph.params.end(), {Params{{1, 1}}, Params{{1, -1}}, Params{{-1, 1}}});
  for (Node& node : graph.nodes) {
    if (node.primitive != &add_p && node.primitive != &subtract_p) continue;
    const Spec& spec = graph.spec(node.result);
    if (!is_floating(spec.dtype)) continue;
    for (const std::uint32_t side : {1U, 0U}) {
      const ValueId term = node.operands[side];
      const Node* product = graph.producer(term);
      if (product == nullptr || product->primitive != &multiply_p || uses[term] > 1 ||
          graph.spec(term) != spec)
        continue;
      node.params = first_params + (node.primitive == &add_p ? 0 : 1 + side);
      node.operands = {product->operands[0], product->operands[1], node.operands[1 - side]};
      node.primitive = &multiply_add_p;
      break;
    }
  }
  remove_dead_nodes(graph);
}

}  // namespace cotan::detail
