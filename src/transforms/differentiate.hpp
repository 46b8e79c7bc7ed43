// Reverse mode in two steps: linearise, then transpose.
#pragma once

#include "graph/trace.hpp"

namespace cotan::detail {

/// Applies `graph` to `primals`, and pushes `tangents` through it. A zero tangent is an empty
/// handle, and missing ones are zero. Inside a linear trace, that trace gets the tangents' ops and
/// nothing else. `known`, if given, has each value of the graph, which is then not computed again.
Dual bind_jvp(const Graph& graph, std::span<const Array> primals, std::span<const Array> tangents,
              std::span<const Array> known = {});

/// Pulls `cotangents` back through a graph that is linear in the inputs that are empty handles.
/// Returns a cotangent for each of those.
Arrays bind_transpose(const Graph& graph, std::span<const Array> inputs,
                      std::span<const Array> cotangents);

/// The same two, from Graph to Graph.
Linearized linearize_region(const Graph& graph, const Flags& has_tangent);
Region transpose_region(const Graph& graph, const Flags& is_linear, const Flags& has_cotangent);

inline constexpr RegionTransforms region_transforms{linearize_region, transpose_region};

}  // namespace cotan::detail
