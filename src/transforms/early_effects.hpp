// An effect that starts a transfer should run as soon as it can, so that other work overlaps it.
#pragma once

#include "graph/graph.hpp"

namespace cotan::detail {

/// The same graph with each effect that `starts_early` ahead of all that it does not need, or
/// nothing if it has none. Effects keep their order, and regions are left alone.
std::optional<Graph> with_early_effects_first(const Graph& graph);

}  // namespace cotan::detail
