#include "ops/ops.hpp"
#include "transforms/batch.hpp"
#include "transforms/differentiate.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// Which rule a primitive that runs a function is to use.
using Mode = JointRule Primitive::*;
constexpr Mode forward_mode = &Primitive::joint_jvp, linearizing = &Primitive::linearize;

// One op, with its tangents. `apply` computes its results alone.
Dual differentiate(const Application& op, std::span<const Array> tangents, Mode mode,
                   FunctionRef<Arrays()> apply) {
  const DefaultDevice device(op.operands);
  const Primitive& primitive = op.primitive;
  const bool is_active = std::ranges::any_of(tangents, &Array::has_value);
  if (is_active && primitive.*mode) return (primitive.*mode)(op, tangents, region_transforms);

  Dual out{apply(), {}};
  out.tangents.resize(out.primals.size());
  if (is_active && primitive.jvp && has_tangents(spec_of(out.primals[0]).dtype)) {
    const Array tangent = primitive.jvp({op, tangents, out.primals[0]});
    if (tangent.has_value()) out.tangents[0] = broadcast_to(tangent, shape_of(out.primals[0]));
  }
  return out;
}

Dual differentiate(const Graph& graph, std::span<const Array> primals,
                   std::span<const Array> tangents, Mode mode) {
  const DefaultDevice device(primals);
  PerValue<Array> primal_of(graph), tangent_of(graph);
  for (std::size_t i = 0; i < primals.size(); ++i) primal_of[graph.inputs[i]] = primals[i];
  for (std::size_t i = 0; i < tangents.size(); ++i) tangent_of[graph.inputs[i]] = tangents[i];

  const LastUses last_uses(graph);
  for (const Node& node : graph.nodes) {
    const BlameScope blame(is_known(node.location) ? node.location : current_site());
    const Arrays operands = arrays_at(primal_of, node.operands);
    Dual out = differentiate({*node.primitive, operands, graph.params_of(node)},
                             arrays_at(tangent_of, node.operands), mode,
                             [&] { return bind_node(graph, node, operands); });
    last_uses.drop(node, primal_of);
    last_uses.drop(node, tangent_of);
    for (std::size_t i = 0; i < node.result_count; ++i) {
      primal_of[node.result_at(i)] = std::move(out.primals[i]);
      tangent_of[node.result_at(i)] = std::move(out.tangents[i]);
    }
  }
  return {arrays_at(primal_of, graph.outputs), arrays_at(tangent_of, graph.outputs)};
}

// Differentiates each op as it is applied. Its arrays stand for a value and its tangent.
class RunningTrace final : public Trace {
 public:
  explicit RunningTrace(JointRule Primitive::* rule) : Trace(Mode::running), rule_(rule) {}

  Arrays wrap(std::span<const Array> primals, std::span<const Array> tangents) {
    Arrays wrapped(primals);
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      if (!tangents[i].has_value()) continue;
      wrapped[i] = add_input(primals[i]);
      tangents_.push_back(tangents[i]);
    }
    return wrapped;
  }

  Dual unwrap(std::span<const Array> arrays) {
    Dual dual;
    for (const Array& array : arrays) {
      const std::optional<ValueId> value = own_value(array);
      dual.primals.push_back(value ? known(*value) : array);
      dual.tangents.push_back(value ? tangents_[static_cast<std::size_t>(*value)] : Array());
    }
    return dual;
  }

  void record(const Application& op, Arrays& results) override {
    const Dual in = unwrap(op.operands);
    const Dual out = differentiate({op.primitive, in.primals, op.params}, in.tangents, rule_,
                                   [&] { return bind_all(op.primitive, in.primals, op.params); });
    results = wrap(out.primals, out.tangents);
  }

 private:
  JointRule Primitive::* rule_;
  std::vector<Array> tangents_;  // by value
};

Dual run(TracedFunction f, std::span<const Array> primals, std::span<const Array> tangents,
         Mode mode) {
  const DefaultDevice device(primals);
  RunningTrace trace(mode);
  return trace.unwrap(f(trace.wrap(primals, tangents)));
}

Dual differentiate(const ClosedGraph& function, std::span<const Array> primals,
                   std::span<const Array> tangents, Mode mode) {
  Arrays inputs(primals);
  inputs.append(function.captures);
  return differentiate(function.graph, inputs, tangents, mode);
}

}  // namespace

const RegionTransforms region_transforms{bind_jvp, linearize_region, bind_transpose, bind_batched};

Dual bind_jvp(const Graph& graph, std::span<const Array> primals, std::span<const Array> tangents) {
  return differentiate(graph, primals, tangents, forward_mode);
}

Linearized linearize_region(const Graph& graph, const Flags& has_tangent) {
  Trace forward(Trace::Mode::staging);
  const Arrays primals = forward.add_inputs_of(graph);
  Trace linear(Trace::Mode::linear);
  Arrays tangents;
  for (std::size_t i = 0; i < primals.size(); ++i)
    tangents.push_back(has_tangent[i] ? linear.add_input(spec_of(primals[i])) : Array());

  Dual outputs = differentiate(graph, primals, tangents, linearizing);
  Arrays non_zero;
  Flags is_non_zero = append_present(non_zero, outputs.tangents);
  ClosedGraph linear_part = linear.finish(non_zero);
  outputs.primals.append(linear_part.captures);
  ClosedGraph forward_part = forward.finish(outputs.primals);
  return {std::make_shared<const Graph>(std::move(forward_part.graph)),
          std::make_shared<const Graph>(std::move(linear_part.graph)), std::move(is_non_zero),
          std::move(forward_part.captures)};
}

Dual push_forward(TracedFunction f, std::span<const Array> primals,
                  std::span<const Array> tangents) {
  if (!is_staging()) return run(f, primals, tangents, forward_mode);
  return differentiate(trace_function(primals, f), primals, tangents, forward_mode);
}

Linearization::Linearization(TracedFunction f, std::span<const Array> primals) {
  const std::optional<ClosedGraph> function =
      is_staging() ? std::optional(trace_function(primals, f)) : std::nullopt;
  Trace linear(Trace::Mode::linear);
  Arrays tangents, non_zero;
  for (const Array& primal : primals) tangents.push_back(linear.add_input(spec_of(primal)));
  Dual out = function ? differentiate(*function, primals, tangents, linearizing)
                      : run(f, primals, tangents, linearizing);
  results = std::move(out.primals);
  has_tangent_ = append_present(non_zero, out.tangents);
  linear_ = linear.finish(non_zero);
  for (const Array& primal : primals) devices_.push_back(primal.device());
}

Arrays Linearization::pull_back(std::span<const Array> cotangents) const {
  const Graph& graph = linear_.graph;
  const std::size_t count = graph.inputs.size() - linear_.captures.size();
  Arrays inputs(count), arriving;
  inputs.append(linear_.captures);
  for (std::size_t i = 0; i < cotangents.size(); ++i)
    if (has_tangent_[i]) arriving.push_back(cotangents[i]);
  Arrays pulled = bind_transpose(graph, inputs, arriving);
  pulled.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    const DefaultDevice device(devices_[i]);
    pulled[i] = or_zeros(pulled[i], graph.spec(graph.inputs[i]));
  }
  return pulled;
}

}  // namespace cotan::detail
