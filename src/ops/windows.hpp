// Sliding windows over some neighbouring axes of an array, which convolution and pooling share.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// How a window moves along one axis.
struct Slide {
  Dim window = 1;
  std::int64_t stride = 1, dilation = 1;
  std::int64_t before = 0, after = 0;  // padding

  /// From the window's first element to its last.
  [[nodiscard]] Dim span() const { return (window - 1) * dilation + 1; }
  /// The places that the window takes along an axis of this size.
  [[nodiscard]] Dim steps(Dim size) const;
};
using Slides = SmallVector<Slide, 3>;

/// `size / divisor`, rounded down. An error for a named size that leaves the remainder unknown.
Dim floor_divided(Dim size, std::int64_t divisor);

/// Slides and their steps as a primitive's params, and back.
Params encode_slides(const Slides& slides, const Shape& steps);
Slides slides_of(const Params& params);
Shape steps_of(const Params& params);

/// The sizes of `count` axes from `first`.
Shape part_of(const Shape& shape, std::size_t first, std::size_t count);
Shape joined(std::initializer_list<Shape> parts);

/// These apply a slide to each axis from `first` on. `cropped` takes away any negative padding, and
/// sets that to 0. `padded` adds the rest.
Array cropped(Array x, std::size_t first, Slides& slides);
Array padded(const Array& x, std::size_t first, const Slides& slides, Scalar fill = 0);
/// `x` with `factors[i] - 1` zeros between its elements.
Array spread_out(const Array& x, std::size_t first, const Ints& factors);

/// A view of an array that is padded already. The axes from `first` on become one for each of the
/// steps, and then one for each window.
Array windows(const Array& x, std::size_t first, const Slides& slides, const Shape& steps);

}  // namespace cotan::detail
