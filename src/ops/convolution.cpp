// A convolution is a product of the input's patches with the kernel, and the kernel's gradient is a
// product of their transpose with the result's. The input's gradient is a convolution again.
#include "ops/convolution.hpp"

#include "ops/products.hpp"

#include <cotan/products.hpp>

#include <algorithm>

namespace cotan::detail {
namespace {

using In = const Array&;

// With fewer, the tiles of a product are mostly empty, and a sum of terms does better.
constexpr std::int64_t fewest_features_in_a_group = 4, fewest_multiplies = 4096;
constexpr std::int64_t fewest_steps_in_an_image = 32;  // for it to be a product of its own
// A small kernel's gradient is summed over parts of the batch, so that threads have work.
constexpr std::int64_t most_parts = 16, largest_kernel_in_parts = 1 << 15;

extern const Primitive convolution_p, kernel_gradient_p;

struct Sizes {
  Sizes(const Params& params, const Shape& input, Dim feature_count)
      : slides(slides_of(params)),
        steps(steps_of(params)),
        batch(input[0]),
        groups(input[input.size() - 2]),
        channels(input.back()),
        features(feature_count) {
    for (const Slide& slide : slides) window.push_back(slide.window);
  }

  [[nodiscard]] Shape result() const { return joined({batch, steps, groups, features}); }
  [[nodiscard]] Shape kernel() const { return joined({groups, window, channels, features}); }
  [[nodiscard]] Dim rows() const { return batch * steps.count(); }
  [[nodiscard]] Dim depth() const { return window.count() * channels; }
  [[nodiscard]] std::int64_t rank() const { return std::ssize(slides); }

  [[nodiscard]] bool suits_a_product(DType dtype) const {
    return is_floating(dtype) && !known_at_most(rows(), 1) && !known_at_most(depth(), 1) &&
           !known_at_most(features, groups == 1 ? 1 : fewest_features_in_a_group - 1) &&
           !known_at_most(rows() * depth() * features, fewest_multiplies);
  }

  Slides slides;
  Shape steps, window;
  Dim batch, groups, channels, features;
};

// The flat positions of a view with these sizes and strides, in the view's shape.
Array offsets(const Shape& sizes, const Shape& strides) {
  Array total = constant_like(0, zeros_of({i64}));
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    if (sizes[axis] != 1) total += iota(sizes[axis], i64, axis, sizes.size()) * strides[axis];
  return broadcast_to(total, sizes);
}

// The input with its padding, and the strides in it.
struct Patches {
  Patches(In x, const Sizes& sizes, std::size_t first_spatial = 1)
      : source(padded(x, first_spatial, sizes.slides)) {
    const Shape strides = row_major_strides(shape_of(source));
    for (std::size_t i = 0; i < sizes.slides.size(); ++i) {
      step.push_back(strides[first_spatial + i] * sizes.slides[i].stride);
      window.push_back(strides[first_spatial + i] * sizes.slides[i].dilation);
    }
    image = strides[0];
    group = sizes.channels;
  }

  Array source;
  Dim image, group;
  Shape step, window;
};

// Axes: batch, steps..., window..., group, channel, and one for the features.
Array terms_of(In x, const Sizes& sizes) {
  return expand_dims(windows(padded(x, 1, sizes.slides), 1, sizes.slides, sizes.steps), -1);
}

Ints axes_from(std::int64_t first, std::int64_t count) {
  Ints axes = first_axes(count);
  for (std::int64_t& axis : axes) axis += first;
  return axes;
}

bool is_transposed_view(In x) { return Trace::origin_of(x).primitive == &transpose_p; }

// Where the channels come first in memory, each image is the kernel, as it lies, times its patches.
// Nothing is then transposed. It gives an empty handle where that does not hold, or does not pay.
Array convolve_channels_first(In x, In kernel, const Sizes& sizes) {
  const std::int64_t rank = sizes.rank();
  if (!is_transposed_view(kernel) ||
      known_at_most(sizes.steps.count(), sizes.batch == 1 ? 1 : fewest_steps_in_an_image - 1))
    return {};
  const auto with_spatial_axes = [&](Ints first, std::int64_t spatial) {
    first.append(axes_from(spatial, rank));
    return first;
  };
  const Array images = transpose(x, Axes(with_spatial_axes({0, rank + 1, rank + 2}, 1))),
              weights = transpose(kernel, Axes(with_spatial_axes({0, rank + 2, rank + 1}, 1)));
  if (is_transposed_view(images) || is_transposed_view(weights)) return {};

  const Patches patches(images, sizes, 3);
  const Shape strides = row_major_strides(shape_of(patches.source));
  const Array columns = offsets(joined({sizes.batch, sizes.groups, sizes.steps}),
                                joined({strides[0], strides[1], patches.step}));
  const Array depths =
      offsets(joined({sizes.channels, sizes.window}), joined({strides[2], patches.window}));
  const Array product = product_with_gathered(
      reshape(weights, {1, sizes.groups, sizes.features, sizes.depth()}), patches.source,
      ravel(depths), reshape(columns, {sizes.batch, sizes.groups, 1, sizes.steps.count()}));
  Ints order = with_spatial_axes({0}, 3);
  order.append(Ints{1, 2});
  return transpose(
      reshape(product, joined({sizes.batch, sizes.groups, sizes.features, sizes.steps})),
      Axes(order));
}

Array expand_convolution(In x, In kernel, const Sizes& sizes) {
  const std::int64_t rank = sizes.rank();
  if (!sizes.suits_a_product(spec_of(x).dtype)) {
    Ints summed = axes_from(1 + rank, rank);
    summed.push_back(2 + 2 * rank);
    return reduce(loops::Reduction::sum, terms_of(x, sizes) * moveaxis(kernel, 0, rank), summed);
  }
  if (Array direct = convolve_channels_first(x, kernel, sizes); direct.has_value()) return direct;
  const Patches patches(x, sizes);
  const Array rows = offsets(joined({sizes.groups, sizes.batch, sizes.steps}),
                             joined({patches.group, patches.image, patches.step}));
  const Array depths = offsets(joined({sizes.window, sizes.channels}), joined({patches.window, 1}));
  const Array product = gathered_product(
      patches.source, reshape(rows, {sizes.groups, sizes.rows(), 1}), ravel(depths),
      reshape(kernel, {sizes.groups, sizes.depth(), sizes.features}));
  return reshape(sizes.groups == 1 ? product : swapaxes(product, 0, 1), sizes.result());
}

std::int64_t parts_of_batch(const Sizes& sizes) {
  if (!sizes.batch.is_constant() || !known_at_most(sizes.kernel().count(), largest_kernel_in_parts))
    return 1;
  std::int64_t parts = most_parts;
  while (sizes.batch % parts != 0) --parts;
  return parts;
}

Array expand_kernel_gradient(In x, In cotangent, const Sizes& sizes) {
  const std::int64_t rank = sizes.rank();
  if (!sizes.suits_a_product(spec_of(x).dtype)) {
    const Shape spread = joined(
        {sizes.batch, sizes.steps, std::vector<Dim>(rank, 1), sizes.groups, 1, sizes.features});
    return moveaxis(reduce(loops::Reduction::sum, terms_of(x, sizes) * reshape(cotangent, spread),
                           first_axes(1 + rank)),
                    rank, 0);
  }
  const Patches patches(x, sizes);
  const Dim parts = parts_of_batch(sizes), images = sizes.batch / parts;
  const Array rows = offsets(joined({parts, sizes.groups, sizes.window, sizes.channels}),
                             joined({images * patches.image, patches.group, patches.window, 1}));
  const Array depths =
      offsets(joined({images, sizes.steps}), joined({patches.image, patches.step}));
  const Array by_part =
      reshape(cotangent, {parts, images * sizes.steps.count(), sizes.groups, sizes.features});
  const Array product =
      gathered_product(patches.source, reshape(rows, {parts, sizes.groups, sizes.depth(), 1}),
                       ravel(depths), swapaxes(by_part, 1, 2));
  return reshape(reduce(loops::Reduction::sum, product, {0}), sizes.kernel());
}

// The cotangent of an input of this shape.
Array input_gradient(In cotangent, In kernel, const Params& params, const Shape& input) {
  Slides slides = slides_of(params);
  Ints spreads;
  for (std::size_t i = 0; i < slides.size(); ++i) {
    Slide& slide = slides[i];
    spreads.push_back(std::exchange(slide.stride, 1));
    slide.after = input[1 + i] + slide.before - 1 - (shape_of(cotangent)[1 + i] - 1) * spreads[i];
    slide.before = slide.span() - 1 - slide.before;
  }
  return convolve(cotangent, reversed_kernel(kernel), slides, spreads);
}

Array bilinear_jvp(const Tangents& op) {
  const auto term = [&](In a, In b) {
    return a.has_value() && b.has_value() ? bind_one(op.primitive, {a, b}, op.params) : Array();
  };
  return add_tangents(term(op[0], op.tangents[1]), term(op.tangents[0], op[1]));
}

// Lanes with kernels of their own are more groups.
Array merge_lanes(In lanes, std::int64_t axis) {
  Shape shape = reduced_shape(shape_of(lanes), {0}, false);
  shape[axis] *= shape_of(lanes)[0];
  return reshape(moveaxis(lanes, 0, axis), shape);
}

Array split_lanes(In merged, std::int64_t axis, Dim lanes, Dim each) {
  Shape shape = shape_of(merged);
  shape[axis] = each;
  shape.insert(axis, lanes);
  return moveaxis(reshape(merged, shape), axis, 0);
}

const Primitive convolution_p{
    .name = "convolution",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      return {{in[0]->dtype, Sizes(params, in[0]->shape, in[1]->shape.back()).result()}};
    },
    .jvp = bilinear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          if (op.is_linear(0))
            op.add(0, input_gradient(op.cotangent(), op[1], op.params, op.spec(0).shape));
          else
            op.add(1, bind_one(kernel_gradient_p, {op[0], op.cotangent()}, op.params));
        },
    .batch =
        [](const Batching& op) {
          const std::int64_t axis = op.is_batched[1] ? std::ssize(op.specs[0]->shape) - 2 : 0;
          const Array kernel = op.is_batched[1] ? merge_lanes(op[1], 0) : op[1];
          return split_lanes(
              bind_one(op.primitive, {merge_lanes(op.spread(0), axis), kernel}, op.params), axis,
              op.size, op.specs[0]->shape[axis]);
        },
    .expand = [](const Application& op) -> Arrays {
      return {expand_convolution(op[0], op[1], {op.params, shape_of(op[0]), op[1].shape(-1)})};
    },
};

// Its operands are the input and the result's cotangent.
const Primitive kernel_gradient_p{
    .name = "kernel_gradient",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      return {{in[0]->dtype, Sizes(params, in[0]->shape, in[1]->shape.back()).kernel()}};
    },
    .jvp = bilinear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          if (op.is_linear(0))
            op.add(0, input_gradient(op[1], op.cotangent(), op.params, op.spec(0).shape));
          else
            op.add(1, bind_one(convolution_p, {op[0], op.cotangent()}, op.params));
        },
    .batch =
        [](const Batching& op) {
          const std::int64_t axis = std::ssize(op.specs[0]->shape) - 2;
          const Arrays merged{merge_lanes(op.spread(0), axis), merge_lanes(op.spread(1), axis)};
          return split_lanes(bind_one(op.primitive, merged, op.params), 0, op.size,
                             op.specs[0]->shape[axis]);
        },
    .expand = [](const Application& op) -> Arrays {
      return {expand_kernel_gradient(op[0], op[1], {op.params, shape_of(op[0]), op[1].shape(-1)})};
    },
};

const Savable convolution_primitives{&convolution_p, &kernel_gradient_p};

// Most of an input that is spread out by `u` is zeros, and each result meets only every u-th tap.
// So the `u` phases become features of a convolution with a shorter window, and are interleaved.
Array convolve_by_phases(In x, In kernel, const Slides& slides, const Ints& spreads,
                         const Shape& steps) {
  const auto rank = std::ssize(slides);
  Slides to_whole_phases(slides.size()), shorter(slides.size());
  Shape taps_and_phases, taps, blocks, lengths;
  Ints skipped, kernel_order{0}, result_order{0};
  for (std::int64_t i = 0; i < rank; ++i) {
    const std::int64_t u = spreads[i], count = (slides[i].window + u - 1) / u;
    const std::int64_t before = floor_divided(slides[i].before, u);
    skipped.push_back(u * before + u - 1 - slides[i].before);
    blocks.push_back(floor_divided(steps[i] + skipped[i] + u - 1, u));
    lengths.push_back(blocks[i] * u);
    taps.push_back(count);
    taps_and_phases.append(Shape{count, u});
    to_whole_phases[i].after = count * u - slides[i].window;
    shorter[i] = {count, 1, slides[i].dilation, before, 0};
    shorter[i].after = blocks[i] + shorter[i].span() - 1 - before - shape_of(x)[1 + i];
    kernel_order.push_back(1 + 2 * i);
    result_order.append(Ints{1 + i, 2 + rank + i});
  }
  Ints phase_axes;
  for (std::int64_t i = 0; i < rank; ++i) phase_axes.push_back(2 + 2 * i);
  kernel_order.push_back(1 + 2 * rank);
  kernel_order.append(phase_axes);
  kernel_order.push_back(2 + 2 * rank);
  result_order.append(Ints{1 + rank, 2 + 2 * rank});

  const Dim batch = x.shape(0), groups = kernel.shape(0), channels = kernel.shape(-2),
            features = kernel.shape(-1);
  const Shape phases = std::vector(spreads.begin(), spreads.end());
  const Array split = reshape(padded(kernel, 1, to_whole_phases),
                              joined({groups, taps_and_phases, channels, features}));
  const Array by_phase = reshape(transpose(flip(split, Axes(phase_axes)), Axes(kernel_order)),
                                 joined({groups, taps, channels, phases.count() * features}));
  Array y = convolve(x, by_phase, shorter, Ints(rank, 1));
  y = transpose(reshape(y, joined({batch, blocks, groups, phases, features})), Axes(result_order));
  y = reshape(y, joined({batch, lengths, groups, features}));
  for (std::int64_t i = 0; i < rank; ++i) y = slice_along(y, 1 + i, skipped[i], steps[i]);
  return y;
}

}  // namespace

Array convolve(In x, In kernel, Slides slides, const Ints& spreads) {
  Shape steps;
  bool is_spread = false, has_phases = true;
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Dim size = shape_of(x)[1 + i];
    steps.push_back(slides[i].steps(size == 0 ? size : (size - 1) * spreads[i] + 1));
    is_spread |= spreads[i] > 1;
    has_phases &= slides[i].stride == 1 && (spreads[i] == 1 || slides[i].dilation == 1);
  }
  const Spec result{spec_of(x).dtype,
                    joined({x.shape(0), steps, kernel.shape(0), kernel.shape(-1)})};
  check_size(result);
  if (result.shape.contains(0) || shape_of(x).contains(0)) return zeros_of(result);
  if (is_spread && has_phases) return convolve_by_phases(x, kernel, slides, spreads, steps);

  const Array source = cropped(spread_out(x, 1, spreads), 1, slides);
  if (shape_of(source).contains(0)) return zeros_of(result);
  return bind_one(convolution_p, {source, kernel}, encode_slides(slides, steps));
}

Array reversed_kernel(In kernel) {
  return matrix_transpose(flip(kernel, Axes(axes_from(1, kernel.ndim() - 3))));
}

}  // namespace cotan::detail
