// An update can happen in place only once nothing needs the old value. A program need not be
// written in that order: `x.at(i).set(x(j)).at(j).set(x(i))` may read `x(i)` after the first `set`.
#pragma once

#include "graph/graph.hpp"

namespace cotan::detail {

/// The operands whose memory a node may take for its results, if nothing else needs them.
std::span<const ValueId> updated_operands(const Graph& graph, const Node& node);

/// The input that `value` is, after any number of updates that could each happen in place.
std::optional<std::size_t> updated_input(const Graph& graph, ValueId value);

/// The value whose bytes an output is: a reshape at the very end need not run.
ValueId bytes_of(const Graph& graph, ValueId output);

/// The same graph with each update after the reads of its array that do not depend on it, or
/// nothing if no update has a read after it. Effects keep their order, and regions are left alone.
std::optional<Graph> with_reads_before_updates(const Graph& graph);

}  // namespace cotan::detail
