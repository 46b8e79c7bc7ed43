#include "transforms/batch.hpp"

#include "ops/loop.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

Array batch_elementwise(const Batching& op) {
  std::size_t rank = 0;
  for (const Spec* spec : op.specs) rank = std::max(rank, spec->shape.size());
  Arrays aligned(op.operands);
  for (std::size_t i = 0; i < aligned.size(); ++i)
    if (op.is_batched[i]) aligned[i] = with_lane_rank(aligned[i], rank);
  return bind_one(op.primitive, aligned, op.params);
}

Batch apply_rule(const Batching& op) {
  const Primitive& primitive = op.primitive;
  if (primitive.joint_batch) return primitive.joint_batch(op, region_transforms);
  if (!primitive.batch && !primitive.is_elementwise) return map_over_lanes(op);

  // A weak scalar beside a batch must keep its 64 bits, and not take the default dtype.
  Arrays typed;
  for (const Array& operand : op.operands) typed.push_back(cast(operand, spec_of(operand).dtype));
  const Batching strong{{primitive, typed, op.params}, op.is_batched, op.specs, op.size};
  return {{primitive.batch ? primitive.batch(strong) : batch_elementwise(strong)}, {true}};
}

}  // namespace

Batch bind_batched(const Graph& graph, const Batch& inputs, Dim size) {
  const DefaultDevice device(inputs.values);
  PerValue<Array> values(graph);
  PerValue<bool> is_batched(graph);
  for (std::size_t i = 0; i < inputs.values.size(); ++i) values[graph.inputs[i]] = inputs.values[i];
  for (std::size_t i = 0; i < inputs.is_batched.size(); ++i)
    is_batched[graph.inputs[i]] = inputs.is_batched[i];
  const auto batch_at = [&](std::span<const ValueId> ids) {
    Batch batch{arrays_at(values, ids), {}};
    for (const ValueId id : ids) batch.is_batched.push_back(is_batched[id]);
    return batch;
  };

  for (const Node& node : graph.nodes) {
    const BlameScope blame(is_known(node.location) ? node.location : current_site());
    const Batch in = batch_at(node.operands);
    OperandSpecs specs;
    for (const ValueId operand : node.operands) specs.push_back(&graph.spec(operand));
    Batch out = std::ranges::count(in.is_batched, true) == 0
                    ? Batch{bind_node(graph, node, in.values), Flags(node.result_count, false)}
                    : apply_rule({{*node.primitive, in.values, graph.params_of(node)},
                                  in.is_batched,
                                  specs,
                                  size});
    for (std::size_t i = 0; i < node.result_count; ++i) {
      values[node.result_at(i)] = std::move(out.values[i]);
      is_batched[node.result_at(i)] = out.is_batched[i];
    }
  }
  return batch_at(graph.outputs);
}

}  // namespace cotan::detail
