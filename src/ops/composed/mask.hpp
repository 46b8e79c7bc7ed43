// Boolean masks as indices.
#pragma once

#include <cotan/array.hpp>

namespace cotan::detail {

/// An index array for each axis of `mask`, which stands for those of `array` from `first_axis` on.
/// An error if its values are not known yet.
std::vector<Array> mask_indices(const Array& mask, const Spec& array, std::size_t first_axis);

}  // namespace cotan::detail
