// Pictures of graphs, in Graphviz's DOT language.
#pragma once

#include <string>

namespace cotan {

class Graph;

/// Text for `dot -Tsvg`: inputs, constants, nodes and outputs, with each region as a cluster.
[[nodiscard]] std::string to_dot(const Graph& graph);

}  // namespace cotan
