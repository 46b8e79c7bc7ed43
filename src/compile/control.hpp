// Lowers loops and branches into the host function. What changes from step to step, or depends on
// the way taken, lives in registers if it is tiny, and otherwise in one buffer that is updated in
// place.
#pragma once

#include "compile/home.hpp"
#include "graph/primitive.hpp"

namespace cotan::detail {

/// Lowers a region where the builder stands, and gives its outputs.
using RegionLowerer = FunctionRef<std::vector<Home>(const Graph&, std::span<const Home>)>;

struct ControlNode {
  const Params& params;
  std::vector<Home> operands;
  Flags is_wanted;  // for each result; one that is not gets no home
};

std::vector<Home> lower_loop(loops::Builder& out, const ControlNode& node,
                             RegionLowerer lower_region);
std::vector<Home> lower_branch(loops::Builder& out, const ControlNode& node,
                               RegionLowerer lower_region);

}  // namespace cotan::detail
