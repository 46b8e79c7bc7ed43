#include "libraries/nn/checks.hpp"

#include <cotan/nn/convolution.hpp>

namespace cotan::detail {
namespace layers {
namespace {

template <class T>
std::vector<T> for_each_axis(std::string_view option, std::vector<T> given, int rank) {
  if (given.size() == 1) given.resize(rank, T(given[0]));
  if (std::ssize(given) != rank)
    reject("a layer of {} spatial axes needs one {} or {}, not {}", rank, option, rank,
           given.size());
  return given;
}

void require_spatial_axes(std::string_view layer, In x, int rank) {
  if (x.ndim() != rank + 2)
    reject("{}{}d needs a batch, channels and {} more axes, not {}", layer, rank, rank, type_of(x));
}

// PyTorch pads the convolution that this is the transpose of.
Array transposed_convolution(In x, In weight, const ConvSettings& settings) {
  const nn::ConvOptions& given = settings.given;
  const int rank = settings.rank;
  if (given.padding.name) reject("a transposed convolution takes only numbers as its padding");
  const auto dilation = for_each_axis("dilation", given.dilation.values, rank),
             extra = for_each_axis("output_padding", given.output_padding.values, rank);
  auto sides = for_each_axis("padding", given.padding.sides, rank);
  for (int i = 0; i < rank; ++i) {
    const std::int64_t reach = dilation[i] * (weight.shape(2 + i).value() - 1);
    sides[i] = {reach - sides[i].before, reach - sides[i].after + extra[i]};
  }
  return conv_transpose(
      x, weight,
      {.strides = given.stride,
       .padding = sides,
       .dilation = given.dilation,
       .groups = given.groups,
       .transpose_kernel = true,
       .layout = fmt::format("NC{0},OI{0},NC{0}", std::string_view("DHW").substr(3 - rank))});
}

// Result `i` averages the last axis from `floor(i size / count)` to `ceil((i + 1) size / count)`.
Array averaged_in_parts(In x, std::int64_t count) {
  const Dim size = x.shape(-1);
  const Array row = arange(count, i64)(all, none), column = arange(size, i64);
  const Array is_inside = (column + 1) * count > row * size && column * count < (row + 1) * size;
  return sum(where(is_inside, expand_dims(x, -2), 0), -1) / sum(is_inside, 1);
}

Array with_some_steps(In x, Array result) {
  for (int axis = 2; axis < result.ndim(); ++axis)
    if (result.shape(axis) == 0) reject("{} is smaller than this layer's window", type_of(x));
  return result;
}

}  // namespace
}  // namespace layers

using namespace layers;

void ConvLayer::configure(std::int64_t inputs, std::int64_t outputs, const ConvSettings& settings,
                          const Key* key, Location location) {
  const CallSite site(location);
  settings_.value = {true, {inputs, outputs}, settings};
  if (key != nullptr) initialize(*key);
}

void ConvLayer::initialize(const Key& key) {
  const ConvSettings& settings = options();
  const auto [inputs, outputs] = sizes();
  const std::int64_t groups = settings.given.groups;
  const auto window = for_each_axis("kernel size", settings.kernel.values, settings.rank);
  require_positive("a convolution", sizes());
  require_positive("a convolution", window);
  if (groups < 1 || inputs % groups != 0 || outputs % groups != 0)
    reject("a convolution cannot cut {} inputs and {} outputs into {} groups", inputs, outputs,
           groups);
  for (const std::int64_t extra : settings.given.output_padding.values)
    if (extra < 0 || (extra > 0 && !settings.is_transposed))
      reject("output_padding is for a transposed convolution, and cannot be negative");

  Shape shape =
      settings.is_transposed ? Shape{inputs, outputs / groups} : Shape{outputs, inputs / groups};
  shape.append(Shape(window));
  const std::int64_t fan = shape.count() / shape[0];
  const auto [for_weight, for_bias] = random::split<2>(key);
  weight = usual_weights(for_weight, shape, fan);
  if (settings.given.bias) bias = usual_weights(for_bias, outputs, fan);
}

Array ConvLayer::operator()(Operand x) const {
  const Entered entered(x);
  require_ready("convolution", weight.has_value());
  const ConvSettings& settings = options();
  const nn::ConvOptions& given = settings.given;
  require_spatial_axes(settings.is_transposed ? "ConvTranspose" : "Conv", x.array, settings.rank);
  const Array y = settings.is_transposed ? transposed_convolution(x.array, weight, settings)
                                         : conv(x, weight,
                                                {.strides = given.stride,
                                                 .padding = given.padding,
                                                 .dilation = given.dilation,
                                                 .groups = given.groups});
  return with_some_steps(x.array, bias ? y + along_channels(*bias, y) : y);
}

Array pool_layer(Operand x, int rank, bool takes_maximum, const PerAxis& window,
                 const nn::PoolOptions& options) {
  const Entered entered(x);
  require_spatial_axes(takes_maximum ? "MaxPool" : "AvgPool", x.array, rank);
  return with_some_steps(x.array, (takes_maximum ? max_pool : avg_pool)(
                                      x, window,
                                      {.strides = options.stride,
                                       .padding = options.padding,
                                       .count_include_pad = options.count_include_pad}));
}

Array adaptive_avg_pool(Operand x, int rank, const PerAxis& sizes) {
  const Entered entered(x);
  require_spatial_axes("AdaptiveAvgPool", x.array, rank);
  const auto counts = for_each_axis("size", sizes.values, rank);
  require_positive("AdaptiveAvgPool", counts);
  Array y = at_least_f32(x.array);
  std::vector<int> whole_axes;
  for (int i = 0; i < rank; ++i) {
    if (counts[i] == 1) {
      whole_axes.push_back(2 + i);
      continue;
    }
    y = moveaxis(averaged_in_parts(moveaxis(y, 2 + i, -1), counts[i]), -1, 2 + i);
  }
  y = mean(y, whole_axes, keepdims);
  return is_floating(x.array.dtype()) ? y.astype(x.array.dtype()) : y;
}

}  // namespace cotan::detail
