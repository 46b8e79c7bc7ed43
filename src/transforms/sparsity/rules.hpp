// How each primitive without regions passes dependence on. Most rules come from how the primitive
// is lowered, so a new elementwise op, view or reduction needs none.
#pragma once

#include "transforms/sparsity/elements.hpp"

namespace cotan::detail::sparsity {

/// Whether the rule is tighter if it knows the value of this operand, as for an index.
bool wants_constant(const Graph& graph, const Node& node, std::size_t operand);

/// The elements of each result. With no better rule, all depend on all of the operands' elements.
/// It may move from `operands`.
Elements apply_rule(Sets& sets, const Graph& graph, const Node& node, std::span<Fact> operands);

}  // namespace cotan::detail::sparsity
