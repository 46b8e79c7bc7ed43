// The passes from a Graph to a Program that a back end can take, in order.
#pragma once

#include "compile/target.hpp"
#include "graph/graph.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

/// Simplifies, fuses and lowers. Every back end starts from this. `symbols` are the graph's named
/// sizes.
loops::Program lower_and_fuse(const Graph& graph, std::vector<Symbol> symbols);

void prepare_for_interpreter(loops::Program& program);
void prepare_for_cpu(loops::Program& program, const Target& target);

}  // namespace cotan::detail
