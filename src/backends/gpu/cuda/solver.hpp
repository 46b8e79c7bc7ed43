// Factorisations, through cuSOLVER.
#pragma once

#include "backends/gpu/cuda/context.hpp"
#include "backends/gpu/cuda/toolkit.hpp"
#include "core/driver.hpp"

#include <optional>

namespace cotan::detail::nvidia {

/// One for each device. cuSOLVER is large, so it is loaded at the first factorisation.
class Solver {
 public:
  Solver(Context& context, Platform platform) : context_(context), platform_(platform) {}

  /// Any kind but a triangular solve, which is cuBLAS's. `matrix` already holds the source.
  void factorize(const MatrixRoutine& routine, Driver::Workspace workspace);

 private:
  void open(StreamHandle stream);

  Context& context_;
  Platform platform_;

  std::mutex mutex_;  // guards the rest
  std::optional<SolverApi> api_;
  SolverHandle handle_ = nullptr;
  bool is_open_ = false;
};

}  // namespace cotan::detail::nvidia
