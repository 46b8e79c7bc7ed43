// One OpenCL device's context and queue, and the memory taken from it.
#pragma once

#include "backends/gpu/opencl/api.hpp"
#include "core/driver.hpp"

#include <mutex>

namespace cotan::detail::khronos {

/// An Error that names the call, unless the status is success.
void check(Status status, const char* call);

/// Memory is shared virtual memory, so that its addresses take arithmetic as CUDA's do.
class Session {
 public:
  Session(const Api& functions, DeviceId device);

  void* allocate(std::size_t bytes);
  void free(void* block);
  void copy(void* to, const void* from, std::size_t bytes, bool waits);
  void zero(void* to, std::size_t bytes);
  void launch(KernelId kernel, const KernelLaunch& launch);
  void finish();

  std::unique_ptr<KernelModule> compile(const std::string& source, std::size_t kernels);

  const Api& api;

 private:
  std::unique_lock<std::mutex> take_turn();
  void note_queued();

  DeviceId device_;
  Context context_ = nullptr;
  Queue queue_ = nullptr;

  std::mutex mutex_;  // also for a kernel's arguments, from setting them until the launch
  std::vector<void*> blocks_;
  std::size_t queued_ = 0;
};

template <class T>
T device_fact(const Api& api, DeviceId device, Count name) {
  T value{};
  api.clGetDeviceInfo(device, name, sizeof value, &value, nullptr);  // an old device leaves it 0
  return value;
}

}  // namespace cotan::detail::khronos
