#pragma once

#include "libraries/prob/runs/runs.hpp"

namespace cotan::prob::impl {

/// Advances the runs on some threads, until they have all ended or the options say to stop. They
/// take turns, so that a run which is stopped has about as many draws in each. Rethrows the first
/// chain's error.
void run_side_by_side(std::span<const std::unique_ptr<Run>> runs, int threads,
                      const SamplingOptions& options);

}  // namespace cotan::prob::impl
