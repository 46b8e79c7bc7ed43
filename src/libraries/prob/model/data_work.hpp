#pragma once

#include <cotan/graph.hpp>

namespace cotan::prob::impl {

/// Computes now what depends on none of the inputs, and gives the graph that is left. Its arrays
/// are all captures, so its program serves any data of the same shapes.
Graph without_data_work(const Graph& graph);

}  // namespace cotan::prob::impl
