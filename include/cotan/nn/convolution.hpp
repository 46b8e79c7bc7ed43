// Convolution and pooling layers. Their arrays are a batch, channels, and then the spatial axes.
//
// Template arguments come in PyTorch's order, and each holds for every spatial axis. For sizes that
// differ by axis or come at run time, leave them out:
// `Conv2d<>{key, 3, 16, {5, 3}, {.stride = 2}}`.
#pragma once

#include <cotan/convolution.hpp>
#include <cotan/detail/layer.hpp>

namespace cotan {
namespace nn {

/// For a convolution whose template arguments give the rest.
struct FixedConvOptions {
  detail::NamedOnly named_only = {};
  std::int64_t groups = 1;
  bool bias = true;
};

struct ConvOptions {
  detail::NamedOnly named_only = {};
  PerAxis stride = 1;
  Padding padding = 0;         // "SAME", and uneven sides, only where it is not transposed
  PerAxis output_padding = 0;  // only where it is
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

struct PoolOptions {
  detail::NamedOnly named_only = {};
  std::optional<PerAxis> stride = {};  // by default, the window
  Padding padding = 0;
  bool count_include_pad = true;  // in an average
};

}  // namespace nn

namespace detail {

struct ConvSettings {
  int rank = 0;
  bool is_transposed = false;
  PerAxis kernel = 1;
  nn::ConvOptions given = {};
};

class ConvLayer : public Configured<2, ConvSettings> {
 public:
  Array weight;  // outputs, inputs in a group and the window; if transposed, inputs come first
  std::optional<Array> bias;

  Array operator()(Operand x) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(weight, bias, settings_); }
  static constexpr const char* field_names[] = {"weight", "bias", "settings"};

 protected:
  void configure(std::int64_t inputs, std::int64_t outputs, const ConvSettings& settings,
                 const Key* key, Location location);
};

/// How a window moves along each spatial axis.
struct Sliding {
  std::int64_t window, stride, padding, dilation = 1, output_padding = 0;
  bool is_transposed = false;

  [[nodiscard]] constexpr std::int64_t span() const { return dilation * (window - 1) + 1; }
  [[nodiscard]] constexpr bool keeps_sizes() const {
    return stride == 1 && 2 * padding + 1 == span() && output_padding == 0;
  }
  [[nodiscard]] constexpr std::int64_t steps(std::int64_t size) const {
    if (is_transposed) return (size - 1) * stride - 2 * padding + span() + output_padding;
    return size + 2 * padding < span() ? 0 : (size + 2 * padding - span()) / stride + 1;
  }
};

/// Not valid where a name would change its size, which no type can say.
template <int rank, Sliding sliding, Extent Channels, Extent... Ds>
constexpr Extents after_sliding() {
  constexpr Extents given = extents_of<Ds...>;
  static_assert(given.rank == rank + 2,
                "cotan: this layer takes a Tensor of a batch, channels and its spatial axes");
  constexpr Extents result = [&] {
    Extents sizes = Extents().add(given.at[0]).add(Channels);
    for (int i = 2; i < given.rank; ++i) {
      if (given.at[i].is_named() && !sliding.keeps_sizes()) return sizes.unless(true);
      sizes.add(given.at[i].is_named() ? given.at[i] : Extent(sliding.steps(given.at[i].size)));
    }
    return sizes;
  }();
  static_assert(result.count(0) <= given.count(0),
                "cotan: this Tensor is smaller than the layer's window");
  return result;
}

template <Extents E>
auto slid_result(Array result, Location location) {
  if constexpr (E.is_valid)
    return detail::layer_result<E>(std::move(result), location);
  else
    return result;
}

template <int rank, std::int64_t In, std::int64_t Out, Sliding sliding>
class Conv : public ConvLayer {
  static constexpr bool is_fixed = In != nn::dynamic;
  static_assert(!is_fixed || (Out > 0 && sliding.window > 0 && sliding.stride > 0),
                "cotan: a convolution takes its inputs, outputs and kernel as template arguments, "
                "or none of them");

 public:
  Conv() {
    if constexpr (is_fixed) configure(In, Out, fixed({}), nullptr, Location());
  }
  explicit Conv(const nn::FixedConvOptions& options, Location at = Location::current())
    requires is_fixed
  {
    configure(In, Out, fixed(options), nullptr, at);
  }
  template <std::same_as<Key> K>  // or clang would take braced options for a Key too
  explicit Conv(const K& key, const nn::FixedConvOptions& options = {},
                Location at = Location::current())
    requires is_fixed
  {
    configure(In, Out, fixed(options), &key, at);
  }
  Conv(std::int64_t inputs, std::int64_t outputs, const PerAxis& kernel,
       const nn::ConvOptions& options = {}, Location at = Location::current())
    requires(!is_fixed)
  {
    configure(inputs, outputs, {rank, sliding.is_transposed, kernel, options}, nullptr, at);
  }
  Conv(const Key& key, std::int64_t inputs, std::int64_t outputs, const PerAxis& kernel,
       const nn::ConvOptions& options = {}, Location at = Location::current())
    requires(!is_fixed)
  {
    configure(inputs, outputs, {rank, sliding.is_transposed, kernel, options}, &key, at);
  }

  using ConvLayer::operator();
  template <Extent... Ds>
    requires is_fixed
  auto operator()(const Tensor<Ds...>& x, Location at = Location::current()) const {
    (void)detail::with_channels<In, Ds...>();
    return detail::slid_result<detail::after_sliding<rank, sliding, Out, Ds...>()>(
        (*this)(Operand(x, at)), at);
  }

 private:
  static ConvSettings fixed(const nn::FixedConvOptions& options) {
    return {rank,
            sliding.is_transposed,
            sliding.window,
            {.stride = sliding.stride,
             .padding = sliding.padding,
             .output_padding = sliding.output_padding,
             .dilation = sliding.dilation,
             .groups = options.groups,
             .bias = options.bias}};
  }
};

Array pool_layer(Operand x, int rank, bool takes_maximum, const PerAxis& window,
                 const nn::PoolOptions& options);
Array adaptive_avg_pool(Operand x, int rank, const PerAxis& sizes);

template <int rank, bool takes_maximum, Sliding sliding>
class Pooling {
  static constexpr bool is_fixed = sliding.window != nn::dynamic;

 public:
  Pooling() = default;
  explicit Pooling(PerAxis window, nn::PoolOptions options = {})
    requires(!is_fixed)
      : window_(std::move(window)), options_(std::move(options)) {}

  Array operator()(Operand x) const {
    return detail::pool_layer(std::move(x), rank, takes_maximum, window_, options_);
  }
  template <Extent Batch, Extent Channels, Extent... Ds>
    requires is_fixed
  auto operator()(const Tensor<Batch, Channels, Ds...>& x,
                  Location at = Location::current()) const {
    return detail::slid_result<
        detail::after_sliding<rank, sliding, Channels, Batch, Channels, Ds...>()>(
        (*this)(Operand(x, at)), at);
  }

  auto fields() { return std::tie(window_, options_); }

 private:
  Static<PerAxis> window_ = PerAxis(sliding.window);
  Static<nn::PoolOptions> options_ =
      nn::PoolOptions{.stride = sliding.stride, .padding = sliding.padding};
};

template <int rank, std::int64_t Size>
class AdaptivePooling {
 public:
  AdaptivePooling() = default;
  explicit AdaptivePooling(PerAxis sizes)
    requires(Size == nn::dynamic)
      : sizes_(std::move(sizes)) {}

  Array operator()(Operand x) const {
    return detail::adaptive_avg_pool(std::move(x), rank, sizes_);
  }
  template <Extent Batch, Extent Channels, Extent... Ds>
    requires(Size != nn::dynamic)
  auto operator()(const Tensor<Batch, Channels, Ds...>& x,
                  Location at = Location::current()) const {
    static_assert(sizeof...(Ds) == rank,
                  "cotan: this layer takes a Tensor of a batch, channels and its spatial axes");
    return Tensor<Batch, Channels, Extent(Size + 0 * Ds.size)...>((*this)(Operand(x, at)), at);
  }

  auto fields() { return std::tie(sizes_); }

 private:
  Static<PerAxis> sizes_ = PerAxis(Size);
};

}  // namespace detail

namespace nn {

#define COTAN_LAYERS_OF_RANK(N)                                                                   \
  template <std::int64_t In = dynamic, std::int64_t Out = dynamic, std::int64_t Kernel = dynamic, \
            std::int64_t Stride = 1, std::int64_t Pad = 0, std::int64_t Dilation = 1>             \
  using Conv##N##d = detail::Conv<N, In, Out, detail::Sliding{Kernel, Stride, Pad, Dilation}>;    \
  template <std::int64_t In = dynamic, std::int64_t Out = dynamic, std::int64_t Kernel = dynamic, \
            std::int64_t Stride = 1, std::int64_t Pad = 0, std::int64_t OutputPad = 0>            \
  using ConvTranspose##N##d =                                                                     \
      detail::Conv<N, In, Out, detail::Sliding{Kernel, Stride, Pad, 1, OutputPad, true}>;         \
  template <std::int64_t Window = dynamic, std::int64_t Stride = Window, std::int64_t Pad = 0>    \
  using MaxPool##N##d = detail::Pooling<N, true, detail::Sliding{Window, Stride, Pad}>;           \
  template <std::int64_t Window = dynamic, std::int64_t Stride = Window, std::int64_t Pad = 0>    \
  using AvgPool##N##d = detail::Pooling<N, false, detail::Sliding{Window, Stride, Pad}>;          \
  template <std::int64_t Size = dynamic>                                                          \
  using AdaptiveAvgPool##N##d = detail::AdaptivePooling<N, Size>;

/// Conv1d, ConvTranspose1d, MaxPool1d, AvgPool1d and AdaptiveAvgPool1d, and the same for 2 and 3.
COTAN_LAYERS_OF_RANK(1)
COTAN_LAYERS_OF_RANK(2)
COTAN_LAYERS_OF_RANK(3)
#undef COTAN_LAYERS_OF_RANK

}  // namespace nn
}  // namespace cotan
