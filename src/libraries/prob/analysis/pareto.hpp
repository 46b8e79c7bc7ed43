#pragma once

#include "libraries/prob/common.hpp"

namespace cotan::prob::impl {

/// Replaces the largest importance weights by the quantiles of a generalised Pareto distribution
/// fitted to them, as Vehtari, Simpson, Gelman, Yao and Gabry (2024) do. Gives its shape, k: -inf
/// where the largest are about equal, and +inf where a few dwarf the rest.
double smooth_log_weights(Vector& log_weights, double relative_ess);

}  // namespace cotan::prob::impl
