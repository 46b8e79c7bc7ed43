// One GPU: its driver, and what is kept between programs so that a warm one asks it for nothing.
#pragma once

#include "core/driver.hpp"

#include <cotan/detail/function_ref.hpp>

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace cotan::detail {

/// Where a program's kernels record its first failed check. Both parts start as zeros.
struct GpuStatus {
  struct Report {
    std::int64_t check, value, limit;  // checks are numbered from 1
  };

  void* flag = nullptr;  // an i32 in device memory, which the first thread to fail claims
  std::unique_ptr<Mailbox> report;
};

/// It is never destroyed, and any thread may use it. Sizes of 0 are allowed.
class Gpu {
 public:
  explicit Gpu(std::unique_ptr<Driver> driver);

  /// One that exists already, or null for the CPU.
  static Gpu* find(DeviceKind kind, int index);

  /// False until one is found, so that work on the CPU pays nothing for devices.
  static inline constinit std::atomic<bool> any_is_known = false;

  [[nodiscard]] const DriverTraits& traits() const { return driver_->traits; }

  /// The bytes that `take` sets aside for a request.
  static std::size_t size_class(std::size_t bytes);
  /// `bytes` is a size class. A block may be given back while queued work still uses it, as any
  /// later use joins the same queue.
  void* take(std::size_t bytes);
  void give(void* block, std::size_t bytes) noexcept;
  MemoryUse memory_use();
  void release_cache();

  GpuStatus take_status();
  void give_status(GpuStatus status, bool has_failed);

  void upload(void* to, const void* from, std::size_t bytes);
  void download(void* to, const void* from, std::size_t bytes);
  void copy(void* to, const void* from, std::size_t bytes);
  void zero(void* to, std::size_t bytes);
  void multiply(const MatrixProduct& product);
  void run_routine(const MatrixRoutine& routine);
  void synchronize();
  void lend(FunctionRef<void()> action);
  std::unique_ptr<KernelModule> compile(const std::string& source, std::size_t kernels);

 private:
  void* take_from_driver(std::size_t bytes);
  void free_cache();
  void retrying(FunctionRef<void()> action);

  std::unique_ptr<Driver> driver_;
  Gpu* older_;  // the one made before it
  std::mutex mutex_;
  std::unordered_map<std::size_t, std::vector<void*>> cache_;  // by size class
  std::size_t held_ = 0;                                       // in use or in the cache
  std::vector<GpuStatus> statuses_;
};

struct DeviceAccess {
  /// Null for the CPU.
  static Gpu* gpu(Device device) { return device.gpu_; }
  static Device device(Gpu* gpu) {
    Device device;
    device.gpu_ = gpu;
    return device;
  }
};

/// These work on the CPU's memory if `gpu` is null.
void write_bytes(Gpu* gpu, void* to, const void* from_host, std::size_t bytes);
void read_bytes(Gpu* gpu, void* to_host, const void* from, std::size_t bytes);
void copy_bytes(Gpu* gpu, void* to, const void* from, std::size_t bytes);
void zero_bytes(Gpu* gpu, void* to, std::size_t bytes);

}  // namespace cotan::detail
