// The public Device, and the settings that go with it.
#include "core/error.hpp"
#include "core/gpu.hpp"

#include <ostream>

namespace cotan {
namespace {

constinit std::atomic<detail::Gpu*> process_default = nullptr;
constinit thread_local std::optional<Device> thread_default;
constinit std::atomic<bool> tf32_is_allowed = false;
constinit thread_local std::optional<bool> thread_allows_tf32;

}  // namespace

DeviceKind Device::kind() const { return gpu_ != nullptr ? gpu_->traits().kind : DeviceKind::cpu; }
int Device::index() const { return gpu_ != nullptr ? gpu_->traits().index : 0; }
std::string Device::name() const { return gpu_ != nullptr ? gpu_->traits().name : "CPU"; }

std::string to_string(Device device) {
  if (device == cpu()) return "cpu";
  return fmt::format("{}:{}", device.kind() == DeviceKind::cuda ? "cuda" : "opencl",
                     device.index());
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

Device default_device() {
  return thread_default.value_or(detail::DeviceAccess::device(process_default));
}

void set_default_device(Device device) { process_default = detail::DeviceAccess::gpu(device); }

DefaultDevice::DefaultDevice(Device device) : DefaultDevice(std::optional(device)) {}
DefaultDevice::DefaultDevice(std::optional<Device> device) : outer_(thread_default) {
  if (device) thread_default = device;
}
DefaultDevice::~DefaultDevice() { thread_default = outer_; }

void set_allow_tf32(bool allows) { tf32_is_allowed = allows; }
bool allows_tf32() { return thread_allows_tf32.value_or(tf32_is_allowed); }

AllowTf32::AllowTf32(bool allows) : outer_(std::exchange(thread_allows_tf32, allows)) {}
AllowTf32::~AllowTf32() { thread_allows_tf32 = outer_; }

MemoryUse memory_use(Device device) {
  detail::Gpu* gpu = detail::DeviceAccess::gpu(device);
  return gpu != nullptr ? gpu->memory_use() : MemoryUse();
}

void release_cached_memory(Device device, Location location) {
  const detail::CallSite site(location);
  if (detail::Gpu* gpu = detail::DeviceAccess::gpu(device)) gpu->release_cache();
}

}  // namespace cotan
