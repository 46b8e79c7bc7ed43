#include <cotan/detail/trace_lock.hpp>

#include <mutex>

namespace cotan::detail {

TraceLock::TraceLock() : mutex_(std::make_shared<std::recursive_mutex>()) {}

JitResult TraceLock::hold_during(FunctionRef<JitResult()> trace) const {
  const std::lock_guard lock(*static_cast<std::recursive_mutex*>(mutex_.get()));
  return trace();
}

}  // namespace cotan::detail
