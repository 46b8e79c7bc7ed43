// The mode in which making a NaN is an error. Whole programs use `transforms/nan_origins.hpp`.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail {

/// Whether the mode is on for this thread.
bool traps_nans();

/// Fails if an op that ran by itself has a NaN in its results, and had none in its operands.
void trap_new_nan(const Application& op, std::span<const Array> results);

}  // namespace cotan::detail
