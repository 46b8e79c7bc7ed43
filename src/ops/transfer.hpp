// Moving an array to another device, as an op that transforms can see.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// Outside a compiled program it copies. Inside one it can only be a move to where that runs.
extern const Primitive transfer_p;

/// The op on a stored array.
Array transfer(const Array& x, const Params& params);

/// An error if the graph, or a region in it, moves an array off this device.
void require_no_transfers(const Graph& graph, Gpu* gpu);

}  // namespace cotan::detail
