// Work that is cut into chunks to bound its memory: the lanes of a batch, and the steps of a loop.
#pragma once

#include "ops/loop.hpp"

namespace cotan::detail {

/// Applies `lane` to `size` lanes, at most `chunk` at once. Its first inputs are `inputs`, which
/// are all batched, and the results are as those of `bind_batched`.
Batch bind_lanes(const ClosedGraph& lane, std::span<const Array> inputs, Dim size,
                 std::optional<std::int64_t> chunk);

/// As `bind_loop`, with a gradient that for n steps keeps about 2 sqrt(n) carries. It gives no
/// count of steps, and traces `body` more than once. Only a loop of fixed length may slice, stack
/// or be reversed.
LoopResults bind_checkpointed_loop(const Loop& loop, LoopBody body);

}  // namespace cotan::detail
