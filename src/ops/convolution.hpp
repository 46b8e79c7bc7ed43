// The primitives of convolution, in one layout, with any number of spatial axes:
//
//   input   batch, spatial..., group, channel
//   kernel  group, window..., channel, feature
//   result  batch, steps..., group, feature
#pragma once

#include "ops/windows.hpp"

namespace cotan::detail {

/// The input is first spread out by `spreads`, and then padded or cropped.
Array convolve(const Array& x, const Array& kernel, Slides slides, const Ints& spreads);

/// The kernel that runs the other way: its windows reversed, and channels swapped with features.
Array reversed_kernel(const Array& kernel);

}  // namespace cotan::detail
