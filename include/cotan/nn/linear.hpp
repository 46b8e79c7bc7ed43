// Layers that are one matrix: Linear, Embedding and EmbeddingBag.
#pragma once

#include <cotan/detail/layer.hpp>
#include <cotan/index.hpp>

namespace cotan {
namespace nn {

struct LinearOptions {
  detail::NamedOnly named_only = {};
  bool bias = true;
};

struct EmbeddingOptions {
  detail::NamedOnly named_only = {};
  std::optional<std::int64_t> padding_idx = {};  // a row that starts as zeros and gets no gradient
};

enum class BagMode : std::uint8_t { sum, mean, max };
struct EmbeddingBagOptions {
  detail::NamedOnly named_only = {};
  BagMode mode = BagMode::mean;
  std::optional<std::int64_t> padding_idx = {};  // a token that is left out of its bag
};
struct Bags {
  detail::NamedOnly named_only = {};
  Array offsets = {};  // where each bag starts in a vector of tokens; without, each row is a bag
  Array weights = {};  // one for each token, in the mode `sum`
};

/// `x` times the transpose of `weight`, plus `bias`.
Array linear(Operand x, const Array& weight, const std::optional<Array>& bias = {});

}  // namespace nn

namespace detail {

class LinearLayer : public Configured<2, nn::LinearOptions> {
 public:
  Array weight;  // outputs by inputs
  std::optional<Array> bias;

  Array operator()(Operand x) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(weight, bias, settings_); }
  static constexpr const char* field_names[] = {"weight", "bias", "settings"};
};

class EmbeddingLayer : public Configured<2, nn::EmbeddingOptions> {
 public:
  Array weight;  // a row for each token

  /// A token that is out of range is an error.
  Array operator()(Operand tokens) const;
  /// The product of `x` with each row: an output layer that is tied to this one.
  Array attend(Operand x) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(weight, settings_); }
  static constexpr const char* field_names[] = {"weight", "settings"};
};

class EmbeddingBagLayer : public Configured<2, nn::EmbeddingBagOptions> {
 public:
  Array weight;

  /// A row for each bag. An empty bag gives zeros.
  Array operator()(Operand tokens, const nn::Bags& bags = {}) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(weight, settings_); }
  static constexpr const char* field_names[] = {"weight", "settings"};
};

}  // namespace detail

namespace nn {

/// An affine map of the last axis. With run-time sizes, it is `Linear<>{key, inputs, outputs}`.
template <std::int64_t In = dynamic, std::int64_t Out = dynamic>
struct Linear : detail::Sized<detail::LinearLayer, In, Out> {
  using detail::Sized<detail::LinearLayer, In, Out>::Sized;
  using detail::LinearLayer::operator();

  template <Extent... Ds>
    requires(In != dynamic)
  auto operator()(const Tensor<Ds...>& x, Location at = Location::current()) const {
    return detail::layer_result<detail::with_features<In, Out, Ds...>()>((*this)(Operand(x, at)),
                                                                         at);
  }
};

/// A vector of `Width` numbers for each of `Tokens` integers.
template <std::int64_t Tokens = dynamic, std::int64_t Width = dynamic>
struct Embedding : detail::Sized<detail::EmbeddingLayer, Tokens, Width> {
  using detail::Sized<detail::EmbeddingLayer, Tokens, Width>::Sized;
  using detail::EmbeddingLayer::attend;
  using detail::EmbeddingLayer::operator();

  template <Extent... Ds>
    requires(Tokens != dynamic)
  Tensor<Ds..., Width> operator()(const Tensor<Ds...>& tokens,
                                  Location at = Location::current()) const {
    return Tensor<Ds..., Width>((*this)(Operand(tokens, at)), at);
  }
  template <Extent... Ds>
    requires(Tokens != dynamic)
  auto attend(const Tensor<Ds...>& x, Location at = Location::current()) const {
    return detail::layer_result<detail::with_features<Width, Tokens, Ds...>()>(
        attend(Operand(x, at)), at);
  }
};

/// The sum, mean or maximum of the vectors of each bag of tokens.
template <std::int64_t Tokens = dynamic, std::int64_t Width = dynamic>
struct EmbeddingBag : detail::Sized<detail::EmbeddingBagLayer, Tokens, Width> {
  using detail::Sized<detail::EmbeddingBagLayer, Tokens, Width>::Sized;
  using detail::EmbeddingBagLayer::operator();

  template <Extent Count, Extent Length>
    requires(Tokens != dynamic)
  Tensor<Count, Width> operator()(const Tensor<Count, Length>& tokens, const Bags& bags = {},
                                  Location at = Location::current()) const {
    return Tensor<Count, Width>((*this)(Operand(tokens, at), bags), at);
  }
};

}  // namespace nn
}  // namespace cotan
