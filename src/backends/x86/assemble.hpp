// Machine code for long straight runs of floating-point code, made in two passes with no LLVM. It
// takes about a hundredth of the time of LLVM's quickest way, and keeps values in registers.
#pragma once

#include "loops/loops.hpp"

#include <span>

namespace cotan::detail {

/// A `void(void* const* arguments)` in executable memory, for a CPU with AVX2 and FMA.
class AssembledKernel {
 public:
  /// `kernel` has `spills`, as `split_long_code` leaves it.
  explicit AssembledKernel(const loops::Function& kernel);
  AssembledKernel(const AssembledKernel&) = delete;
  AssembledKernel& operator=(const AssembledKernel&) = delete;
  ~AssembledKernel();

  [[nodiscard]] std::span<const std::uint8_t> code() const { return code_; }

 private:
  void* mapping_;
  std::size_t mapped_bytes_;
  std::span<const std::uint8_t> code_;
};

}  // namespace cotan::detail
