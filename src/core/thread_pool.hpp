// The one pool of threads that all compiled code shares.
#pragma once

#include <cotan/detail/function_ref.hpp>

#include <cstdint>

namespace cotan::detail {

/// Runs tasks `begin` up to `end`.
using TaskRun = FunctionRef<void(std::int64_t begin, std::int64_t end)>;

/// Runs tasks 0 to `count - 1`, on the caller and on whichever workers turn up in time. Runs start
/// long and get shorter, so that threads of unequal speed finish together. Tasks must not throw.
/// Inside a task, or while another thread has the pool, the caller runs them all.
void parallel_for(std::int64_t count, TaskRun run);

}  // namespace cotan::detail
