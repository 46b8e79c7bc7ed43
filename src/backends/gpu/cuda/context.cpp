#include "backends/gpu/cuda/context.hpp"

#include "core/error.hpp"

#include <pthread.h>

namespace cotan::detail::nvidia {
namespace {

bool is_forked = false;  // written only in a new child, which has one thread

}  // namespace

void refuse_work_after_fork() {
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
}

void check_not_forked() {
  if (is_forked)
    fail(
        "CUDA cannot be used in a process that was forked after CUDA had started. Fork before "
        "the first use of cuda() or devices(), or start the child with exec");
}

void Context::open() {
  const std::lock_guard lock(opening_);
  if (is_open_) return;
  if (handle_ == nullptr) {
    ContextHandle retained = nullptr;
    api.cuDevicePrimaryCtxRetain(&retained, device_);
    handle_ = retained;
  }
  api.cuCtxPushCurrent(handle_);
  const DriverStatus status = api.cuStreamCreate.unchecked(&stream_, non_blocking_stream);
  ContextHandle popped = nullptr;
  api.cuCtxPopCurrent.unchecked(&popped);
  api.cuStreamCreate.check(status);
  is_open_ = true;
}

Context::Current::Current(Context& context) : context_(context) {
  check_not_forked();
  if (!context.is_open_) context.open();
  context.api.cuCtxPushCurrent(context.handle_);
}

Context::Current::~Current() {
  ContextHandle popped = nullptr;
  context_.api.cuCtxPopCurrent.unchecked(&popped);
}

}  // namespace cotan::detail::nvidia
