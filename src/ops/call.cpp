// A call of a shared body, such as a jitted function inside another transform.
#include "ops/ops.hpp"

namespace cotan::detail {
namespace {

const Graph& body_of(const Params& params) { return *params.regions[0]; }

Dual call_jvp(const Application& op, std::span<const Array> tangents,
              const RegionTransforms& transforms) {
  const Graph& body = body_of(op.params);
  Arrays linear_operands;
  const Linearized parts = transforms.linearize(body, append_present(linear_operands, tangents));

  Dual dual{call(parts.forward, op.operands), {}};
  linear_operands.append(std::span<const Array>(dual.primals).subspan(body.outputs.size()));
  dual.primals.resize(body.outputs.size());
  const Arrays computed = call(parts.linear, linear_operands);
  std::size_t next = 0;
  for (const bool has_tangent : parts.has_tangent)
    dual.tangents.push_back(has_tangent ? computed[next++] : Array());
  return dual;
}

void transpose_call(Transposition& op, const RegionTransforms& transforms) {
  Arrays operands;
  Flags is_linear = append_present(operands, op.operands);
  is_linear.flip();
  const Flags has_cotangent = append_present(operands, op.cotangents);
  const Arrays cotangents =
      call(transforms.transpose(body_of(op.params), is_linear, has_cotangent), operands);
  std::size_t next = 0;
  for (std::size_t i = 0; i < is_linear.size(); ++i)
    if (is_linear[i]) op.add(i, cotangents[next++]);
}

const Primitive call_p{
    .name = "call",
    .infer =
        [](const OperandSpecs&, const Params& params) {
          Specs results;
          for (const ValueId output : body_of(params).outputs)
            results.push_back(body_of(params).spec(output));
          return results;
        },
    .region_jvp = call_jvp,
    .transpose = transpose_call,
    .expand = [](const Application& op) { return bind_graph(body_of(op.params), op.operands); },
};

}  // namespace

Arrays call(const Region& body, std::span<const Array> operands) {
  return bind_all(call_p, operands, {.regions = {body}});
}

}  // namespace cotan::detail
