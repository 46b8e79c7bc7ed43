// Layers that normalise. They need no key, so they are ready once they have their sizes.
#pragma once

#include <cotan/nn/model.hpp>

namespace cotan {
namespace nn {

struct NormOptions {
  detail::NamedOnly named_only = {};
  double eps = 1e-5;
  bool affine = true;  // it has a weight
  bool bias = true;    // and then a bias too
};

struct RMSNormOptions {
  detail::NamedOnly named_only = {};
  std::optional<double> eps = {};  // by default, the epsilon of the input's dtype
  bool affine = true;
};

struct BatchNormOptions {
  detail::NamedOnly named_only = {};
  double eps = 1e-5;
  double momentum = 0.1;  // the share of each batch in the running statistics
  bool affine = true;
};

}  // namespace nn

namespace detail {

class LayerNormLayer : public Configured<1, nn::NormOptions> {
 public:
  static constexpr bool needs_key = false;
  std::optional<Array> weight, bias;

  Array operator()(Operand x) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(weight, bias, settings_); }
  static constexpr const char* field_names[] = {"weight", "bias", "settings"};
};

class RMSNormLayer : public Configured<1, nn::RMSNormOptions> {
 public:
  static constexpr bool needs_key = false;
  std::optional<Array> weight;

  Array operator()(Operand x) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(weight, settings_); }
  static constexpr const char* field_names[] = {"weight", "settings"};
};

class GroupNormLayer : public Configured<2, nn::NormOptions> {
 public:
  static constexpr bool needs_key = false;
  std::optional<Array> weight, bias;

  Array operator()(Operand x) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(weight, bias, settings_); }
  static constexpr const char* field_names[] = {"weight", "bias", "settings"};
};

class BatchNormLayer : public Configured<1, nn::BatchNormOptions> {
 public:
  static constexpr bool needs_key = false;
  std::optional<Array> weight, bias;
  // The count is a float, as every array of a differentiated model must be.
  nn::Frozen<Array> running_mean, running_var, num_batches_tracked;

  /// Normalises by the running statistics.
  Array operator()(Operand x) const;
  /// Normalises by those of `x`, and moves the running ones towards them.
  Array train(Operand x);

  void initialize(const Key& key);
  auto fields() {
    return std::tie(weight, bias, running_mean, running_var, num_batches_tracked, settings_);
  }
  static constexpr const char* field_names[] = {
      "weight", "bias", "running_mean", "running_var", "num_batches_tracked", "settings"};
};

template <class Layer, std::int64_t Width>
struct OnLastAxis : Sized<Layer, Width> {
  using Sized<Layer, Width>::Sized;
  using Layer::operator();

  template <Extent... Ds>
    requires(Width != nn::dynamic)
  auto operator()(const Tensor<Ds...>& x, Location at = Location::current()) const {
    return detail::layer_result<detail::with_features<Width, Width, Ds...>()>(
        (*this)(Operand(x, at)), at);
  }
};

}  // namespace detail

namespace nn {

/// Gives the last axis a mean of 0 and a variance of 1, and then a weight and a bias.
template <std::int64_t Width = dynamic>
struct LayerNorm : detail::OnLastAxis<detail::LayerNormLayer, Width> {
  using detail::OnLastAxis<detail::LayerNormLayer, Width>::OnLastAxis;
};

/// Gives the last axis a mean square of 1, and then a weight.
template <std::int64_t Width = dynamic>
struct RMSNorm : detail::OnLastAxis<detail::RMSNormLayer, Width> {
  using detail::OnLastAxis<detail::RMSNormLayer, Width>::OnLastAxis;
};

/// Normalises each group of channels, which are axis 1, in each example.
template <std::int64_t Groups = dynamic, std::int64_t Channels = dynamic>
struct GroupNorm : detail::Sized<detail::GroupNormLayer, Groups, Channels> {
  static_assert(Groups != 0 && Channels % Groups == 0,
                "cotan: the groups must divide the channels");
  using detail::Sized<detail::GroupNormLayer, Groups, Channels>::Sized;
  using detail::GroupNormLayer::operator();

  template <Extent... Ds>
    requires(Channels != dynamic)
  auto operator()(const Tensor<Ds...>& x, Location at = Location::current()) const {
    return detail::layer_result<detail::with_channels<Channels, Ds...>()>((*this)(Operand(x, at)),
                                                                          at);
  }
};

/// Normalises each channel, which is axis 1, over the batch and any further axes.
template <std::int64_t Channels = dynamic>
struct BatchNorm : detail::Sized<detail::BatchNormLayer, Channels> {
  using detail::Sized<detail::BatchNormLayer, Channels>::Sized;
  using detail::BatchNormLayer::train;
  using detail::BatchNormLayer::operator();

  template <Extent... Ds>
    requires(Channels != dynamic)
  auto operator()(const Tensor<Ds...>& x, Location at = Location::current()) const {
    return detail::layer_result<detail::with_channels<Channels, Ds...>()>((*this)(Operand(x, at)),
                                                                          at);
  }
  template <Extent... Ds>
    requires(Channels != dynamic)
  auto train(const Tensor<Ds...>& x, Location at = Location::current()) {
    return detail::layer_result<detail::with_channels<Channels, Ds...>()>(train(Operand(x, at)),
                                                                          at);
  }
};

}  // namespace nn
}  // namespace cotan
