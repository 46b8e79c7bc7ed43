// The first step of fusion: which values get loops of their own. These are the roots. Every other
// value is computed, an element at a time, where it is read.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail {

/// Needs a simplified graph. Its inputs and outputs are roots, and an expression of values that are
/// not is small. Whatever must be in memory is a root, or for a product's operand, a view of one.
PerValue<bool> choose_roots(const Graph& graph);

/// The operands whose memory a node may take for its results, if nothing else needs them.
std::span<const ValueId> updated_operands(const Graph& graph, const Node& node);

/// The value whose bytes an output is: a reshape at the very end need not run.
ValueId bytes_of(const Graph& graph, ValueId output);

}  // namespace cotan::detail
