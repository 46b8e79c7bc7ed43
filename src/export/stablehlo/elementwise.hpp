// Any elementwise primitive as StableHLO. Its own scalar code is written out on whole tensors, with
// masks for its branches and loops, so a new op needs nothing here.
#pragma once

#include "export/stablehlo/writer.hpp"

namespace cotan::detail::hlo {

/// Each of its checks is joined into `ok`, a bool scalar.
Tensor write_elementwise(Writer& out, const Graph& graph, const Node& node, const Tensors& operands,
                         Tensor& ok);

}  // namespace cotan::detail::hlo
