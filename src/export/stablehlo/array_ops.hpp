// The primitives that have one result and are not elementwise, as StableHLO.
#pragma once

#include "export/stablehlo/writer.hpp"
#include "graph/primitive.hpp"

namespace cotan::detail::hlo {

/// Nothing for one that has no counterpart. The result is not empty.
std::optional<Tensor> write_array_op(Writer& out, const Primitive& primitive, const Params& params,
                                     const Tensors& operands, const Spec& result);

}  // namespace cotan::detail::hlo
