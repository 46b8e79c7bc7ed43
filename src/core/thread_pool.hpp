// The one pool of threads that all compiled code shares.
#pragma once

#include <cotan/detail/function_ref.hpp>

#include <cstdint>
#include <optional>

namespace cotan::detail {

/// Runs tasks `begin` up to `end`.
using TaskRun = FunctionRef<void(std::int64_t begin, std::int64_t end)>;

/// Runs tasks 0 to `count - 1`, on the caller and on whichever workers turn up in time. Runs start
/// long and get shorter, so that threads of unequal speed finish together. Tasks must not throw.
/// Inside a task, or while another thread has the pool, the caller runs them all.
void parallel_for(std::int64_t count, TaskRun run);

/// While it lives, what this thread starts uses at most that many threads, if a number is given.
class ThreadLimit {
 public:
  explicit ThreadLimit(std::optional<int> most) : outer_(most ? exchange(*most) : 0) {}
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit() {
    if (outer_ != 0) exchange(outer_);
  }

 private:
  static int exchange(int most);
  int outer_;
};

/// The threads that work started here may use.
int usable_threads();

}  // namespace cotan::detail
