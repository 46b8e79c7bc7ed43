// Attention, as a function and as a layer. docs/attention.md has the layouts and the costs.
#pragma once

#include <cotan/nn/linear.hpp>

namespace cotan {
namespace nn {

/// Which keys each query sees. The arrays broadcast to the batch, heads, queries and keys.
struct Attend {
  detail::NamedOnly named_only = {};
  Array mask = {};  // true where it may look
  Array bias = {};  // added to the scores
  bool is_causal = false;
  std::optional<Key> key = {};  // for dropout, which is off without one
};

struct AttentionOptions {
  detail::NamedOnly named_only = {};
  Array mask = {}, bias = {};
  bool is_causal = false;
  Array query_offset = {};           // the first query's position among the keys, if not 0
  std::optional<double> scale = {};  // by default, one over the root of a head's size
  double dropout = 0;
  std::optional<Key> key = {};
};

/// `softmax(scale q k^T) v` for each head. Each array is any batch axes, positions, heads and
/// features. Keys and values may have fewer heads, each for a group of the queries'. A query that
/// may see no key gives zeros. On the CPU its memory is linear in the lengths, in gradients too.
Array dot_product_attention(Operand query, Operand key, Operand value,
                            const AttentionOptions& options = {});

struct Rotary {
  detail::NamedOnly named_only = {};
  double base = 10'000;
  bool interleaved = false;  // pairs are neighbours, and not one from each half of a head
};

/// Turns pairs of each head's features by angles that grow with `positions`. Those broadcast to
/// the batch and position axes of `x`, which is laid out as a query.
Array rotary_embedding(Operand x, Operand positions, const Rotary& options = {});

/// The keys and values of the positions so far, in arrays of a fixed capacity.
struct KvCache {
  Array keys, values;
  Array length;  // an i32 scalar
};

struct MultiheadAttentionOptions {
  detail::NamedOnly named_only = {};
  double dropout = 0;
  bool bias = true;
  std::optional<std::int64_t> kv_heads = {};  // fewer than the heads, for grouped queries
  std::optional<Rotary> rotary = {};
};

}  // namespace nn

namespace detail {

class AttentionLayer : public Configured<2, nn::MultiheadAttentionOptions> {
 public:
  Array in_proj_weight;  // the rows for queries, then keys, then values
  std::optional<Array> in_proj_bias;
  nn::Linear<> out_proj;

  /// Self-attention. `x` is any batch axes, positions and features.
  Array operator()(Operand x, const nn::Attend& attend = {}) const;
  /// With the keys and values made from `memory`.
  Array cross(Operand x, Operand memory, const nn::Attend& attend = {}) const;

  /// An empty cache with room for `capacity` positions.
  [[nodiscard]] nn::KvCache make_cache(const Shape& batch, Dim capacity,
                                       Location location = Location::current()) const;
  /// Causal self-attention for positions that follow those in `cache`, which gains them. A mask
  /// has a key for each position of its capacity. A cache with no room for them is an error.
  Array extend(Operand x, nn::KvCache& cache, const nn::Attend& attend = {}) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(in_proj_weight, in_proj_bias, out_proj, settings_); }
  static constexpr const char* field_names[] = {"in_proj_weight", "in_proj_bias", "out_proj",
                                                "settings"};

 private:
  struct Heads;
  [[nodiscard]] Heads project(const Array& x, const Array& memory, const Array& offset) const;
  Array combine(const Heads& heads, const nn::Attend& attend, const Array& offset) const;
};

/// Adds typed forms to a layer that keeps the shape of a sequence, and can extend one.
template <class Layer, std::int64_t Width, std::int64_t Heads, std::int64_t... Rest>
struct OnSequences : Sized<Layer, Width, Heads, Rest...> {
  static_assert(Heads != 0 && Width % Heads == 0, "cotan: the heads must divide the width");
  using Sized<Layer, Width, Heads, Rest...>::Sized;
  using Layer::extend;
  using Layer::operator();

  template <Extent... Ds>
    requires(Width != nn::dynamic)
  auto operator()(const Tensor<Ds...>& x, const nn::Attend& attend = {},
                  Location at = Location::current()) const {
    return detail::layer_result<detail::with_features<Width, Width, Ds...>()>(
        (*this)(Operand(x, at), attend), at);
  }
  template <Extent... Ds>
    requires(Width != nn::dynamic)
  auto extend(const Tensor<Ds...>& x, nn::KvCache& cache, const nn::Attend& attend = {},
              Location at = Location::current()) const {
    return detail::layer_result<detail::with_features<Width, Width, Ds...>()>(
        extend(Operand(x, at), cache, attend), at);
  }
};

}  // namespace detail

namespace nn {

/// Projects to queries, keys and values, attends with each head, and projects back.
template <std::int64_t Width = dynamic, std::int64_t Heads = dynamic>
struct MultiheadAttention : detail::OnSequences<detail::AttentionLayer, Width, Heads> {
  using detail::OnSequences<detail::AttentionLayer, Width, Heads>::OnSequences;
  using detail::AttentionLayer::cross;

  template <Extent... Ds, Extent... Ms>
    requires(Width != dynamic)
  auto cross(const Tensor<Ds...>& x, const Tensor<Ms...>& memory, const Attend& attend = {},
             Location at = Location::current()) const {
    (void)detail::with_features<Width, Width, Ms...>();
    return detail::layer_result<detail::with_features<Width, Width, Ds...>()>(
        cross(Operand(x, at), Operand(memory), attend), at);
  }
};

}  // namespace nn
}  // namespace cotan
