// Making a loop. Its rules are in loop_rules.cpp.
#include "ops/loop.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// Views and counting cost nothing where they are read, unless a view leaves less to keep.
bool is_worth_hoisting(const Graph& graph, const Node& node) {
  if (node.operands.empty()) return false;
  const auto size = [&](ValueId value) { return estimate(graph.spec(value).shape.count()); };
  return !node.primitive->lowering.view || size(node.result) < size(node.operands[0]);
}

// Does once, outside the loop, the work that depends on captures alone and cannot fail. Besides the
// time, that saves a gradient from keeping the same value for each step.
ClosedGraph hoist_invariants(ClosedGraph body, std::span<const Spec> varying) {
  const DefaultDevice device(body.captures);
  const Graph& graph = body.graph;
  PerValue<bool> is_invariant(graph), is_hoisted(graph);
  PerValue<Array> values(graph);
  for (std::size_t i = 0; i < body.captures.size(); ++i) {
    is_invariant[graph.inputs[varying.size() + i]] = true;
    values[graph.inputs[varying.size() + i]] = body.captures[i];
  }
  std::vector<ValueId> hoisted;
  for (const Node& node : graph.nodes) {
    const Primitive& primitive = *node.primitive;
    const Params& params = graph.params_of(node);
    if (primitive.can_fail || primitive.lowering.is_opaque() || !params.regions.empty() ||
        params.payload)
      continue;
    if (!std::ranges::all_of(node.operands, [&](ValueId operand) { return is_invariant[operand]; }))
      continue;
    for (std::size_t i = 0; i < node.result_count; ++i) is_invariant[node.result_at(i)] = true;
    if (is_worth_hoisting(graph, node)) is_hoisted[hoisted.emplace_back(node.result)] = true;
  }
  if (hoisted.empty()) return body;

  const auto apply = [&](const Node& node) {
    Arrays results = bind_node(graph, node, arrays_at(values, node.operands));
    for (std::size_t i = 0; i < results.size(); ++i)
      values[node.result_at(i)] = std::move(results[i]);
  };
  const PerValue<bool> is_needed = needed_values(graph, hoisted);
  for (const Node& node : graph.nodes)
    if (node.result_count > 0 && is_invariant[node.result] && is_needed[node.result]) apply(node);

  return trace_function(varying, [&](std::span<const Array> inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
    for (const Node& node : graph.nodes)
      if (node.result_count == 0 || !is_hoisted[node.result]) apply(node);
    return arrays_at(values, graph.outputs);
  });
}

}  // namespace

LoopForm LoopForm::of(const Params& params) {
  return {params.dims.empty() ? std::nullopt : std::optional(params.dims[0]), params.ints[0] != 0,
          params.ints[1] != 0, static_cast<std::size_t>(params.ints[2]),
          static_cast<std::size_t>(params.ints[3])};
}

LoopResults bind_loop(Loop loop, LoopBody body) {
  if (loop.form.is_conditional && loop.form.length) bug("a conditional loop has a fixed length");
  const std::size_t carries = loop.carries.size(), sequences = loop.sequences.size();
  std::vector<Spec> varying = specs_of(loop.carries);
  varying.insert(varying.begin(), index_spec);
  for (std::size_t i = 0; i < sequences; ++i) {
    const Spec& whole = spec_of(loop.sequences[i]);
    varying.push_back(loop.slices.empty()
                          ? Spec{whole.dtype, reduced_shape(whole.shape, {0}, false)}
                          : loop.slices[i]);
  }
  ClosedGraph closed = hoist_invariants(trace_function(varying,
                                                       [&](std::span<const Array> in) {
                                                         return body(in[0], in.subspan(1, carries),
                                                                     in.subspan(1 + carries));
                                                       }),
                                        varying);

  Arrays operands{loop.form.length ? Array(*loop.form.length) : cast(loop.count, i64, true)};
  operands.append(loop.carries);
  operands.append(loop.sequences);
  operands.append(closed.captures);
  const Params params{{loop.form.is_reverse ? 1 : 0, loop.form.is_conditional ? 1 : 0,
                       static_cast<std::int64_t>(carries), static_cast<std::int64_t>(sequences)},
                      loop.form.length ? Shape{*loop.form.length} : Shape{},
                      {std::make_shared<const Graph>(std::move(closed.graph))}};
  const Arrays results = bind_all(loop_p, operands, params);
  return {results[0], Arrays(std::span(results).subspan(1, carries)),
          Arrays(std::span(results).subspan(1 + carries))};
}

Batch map_over_lanes(const Batching& op) {
  Loop loop{.form = {.length = op.size}};
  for (std::size_t i = 0; i < op.operands.size(); ++i)
    if (op.is_batched[i]) {
      loop.sequences.push_back(op[i]);
      loop.slices.push_back(*op.specs[i]);
    }
  Arrays results =
      bind_loop(loop, [&](const Array&, std::span<const Array>, std::span<const Array> lane) {
        Arrays operands = scattered(lane, op.is_batched);
        for (std::size_t i = 0; i < operands.size(); ++i)
          if (!op.is_batched[i]) operands[i] = cast(op[i], op.specs[i]->dtype, op.specs[i]->weak);
        return bind_all(op.primitive, operands, op.params);
      }).stacked;
  const Flags is_batched(results.size(), true);
  return {std::move(results), is_batched};
}

}  // namespace cotan::detail
