// The one pool of threads that all compiled code shares.
#pragma once

#include <cotan/detail/function_ref.hpp>

#include <cstdint>

namespace cotan::detail {

/// Runs `task(0)` to `task(count - 1)`, on the caller and on whichever workers turn up in time.
/// Tasks must not throw. Inside a task, or while another thread has the pool, the caller runs all.
void parallel_for(std::int64_t count, FunctionRef<void(std::int64_t)> task);

}  // namespace cotan::detail
