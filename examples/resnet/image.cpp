#include "image.hpp"

#include <cotan/cotan.hpp>

#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <memory>

namespace resnet {
namespace {

namespace ct = cotan;
using ct::Array;

constexpr int side = 224, scaled_side = 235;  // the model sees the middle 95%

// Scales an axis by cubic interpolation, and keeps its middle. In shrinking, the filter widens to
// cover every pixel.
Array resampling_matrix(std::int64_t size, std::int64_t shortest) {
  const std::int64_t scaled = size * scaled_side / shortest;
  const double step = static_cast<double>(size) / static_cast<double>(scaled);
  const double first = std::rint(static_cast<double>(scaled - side) / 2);
  const Array centres = (first + 0.5 + ct::arange(side)(ct::all, ct::none)) * step;
  const Array d = ct::abs(ct::arange(size) + 0.5 - centres) / std::max(step, 1.0);
  const Array weights = ct::where(d < 1, (1.5 * d - 2.5) * d * d + 1,
                                  ct::where(d < 2, ((2.5 - 0.5 * d) * d - 4) * d + 2, 0));
  return weights / ct::sum(weights, 1, ct::keepdims);
}

Image scale_and_normalize(const Array& picture) {
  const std::int64_t height = picture.shape(0), width = picture.shape(1),
                     shortest = std::min(height, width);
  const Array scaled = ct::einsum("yh,hwc,xw->cyx", resampling_matrix(height, shortest),
                                  picture / 255.0, resampling_matrix(width, shortest));
  const Array mean = ct::array({0.485, 0.456, 0.406}), deviation = ct::array({0.229, 0.224, 0.225});
  return Image(((ct::clip(scaled, 0, 1) - mean.reshape({3, 1, 1})) /
                deviation.reshape({3, 1, 1}))(ct::none));
}

}  // namespace

Array read_picture(const std::filesystem::path& path) {
  int width = 0, height = 0, colours = 0;
  const std::unique_ptr<std::uint8_t, void (*)(void*)> pixels(
      stbi_load(path.c_str(), &width, &height, &colours, 3), stbi_image_free);
  if (!pixels || width == 0 || height == 0)
    throw ct::Error("cannot read the picture " + path.string() + ": " +
                    (pixels ? "it is empty" : stbi_failure_reason()));
  return ct::array(std::span(pixels.get(), std::size_t{3} * width * height), {height, width, 3});
}

Image prepare(const Array& picture) { return ct::jit(scale_and_normalize)(picture); }

}  // namespace resnet
