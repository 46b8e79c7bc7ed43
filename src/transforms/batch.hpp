// Batching: from a function of one lane to a function of many.
#pragma once

#include "graph/trace.hpp"

namespace cotan::detail {

/// Applies `graph` to `size` lanes. Missing flags are false. An output is batched only if it
/// depends on a batched input, and one that was weak then comes as f64 or i64.
Batch bind_batched(const Graph& graph, const Batch& inputs, Dim size);

extern const RegionTransforms region_transforms;

}  // namespace cotan::detail
