// What the layers share. Each is a compiled class that works on arrays, under a thin template that
// takes its sizes from its arguments, or else from a constructor.
#pragma once

#include <cotan/random.hpp>
#include <cotan/tensor.hpp>

namespace cotan {
namespace nn {
/// As a layer's template argument, a size that its constructor gives. So a layer is made as
/// `Layer<sizes...>(key, options)` or `Layer<>(key, sizes..., options)`. The options may be left
/// out, and so may the key, if `init` is to make the weights.
inline constexpr std::int64_t dynamic = -1;
}  // namespace nn

namespace detail {

/// A layer of cotan's. Its `initialize` makes all of its parts.
struct BuiltInLayer {};

template <std::size_t count, class LayerOptions>
class Configured : public BuiltInLayer {
 public:
  using Options = LayerOptions;
  static constexpr bool needs_key = true;

  /// False for a layer of run-time sizes that was default-constructed.
  [[nodiscard]] bool has_sizes() const { return settings_.value.has_sizes; }

 protected:
  struct Settings {
    bool has_sizes = false;
    std::array<std::int64_t, count> sizes = {};
    Options options = {};
  };

  [[nodiscard]] const std::array<std::int64_t, count>& sizes() const {
    return settings_.value.sizes;
  }
  [[nodiscard]] const Options& options() const { return settings_.value.options; }

  Static<Settings> settings_;
};

template <std::int64_t>
using SizeArgument = std::int64_t;

/// Gives a layer its constructors. With no key, one that needs a key waits for `nn::init`.
template <class Layer, std::int64_t... Sizes>
class Sized : public Layer {
 public:
  using typename Layer::Options;
  static constexpr bool is_fixed = ((Sizes != nn::dynamic) && ...);
  static_assert(is_fixed || ((Sizes == nn::dynamic) && ...),
                "cotan: a layer takes all of its sizes as template arguments, or none");

  Sized() {
    if constexpr (is_fixed) configure({Sizes...}, {}, nullptr, Location());
  }
  explicit Sized(const Options& options, Location location = Location::current())
    requires is_fixed
  {
    configure({Sizes...}, options, nullptr, location);
  }
  template <std::same_as<Key> K>  // or clang would take braced options for a Key too
  explicit Sized(const K& key, const Options& options = {}, Location location = Location::current())
    requires is_fixed
  {
    configure({Sizes...}, options, &key, location);
  }
  explicit Sized(SizeArgument<Sizes>... sizes, const Options& options = {},
                 Location location = Location::current())
    requires(!is_fixed)
  {
    configure({sizes...}, options, nullptr, location);
  }
  Sized(const Key& key, SizeArgument<Sizes>... sizes, const Options& options = {},
        Location location = Location::current())
    requires(!is_fixed)
  {
    configure({sizes...}, options, &key, location);
  }

 private:
  void configure(const std::array<std::int64_t, sizeof...(Sizes)>& sizes, const Options& options,
                 const Key* key, Location location) {
    const CallSite site(location);
    this->settings_.value = {true, sizes, options};
    if (key != nullptr || !Layer::needs_key) this->initialize(key != nullptr ? *key : Key());
  }
};

/// The dimensions of a layer's result, where it turns the last from `In` to `Out`.
template <std::int64_t In, std::int64_t Out, Extent... Ds>
constexpr Extents with_features() {
  constexpr Extents given = extents_of<Ds...>;
  static_assert(given.rank > 0 && given.from_end(1) == In,
                "cotan: the last dimension of this Tensor is not the layer's number of inputs");
  return given.without_last(1).add(Out);
}

template <std::int64_t Channels, Extent... Ds>
constexpr Extents with_channels() {
  constexpr Extents given = extents_of<Ds...>;
  static_assert(given.rank > 1 && given.at[1] == Channels,
                "cotan: the second dimension of this Tensor is not the layer's number of channels");
  return given;
}

/// A layer's result. Users may replace weights, so its shape is checked.
template <Extents E>
TensorOf<E> layer_result(Array result, Location location) {
  return TensorOf<E>(std::move(result), location);
}

}  // namespace detail
}  // namespace cotan
