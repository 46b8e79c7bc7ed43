// CUDA C++ to machine code, through NVRTC. None of this needs a driver or a device.
#pragma once

#include "backends/gpu/cuda/toolkit.hpp"

namespace cotan::detail {
namespace nvidia {

/// An image for `cuModuleLoadData`: a cubin, or PTX if the device is newer than NVRTC.
std::string compile_image(const std::string& source, Platform platform);

}  // namespace nvidia

bool has_nvrtc();
/// The cubin for an `architecture` such as 80 or 90, compiled afresh. Optimising is most of
/// the time that it takes.
std::string compile_cuda(const std::string& source, int architecture, bool optimizes = true);

}  // namespace cotan::detail
