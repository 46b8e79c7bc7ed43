// Makes threads take turns to trace a jitted function that may change its own state.
#pragma once

#include <cotan/detail/transforms.hpp>

namespace cotan::detail {

template <class R, class C, class... Ps>
void const_member(R (C::*)(Ps...) const);

/// Any callable but one that is known not to change when it is called.
template <class F>
concept MayBeMutable = std::is_class_v<F> && !std::is_empty_v<F> &&
                       !requires { detail::const_member(&F::operator()); };

/// A recursive mutex, shared by copies, that keeps <mutex> out of the user's build.
class TraceLock {
 public:
  TraceLock();
  JitResult hold_during(FunctionRef<JitResult()> trace) const;

 private:
  std::shared_ptr<void> mutex_;
};

}  // namespace cotan::detail
