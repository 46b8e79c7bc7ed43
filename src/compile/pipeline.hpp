// The passes from a Graph to a Program that a back end can take, in order.
#pragma once

#include "compile/lower.hpp"
#include "compile/target.hpp"

namespace cotan::detail {

/// Simplifies, fuses and lowers. Every back end starts from this. `symbols` are the graph's named
/// sizes.
loops::Program lower_and_fuse(const Graph& graph, std::vector<Symbol> symbols,
                              const GpuLowering* gpu = nullptr);

/// Planned, for printing as C: it has no vectors or threads, and needs no LAPACK.
loops::Program lower_standalone(const Graph& graph, std::vector<Symbol> symbols);

void prepare_for_interpreter(loops::Program& program);
void prepare_for_cpu(loops::Program& program, const Target& target);
void prepare_for_gpu(loops::Program& program, const GpuTarget& target);

}  // namespace cotan::detail
