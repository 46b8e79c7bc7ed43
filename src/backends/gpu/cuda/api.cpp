#include "backends/gpu/cuda/api.hpp"

#include "core/error.hpp"

namespace cotan::detail::nvidia {

std::string DriverApi::describe(DriverStatus status) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName.unchecked(status, &name) != success ||
      cuGetErrorString.unchecked(status, &text) != success)
    return fmt::format("CUDA error {}", static_cast<int>(status));
  return fmt::format("{} ({})", name, text);
}

void DriverApi::raise(const char* call, DriverStatus status) const {
  fail("{} failed with {}", call, describe(status));
}

void NvrtcApi::raise(const char* call, NvrtcStatus status) const {
  fail("{} failed with {}", call, nvrtcGetErrorString.unchecked(status));
}

void BlasApi::raise(const char* call, BlasStatus status) const {
  fail("{} failed with {} ({})", call, cublasGetStatusName.unchecked(status),
       cublasGetStatusString.unchecked(status));
}

// cuSOLVER has no names for its statuses.
void SolverApi::raise(const char* call, SolverStatus status) {
  fail("{} failed with status {}{}", call, static_cast<int>(status),
       status == solver_out_of_memory ? " (out of memory)" : "");
}

}  // namespace cotan::detail::nvidia
