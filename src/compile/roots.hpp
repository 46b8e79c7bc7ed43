// The first step of fusion: which values get loops of their own. These are the roots. Every other
// value is computed, an element at a time, where it is read.
#pragma once

#include "graph/primitive.hpp"
#include "transforms/updates.hpp"

namespace cotan::detail {

/// Needs a simplified graph. Its inputs and outputs are roots, and an expression of values that are
/// not is small. Whatever must be in memory is a root, or for a product's operand, a view of one.
PerValue<bool> choose_roots(const Graph& graph);

}  // namespace cotan::detail
