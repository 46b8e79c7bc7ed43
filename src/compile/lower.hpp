// Graph to Loops. The result is scalar and in order, and suits any back end's schedule.
#pragma once

#include "compile/gpu/target.hpp"
#include "graph/graph.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

struct GpuLowering {
  GpuTarget target;
  std::vector<bool> by_value;  // the inputs of one element that the host function takes as scalars
};

/// Needs a simplified graph. Leaves a kernel for each fused nest, equal kernels shared, and tiny
/// work unrolled into the host function. Temporaries are `workspace` allocations, not yet planned.
loops::Program lower(const Graph& graph, const GpuLowering* gpu);

}  // namespace cotan::detail
