// The GPUs of this machine. A kind's driver is loaded when a device of it is first asked for.
#include "backends/gpu/drivers.hpp"
#include "core/error.hpp"
#include "core/gpu.hpp"

#include <charconv>
#include <deque>

namespace cotan {
namespace {

using namespace detail;

class Family {
 public:
  Family(std::string_view name, FoundDrivers found) : name_(name), why_none_(found.why_none) {
    for (std::unique_ptr<Driver>& driver : found.drivers) gpus.emplace_back(std::move(driver));
  }

  Device at(int index) {
    if (gpus.empty()) fail("there is no device {}:{}: {}", name_, index, why_none_);
    if (index < 0 || index >= std::ssize(gpus))
      fail("there is no device {0}:{1}: this machine has {2}, from {0}:0", name_, index,
           gpus.size());
    return DeviceAccess::device(&gpus[index]);
  }

  std::deque<Gpu> gpus;

 private:
  std::string_view name_;
  std::string why_none_;
};

// They outlive arrays that are globals.
constinit std::atomic<Family*> loaded_cuda = nullptr, loaded_opencl = nullptr;

Family& cuda_family() {
  static Family* const family = loaded_cuda = new Family("cuda", find_cuda_drivers());
  return *family;
}

Family& opencl_family() {
  static Family* const family = loaded_opencl = new Family("opencl", find_opencl_drivers());
  return *family;
}

}  // namespace

Device cuda(int index, Location location) {
  const CallSite site(location);
  return cuda_family().at(index);
}

Device opencl(int index, Location location) {
  const CallSite site(location);
  return opencl_family().at(index);
}

Device device_named(std::string_view name, Location location) {
  const CallSite site(location);
  if (name == "cpu" || name == "cpu:0") return cpu();
  const std::size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon),
                         digits = colon == std::string_view::npos ? "0" : name.substr(colon + 1);
  int index = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), index);
  if ((kind != "cuda" && kind != "opencl") || error != std::errc() || end != digits.end())
    fail("\"{}\" names no device. Write cpu, cuda, opencl, or one with a number, as in cuda:1",
         name);
  return kind == "cuda" ? cuda(index) : opencl(index);
}

std::vector<Device> devices() {
  std::vector<Device> all{cpu()};
  for (Family* family : {&cuda_family(), &opencl_family()})
    for (Gpu& gpu : family->gpus) all.push_back(DeviceAccess::device(&gpu));
  return all;
}

void synchronize(Device device, Location location) {
  const CallSite site(location);
  if (Gpu* gpu = DeviceAccess::gpu(device)) gpu->synchronize();
}

void synchronize(Location location) {
  const CallSite site(location);
  for (Family* family : {loaded_cuda.load(), loaded_opencl.load()})
    if (family != nullptr)
      for (Gpu& gpu : family->gpus) gpu.synchronize();
}

}  // namespace cotan
