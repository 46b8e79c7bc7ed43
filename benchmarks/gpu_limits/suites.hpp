// The two tables. Both run on the default device, and size themselves by one large array.
#pragma once

#include "gpu_limits/report.hpp"

namespace gpu_limits {

inline constexpr std::int64_t full_mebibytes = 1024;

/// Against the driver's copy from device to device.
void measure_memory_bound(std::int64_t mebibytes, Report& report);
/// Against cuBLAS, so for CUDA only. Below `full_mebibytes`, the matrices shrink in proportion.
void measure_products(std::int64_t mebibytes, Report& report);

}  // namespace gpu_limits
