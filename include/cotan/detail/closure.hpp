// Making the arrays that a traced function captured into inputs, so that a rule can see them.
#pragma once

#include <cotan/graph.hpp>

namespace cotan::detail {

struct OpenGraph {
  cotan::Graph graph;           // holds no arrays, so it may outlive the traces around it
  std::vector<Array> captures;  // for its last inputs
};

OpenGraph open_captures(const cotan::Graph& graph);

}  // namespace cotan::detail
