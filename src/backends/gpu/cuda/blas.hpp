// Row-major products and triangular solves, through column-major cuBLAS.
#pragma once

#include "backends/gpu/cuda/context.hpp"
#include "backends/gpu/cuda/toolkit.hpp"
#include "core/driver.hpp"

#include <optional>

namespace cotan::detail::nvidia {

/// One for each device. cuBLAS is large, so it is loaded at the first product.
class Blas {
 public:
  Blas(Context& context, Platform platform) : context_(context), platform_(platform) {}

  void multiply(const MatrixProduct& product);
  /// `matrix` already holds the right-hand sides.
  void solve_triangular(const MatrixRoutine& routine);

 private:
  void open(StreamHandle stream);
  void prepare(StreamHandle stream, MathMode mode);

  Context& context_;
  Platform platform_;

  std::mutex mutex_;  // guards the rest
  std::optional<BlasApi> api_;
  BlasHandle handle_ = nullptr;
  Address workspace_ = 0;
  bool is_open_ = false;
  MathMode mode_ = default_math;
};

}  // namespace cotan::detail::nvidia
