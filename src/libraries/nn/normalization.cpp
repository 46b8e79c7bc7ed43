#include "libraries/nn/checks.hpp"

#include <cotan/nn/normalization.hpp>

namespace cotan::detail {
namespace layers {
namespace {

void require_eps(std::string_view layer, double eps) {
  if (!(eps >= 0)) reject("{} needs an .eps of at least 0, not {}", layer, eps);
}

// The variance is that of the centred values, so a large mean costs no accuracy.
struct Moments {
  Array average, centred, variance;

  Moments(In x, const Axes& axes)
      : average(mean(at_least_f32(x), axes, keepdims)),
        centred(x - average),
        variance(mean(square(centred), axes, keepdims)) {}

  Array standardized(double eps) const { return centred * rsqrt(variance + eps); }
};

Array in_dtype_of(In x, In result, const std::optional<Array>& weight) {
  if (!is_floating(x.dtype())) return result;
  return result.astype(weight ? promote_types(x.dtype(), weight->dtype()) : x.dtype());
}

Array affine_in_channels(In x, Array y, const std::optional<Array>& weight,
                         const std::optional<Array>& bias) {
  if (weight) y *= along_channels(*weight, x);
  if (bias) y += along_channels(*bias, x);
  return in_dtype_of(x, y, weight);
}

void require_input(std::string_view layer, bool has_sizes, In x, std::int64_t axis, Dim size) {
  if (!has_sizes) reject("this {}<> was given no sizes", layer);
  require_size(layer, x, axis < 0 ? 1 : 2, axis, size);
}

}  // namespace
}  // namespace layers

using namespace layers;

void LayerNormLayer::initialize(const Key& /*key*/) {
  require_positive("LayerNorm", sizes());
  require_eps("LayerNorm", options().eps);
  if (options().affine) weight = ones(sizes()[0]);
  if (options().affine && options().bias) bias = zeros(sizes()[0]);
}

Array LayerNormLayer::operator()(Operand x) const {
  const Entered entered(x);
  require_input("LayerNorm", has_sizes(), x.array, -1, sizes()[0]);
  Array y = Moments(x.array, -1).standardized(options().eps);
  if (weight) y *= *weight;
  if (bias) y += *bias;
  return in_dtype_of(x.array, y, weight);
}

void RMSNormLayer::initialize(const Key& /*key*/) {
  require_positive("RMSNorm", sizes());
  require_eps("RMSNorm", options().eps.value_or(0));
  if (options().affine) weight = ones(sizes()[0]);
}

Array RMSNormLayer::operator()(Operand x) const {
  const Entered entered(x);
  require_input("RMSNorm", has_sizes(), x.array, -1, sizes()[0]);
  const Array wide = at_least_f32(x.array);
  const Array y = wide * rsqrt(mean(square(wide), -1, keepdims) +
                               options().eps.value_or(finfo(wide.dtype()).eps));
  return in_dtype_of(x.array, weight ? y * *weight : y, weight);
}

void GroupNormLayer::initialize(const Key& /*key*/) {
  require_positive("GroupNorm", sizes());
  require_eps("GroupNorm", options().eps);
  const auto [groups, channels] = sizes();
  if (channels % groups != 0)
    reject("GroupNorm cannot cut {} channels into {} groups", channels, groups);
  if (options().affine) weight = ones(channels);
  if (options().affine && options().bias) bias = zeros(channels);
}

Array GroupNormLayer::operator()(Operand x) const {
  const Entered entered(x);
  const auto [groups, channels] = sizes();
  require_input("GroupNorm", has_sizes(), x.array, 1, channels);
  Shape group = x.array.shape();
  group[0] = 1;
  group[1] = channels / groups;
  const Array grouped = x.array.reshape({x.array.shape(0), groups, group.count()});
  const Array y = Moments(grouped, -1).standardized(options().eps).reshape(x.array.shape());
  return affine_in_channels(x.array, y, weight, bias);
}

void BatchNormLayer::initialize(const Key& /*key*/) {
  require_positive("BatchNorm", sizes());
  require_eps("BatchNorm", options().eps);
  if (const double share = options().momentum; !(share >= 0 && share <= 1))
    reject("BatchNorm needs a .momentum from 0 to 1, not {}", share);
  if (options().affine) weight = ones(sizes()[0]);
  if (options().affine) bias = zeros(sizes()[0]);
  running_mean = zeros(sizes()[0]);
  running_var = ones(sizes()[0]);
  num_batches_tracked = zeros({});
}

Array BatchNormLayer::operator()(Operand x) const {
  const Entered entered(x);
  require_input("BatchNorm", has_sizes(), x.array, 1, sizes()[0]);
  Array scale = rsqrt(at_least_f32(running_var.get()) + options().eps);
  if (weight) scale *= *weight;
  const Array centred = at_least_f32(x.array) - along_channels(running_mean.get(), x.array);
  const Array y = centred * along_channels(scale, x.array);
  return in_dtype_of(x.array, bias ? y + along_channels(*bias, x.array) : y, weight);
}

Array BatchNormLayer::train(Operand x) {
  const Entered entered(x);
  require_input("BatchNorm", has_sizes(), x.array, 1, sizes()[0]);
  std::vector<int> others{0};
  Dim count = x.array.shape(0);
  for (int axis = 2; axis < x.array.ndim(); ++axis) {
    others.push_back(axis);
    count *= x.array.shape(axis);
  }
  constexpr const char* too_few = "BatchNorm needs at least 2 values of each channel to train on";
  if (!count.is_constant())
    debug::check(Array(count) >= 2, too_few);
  else if (count < 2)
    reject("{}, not {}", too_few, type_of(x.array));

  const Moments batch(x.array, others);
  const auto move_towards = [&](nn::Frozen<Array>& running, In latest) {
    const Array old = running.get();
    running = (old + options().momentum * (stop_gradient(ravel(latest)) - old)).astype(old.dtype());
  };
  move_towards(running_mean, batch.average);
  move_towards(running_var, batch.variance * (1.0 * count / (count - 1)));
  num_batches_tracked = num_batches_tracked.get() + 1;
  return affine_in_channels(x.array, batch.standardized(options().eps), weight, bias);
}

}  // namespace cotan::detail
