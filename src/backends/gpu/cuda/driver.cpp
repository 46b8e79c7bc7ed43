// The Driver for an NVIDIA GPU, and the search for such devices.
#include "backends/gpu/cuda/blas.hpp"
#include "backends/gpu/cuda/module.hpp"
#include "backends/gpu/cuda/nvrtc.hpp"
#include "backends/gpu/cuda/solver.hpp"
#include "backends/gpu/drivers.hpp"
#include "core/error.hpp"

#include <cstring>

namespace cotan::detail {
namespace nvidia {
namespace {

// Pinned host memory that the device sees too.
class CudaMailbox final : public Mailbox {
 public:
  explicit CudaMailbox(Context& context) : context_(context) {
    const Context::Current current(context);
    const DriverApi& api = context.api;
    api.cuMemHostAlloc(&host_, size, mapped_to_device);
    const DriverStatus status = api.cuMemHostGetDevicePointer.unchecked(&device_, host_, 0);
    if (status != driver_success) api.cuMemFreeHost.unchecked(host_);
    api.cuMemHostGetDevicePointer.check(status);
    std::memset(host_, 0, size);
  }
  ~CudaMailbox() override {
    context_.release([&](const Context::Current& current) {
      current.wait();
      context_.api.cuMemFreeHost(host_);
    });
  }

  [[nodiscard]] void* address() const override { return to_pointer(device_); }
  void read(void* to, std::size_t bytes) override {
    Context::Current(context_).wait();
    std::memcpy(to, host_, bytes);
  }
  void clear() override {
    check_not_forked();  // a child may not have these pages
    std::memset(host_, 0, size);
  }

 private:
  Context& context_;
  void* host_ = nullptr;
  Address device_ = 0;
};

class CudaDriver final : public Driver {
 public:
  CudaDriver(DriverTraits facts, const DriverApi& api, DeviceId device, Platform platform,
             LaunchLimits limits)
      : Driver(std::move(facts)),
        api_(api),
        platform_(platform),
        limits_(limits),
        context_(api, device),
        blas_(context_, platform),
        solver_(context_, platform) {}

  void* allocate(std::size_t bytes) override {
    const Context::Current current(context_);
    Address block = 0;
    const DriverStatus status = api_.cuMemAlloc.unchecked(&block, bytes);
    if (status == out_of_memory) return nullptr;
    api_.cuMemAlloc.check(status);
    return to_pointer(block);
  }
  void free(void* block) override {
    context_.release([&](const Context::Current&) { api_.cuMemFree(to_address(block)); });
  }
  std::unique_ptr<Mailbox> make_mailbox() override {
    return std::make_unique<CudaMailbox>(context_);
  }

  // The copies that take no stream would not wait for the work in ours.
  void upload(void* to, const void* from, std::size_t bytes) override {
    const Context::Current current(context_);
    api_.cuMemcpyHtoDAsync(to_address(to), from, bytes, current.stream());
    current.wait();
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    const Context::Current current(context_);
    api_.cuMemcpyDtoHAsync(to, to_address(from), bytes, current.stream());
    current.wait();
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    const Context::Current current(context_);
    api_.cuMemcpyDtoDAsync(to_address(to), to_address(from), bytes, current.stream());
  }
  void zero(void* to, std::size_t bytes) override {
    const Context::Current current(context_);
    api_.cuMemsetD8Async(to_address(to), 0, bytes, current.stream());
  }
  void lend(FunctionRef<void()> action) override {
    const Context::Current current(context_);
    current.wait();
    action();
  }

  void synchronize() override {
    if (context_.is_open()) Context::Current(context_).wait();
  }

  std::unique_ptr<KernelModule> compile(const std::string& source, std::size_t kernels) override {
    check_not_forked();  // NVRTC's cache calls the driver
    return load_module(context_, limits_, compile_image(source, platform_), kernels);
  }
  void multiply(const MatrixProduct& product) override { blas_.multiply(product); }
  void run_routine(const MatrixRoutine& routine, Workspace workspace) override {
    copy(routine.matrix, routine.source,
         routine.batch * routine.rows * routine.columns * itemsize(routine.dtype));
    if (routine.kind == MatrixRoutine::Kind::solve_triangular)
      blas_.solve_triangular(routine);
    else
      solver_.factorize(routine, workspace);
  }

 private:
  const DriverApi& api_;
  Platform platform_;
  LaunchLimits limits_;
  Context context_;
  Blas blas_;
  Solver solver_;
};

std::unique_ptr<Driver> make_driver(const DriverApi& api, int release, int index) {
  DeviceId device = 0;
  api.cuDeviceGet(&device, index);
  const auto get = [&](Attribute attribute) {
    int value = 0;
    api.cuDeviceGetAttribute(&value, attribute, device);
    return value;
  };
  const Platform platform{release, 10 * get(capability_major) + get(capability_minor)};
  const LaunchLimits limits{.blocks = get(most_grid_blocks), .threads = get(most_block_threads)};

  char name[256] = {};
  api.cuDeviceGetName(name, sizeof name - 1, device);
  DriverTraits traits;
  traits.kind = DeviceKind::cuda;
  traits.index = index;
  traits.name = name;
  api.cuDeviceTotalMem(&traits.memory, device);
  traits.most_threads = limits.threads;
  traits.most_parameters = most_parameters;
  return std::make_unique<CudaDriver>(std::move(traits), api, device, platform, limits);
}

const char* remedy_for(DriverStatus status) {
  if (status == no_device)
    return "Check that nvidia-smi lists one, and that CUDA_VISIBLE_DEVICES does not hide it";
  if (status == stub_library)
    return "Take the toolkit's stubs folder off LD_LIBRARY_PATH, and install NVIDIA's driver";
  if (status == driver_mismatch) return "If the driver has just been updated, restart the machine";
  if (status == not_initialized)
    return "If this process was forked after CUDA had started, fork earlier or use exec";
  return "Check that nvidia-smi works";
}

FoundDrivers none(std::string why) { return {{}, std::move(why)}; }

FoundDrivers find_drivers() {
  const std::string names[] = {"libcuda.so.1"};
  SharedLibrary library(names);
  if (!library.is_loaded())
    return none(fmt::format("NVIDIA's driver did not load ({}). Install version 525 or later",
                            library.description()));
  static const auto* const api = new DriverApi(std::move(library));  // outlives global arrays

  refuse_work_after_fork();
  if (const DriverStatus status = api->cuInit.unchecked(0); status != driver_success)
    return none(
        fmt::format("cuInit failed with {}. {}", api->describe(status), remedy_for(status)));

  int version = 0;
  api->cuDriverGetVersion(&version);
  const int release = version / 1000;
  if (release < oldest_release)
    return none(
        fmt::format("NVIDIA's driver runs CUDA {}.{}, but cotan needs CUDA {} or later. "
                    "Install version 525 or later of the driver",
                    release, version % 1000 / 10, oldest_release));

  int count = 0;
  api->cuDeviceGetCount(&count);
  if (count == 0)
    return none(fmt::format("NVIDIA's driver sees no GPU. {}", remedy_for(no_device)));
  FoundDrivers found;
  for (int index = 0; index < count; ++index)
    found.drivers.push_back(make_driver(*api, release, index));
  return found;
}

// An Error's text without its prefix and its origin, as it will be quoted in another.
std::string cause_of(const Error& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find(' ') + 1);
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace
}  // namespace nvidia

FoundDrivers find_cuda_drivers() {
  try {
    return nvidia::find_drivers();
  } catch (const Error& error) {
    return nvidia::none(nvidia::cause_of(error) + ". Check NVIDIA's driver with nvidia-smi");
  }
}

}  // namespace cotan::detail
