// Loading compiled kernels, and launching them.
#pragma once

#include "backends/gpu/cuda/context.hpp"
#include "core/driver.hpp"

namespace cotan::detail::nvidia {

/// Every device and release takes 4 KiB of arguments.
inline constexpr std::size_t most_parameters = 4096 / 8;

struct LaunchLimits {
  int blocks;
  int threads;
};

/// `image` comes from `compile_image`, and defines `k0` and so on.
std::unique_ptr<KernelModule> load_module(Context& context, LaunchLimits limits,
                                          const std::string& image, std::size_t kernels);

}  // namespace cotan::detail::nvidia
