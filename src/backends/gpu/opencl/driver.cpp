// The Driver for an OpenCL device, and the search for such devices.
#include "backends/gpu/drivers.hpp"
#include "backends/gpu/opencl/session.hpp"
#include "core/error.hpp"

#include <algorithm>
#include <atomic>

namespace cotan::detail {
namespace khronos {
namespace {

constexpr Size least_threads = 256;

// Not every device can write to the host's memory, so this one is read by a copy.
class DeviceMailbox final : public Mailbox {
 public:
  explicit DeviceMailbox(Session& session) : session_(session), block_(session.allocate(size)) {
    if (block_ == nullptr) fail("out of memory on an OpenCL device");
    clear();
  }

  [[nodiscard]] void* address() const override { return block_; }
  void read(void* to, std::size_t bytes) override { session_.copy(to, block_, bytes, true); }
  void clear() override { session_.zero(block_, size); }

 private:
  Session& session_;
  void* block_;
};

class OpenClDriver final : public Driver {
 public:
  OpenClDriver(DriverTraits facts, const Api& api, DeviceId device)
      : Driver(std::move(facts)), api_(api), device_(device) {}

  void* allocate(std::size_t bytes) override { return session().allocate(bytes); }
  void free(void* block) override { session().free(block); }
  std::unique_ptr<Mailbox> make_mailbox() override {
    return std::make_unique<DeviceMailbox>(session());
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    session().copy(to, from, bytes, true);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    session().copy(to, from, bytes, true);
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    session().copy(to, from, bytes, false);
  }
  void zero(void* to, std::size_t bytes) override { session().zero(to, bytes); }
  void synchronize() override {
    if (is_open_) session_->finish();
  }

  std::unique_ptr<KernelModule> compile(const std::string& source, std::size_t kernels) override {
    return session().compile(source, kernels);
  }
  void multiply(const MatrixProduct& /*product*/) override {
    bug("OpenCL has no library of products");
  }
  void run_routine(const MatrixRoutine& /*routine*/, Workspace /*workspace*/) override {
    bug("OpenCL has no library of factorisations");
  }

 private:
  Session& session() {
    if (is_open_) return *session_;
    const std::lock_guard lock(mutex_);
    if (!session_) session_.emplace(api_, device_);
    is_open_ = true;
    return *session_;
  }

  const Api& api_;
  DeviceId device_;
  std::mutex mutex_;
  std::atomic<bool> is_open_ = false;
  std::optional<Session> session_;
};

std::string device_text(const Api& api, DeviceId device, Count name) {
  Size size = 0;
  api.clGetDeviceInfo(device, name, 0, nullptr, &size);
  std::string text(size, '\0');
  api.clGetDeviceInfo(device, name, size, text.data(), nullptr);
  return text.c_str();
}

// Null if the device will do.
const char* what_it_lacks(const Api& api, DeviceId device) {
  const std::string extensions = device_text(api, device, device_extensions);
  for (const char* needed : {"cl_khr_fp64", "cl_khr_int64_base_atomics"})
    if (extensions.find(needed) == std::string::npos) return needed;
  if ((device_fact<Mask>(api, device, device_svm_features) & coarse_grained) == 0)
    return "shared virtual memory";
  if (device_fact<Size>(api, device, device_most_threads) < least_threads)
    return "work-groups of 256";
  return nullptr;
}

std::vector<DeviceId> all_device_ids(const Api& api) {
  Count count = 0;
  if (api.clGetPlatformIDs(0, nullptr, &count) != 0) return {};
  std::vector<PlatformId> platforms(count);
  api.clGetPlatformIDs(count, platforms.data(), nullptr);
  std::vector<DeviceId> devices;
  for (PlatformId platform : platforms) {
    if (api.clGetDeviceIDs(platform, all_devices, 0, nullptr, &count) != 0) continue;
    devices.resize(devices.size() + count);
    api.clGetDeviceIDs(platform, all_devices, count, &*(devices.end() - count), nullptr);
  }
  return devices;
}

FoundDrivers find_drivers(const Api& api) {
  FoundDrivers found{{},
                     "OpenCL finds no device. Install a driver for one, such as pocl-opencl-icd"};
  for (DeviceId device : all_device_ids(api)) {
    const std::string name = device_text(api, device, device_name);
    if (const char* lacking = what_it_lacks(api, device)) {
      found.why_none = fmt::format("{} lacks {}, which cotan needs", name, lacking);
      continue;
    }
    // On a GPU, a kernel's registers may allow it fewer threads than the device's limit.
    const bool is_processor = (device_fact<Mask>(api, device, device_type) & processor_type) != 0;
    DriverTraits traits{
        DeviceKind::opencl,
        static_cast<int>(found.drivers.size()),
        name,
        device_fact<std::uint64_t>(api, device, device_memory),
        static_cast<int>(std::min<Size>(is_processor ? 1024 : least_threads,
                                        device_fact<Size>(api, device, device_most_threads))),
        device_fact<Size>(api, device, device_parameter_bytes) / sizeof(std::uint64_t)};
    found.drivers.push_back(std::make_unique<OpenClDriver>(std::move(traits), api, device));
  }
  return found;
}

}  // namespace
}  // namespace khronos

FoundDrivers find_opencl_drivers() {
  const std::string names[] = {"libOpenCL.so.1"};
  const SharedLibrary library(names);
  if (!library.is_loaded())
    return {
        {},
        fmt::format("OpenCL did not load ({}). Install ocl-icd-libopencl1 and a driver, such as "
                    "pocl-opencl-icd",
                    library.description())};
  try {
    static const auto* const api = new khronos::Api(library);  // outlives global arrays
    return khronos::find_drivers(*api);
  } catch (const Error&) {
    return {{}, "libOpenCL.so.1 is older than OpenCL 2.0. Install a later one"};
  }
}

}  // namespace cotan::detail
