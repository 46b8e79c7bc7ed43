// The passes that ready a Graph for lowering. Inputs and outputs keep their order and types.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail {

/// Expands the ops whose form depends on the device, and gives no results for any other.
using Expansion = std::function<Arrays(const Application&)>;

/// Inlines calls and compositions, applies each primitive's `simplify` rule, folds scalars, moves
/// broadcasts after elementwise ops, and shares equal nodes. Leaves only primitives that can be
/// lowered, and no dead nodes. NaN, infinities and signed zeros are kept.
/// Only the CPU lowers a gathered product, so for any other use that is expanded too.
Graph simplify(const Graph& graph, bool is_for_cpu = false, const Expansion& for_device = {});

/// Joins each float product that has one use with the sum that uses it. This is decided here, once,
/// so that a value which is computed in two loops gets the same bits in both.
void contract_multiply_adds(Graph& graph);

}  // namespace cotan::detail
