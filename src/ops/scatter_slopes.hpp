// The derivatives of updates that are not linear, at indices that may repeat.
#pragma once

#include "ops/selection.hpp"

namespace cotan::detail {

/// For `Combine::multiply`. It never divides, so zeros are right to any order.
Array multiplying_update_jvp(const Tangents& op);
/// For `Combine::min` and `Combine::max`: the mean of the tangents of whatever gave the result.
Array extreme_update_jvp(const Tangents& op);

}  // namespace cotan::detail
