#include "ops/ops.hpp"
#include "transforms/differentiate.hpp"

#include <algorithm>

namespace cotan::detail {

Dual bind_jvp(const Graph& graph, std::span<const Array> primals, std::span<const Array> tangents,
              std::span<const Array> known) {
  PerValue<Array> primal_of(graph), tangent_of(graph);
  for (std::size_t i = 0; i < primals.size(); ++i) primal_of[graph.inputs[i]] = primals[i];
  for (std::size_t i = 0; i < tangents.size(); ++i) tangent_of[graph.inputs[i]] = tangents[i];

  for (const Node& node : graph.nodes) {
    const BlameScope blame(node.location);
    const Primitive& primitive = *node.primitive;
    const Dual in{arrays_at(primal_of, node.operands), arrays_at(tangent_of, node.operands)};
    const Application op{primitive, in.primals, graph.params_of(node)};
    const bool is_active = std::ranges::any_of(in.tangents, &Array::has_value);

    Dual out;
    if (is_active && primitive.region_jvp)
      out = primitive.region_jvp(op, in.tangents, region_transforms);
    else if (known.empty())
      out.primals = bind_node(graph, node, in.primals);
    else
      out.primals = Arrays(known.subspan(static_cast<std::size_t>(node.result), node.result_count));

    if (is_active && primitive.jvp && is_floating(graph.spec(node.result).dtype)) {
      const Array tangent = primitive.jvp({op, in.tangents, out.primals[0]});
      if (tangent.has_value())
        out.tangents = {broadcast_to(tangent, graph.spec(node.result).shape)};
    }
    for (std::size_t i = 0; i < out.primals.size(); ++i)
      primal_of[node.result_at(i)] = std::move(out.primals[i]);
    for (std::size_t i = 0; i < out.tangents.size(); ++i)
      tangent_of[node.result_at(i)] = std::move(out.tangents[i]);
  }
  return {arrays_at(primal_of, graph.outputs), arrays_at(tangent_of, graph.outputs)};
}

Linearized linearize_region(const Graph& graph, const Flags& has_tangent) {
  Trace forward(Trace::Mode::staging);
  const Arrays primals = forward.add_inputs_of(graph);
  Trace linear(Trace::Mode::linear);
  Arrays tangents;
  for (std::size_t i = 0; i < primals.size(); ++i)
    tangents.push_back(has_tangent[i] ? linear.add_input(spec_of(primals[i])) : Array());

  Dual outputs = bind_jvp(graph, primals, tangents);
  Arrays non_zero;
  Flags is_non_zero = append_present(non_zero, outputs.tangents);
  ClosedGraph linear_part = linear.finish(non_zero);
  outputs.primals.append(linear_part.captures);
  return {forward.finish_region(outputs.primals),
          std::make_shared<const Graph>(std::move(linear_part.graph)), std::move(is_non_zero)};
}

}  // namespace cotan::detail
