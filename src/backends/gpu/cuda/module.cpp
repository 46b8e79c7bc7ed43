#include "backends/gpu/cuda/module.hpp"

#include "core/error.hpp"

#include <array>
#include <bit>

namespace cotan::detail::nvidia {
namespace {

class CudaModule final : public KernelModule {
 public:
  CudaModule(Context& context, LaunchLimits limits, const std::string& image)
      : context_(context), limits_(limits) {
    const Context::Current current(context);
    context.api.cuModuleLoadData(&handle_, image.c_str());
  }
  ~CudaModule() override {
    context_.release([&](const Context::Current& current) {
      current.wait();
      context_.api.cuModuleUnload(handle_);
    });
  }

  void find_kernels(std::size_t count) {
    const Context::Current current(context_);
    kernels_.resize(count);
    for (std::size_t i = 0; i < count; ++i)
      context_.api.cuModuleGetFunction(&kernels_[i], handle_, fmt::format("k{}", i).c_str());
  }

  void launch(const KernelLaunch& launch) override {
    check(launch);
    // The driver reads as many bytes as each parameter has, from the start of `bits`.
    static_assert(std::endian::native == std::endian::little);
    std::array<void*, most_parameters> arguments;
    for (std::size_t i = 0; i < launch.arguments.size(); ++i)
      arguments[i] = const_cast<std::uint64_t*>(&launch.arguments[i].bits);

    const Context::Current current(context_);
    context_.api.cuLaunchKernel(kernels_[launch.kernel], static_cast<unsigned>(launch.blocks), 1, 1,
                                static_cast<unsigned>(launch.threads), 1, 1, 0, current.stream(),
                                launch.arguments.empty() ? nullptr : arguments.data(), nullptr);
  }

 private:
  void check(const KernelLaunch& launch) const {
    if (launch.kernel >= kernels_.size()) bug("a launch names a kernel that its module lacks");
    if (launch.blocks < 1 || launch.blocks > limits_.blocks)
      fail("a kernel needs {} blocks, but this CUDA device runs from 1 to {}", launch.blocks,
           limits_.blocks);
    if (launch.threads < 1 || launch.threads > limits_.threads)
      fail("a kernel needs {} threads in a block, but this CUDA device runs from 1 to {}",
           launch.threads, limits_.threads);
    if (launch.arguments.size() > most_parameters)
      fail("a kernel needs {} arguments, but CUDA takes at most {}", launch.arguments.size(),
           most_parameters);
  }

  Context& context_;
  LaunchLimits limits_;
  ModuleHandle handle_ = nullptr;
  std::vector<KernelHandle> kernels_;
};

}  // namespace

std::unique_ptr<KernelModule> load_module(Context& context, LaunchLimits limits,
                                          const std::string& image, std::size_t kernels) {
  auto module = std::make_unique<CudaModule>(context, limits, image);
  module->find_kernels(kernels);  // after construction, so that a failure unloads the module
  return module;
}

}  // namespace cotan::detail::nvidia
