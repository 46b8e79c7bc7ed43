// A device's primary context and the one stream that cotan uses in it.
#pragma once

#include "backends/gpu/cuda/api.hpp"

#include <atomic>
#include <mutex>

namespace cotan::detail::nvidia {

/// Called just before `cuInit`. CUDA's state does not survive a fork, and a call may then hang.
void refuse_work_after_fork();
/// An Error in a process that was forked after that.
void check_not_forked();

/// Both are taken at the first `Current`, and kept.
class Context {
 public:
  Context(const DriverApi& driver, DeviceId device) : api(driver), device_(device) {}

  /// Lets this thread call the driver while it lives, then restores the thread's own context.
  class Current {
   public:
    explicit Current(Context& context);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

    [[nodiscard]] StreamHandle stream() const { return context_.stream_; }
    /// Waits for the stream.
    void wait() const { context_.api.cuStreamSynchronize(stream()); }

   private:
    Context& context_;
  };

  [[nodiscard]] bool is_open() const { return is_open_; }

  /// Runs `step(current)` to give something back, and drops its failure. That happens after a fork,
  /// at exit, or after a kernel's fault, which the next call for work reports anyway.
  void release(const auto& step) noexcept {
    try {
      step(Current(*this));
    } catch (const std::exception&) {
    }
  }

  const DriverApi& api;

 private:
  void open();

  DeviceId device_;
  std::mutex opening_;
  std::atomic<bool> is_open_ = false;
  ContextHandle handle_ = nullptr;
  StreamHandle stream_ = nullptr;
};

}  // namespace cotan::detail::nvidia
