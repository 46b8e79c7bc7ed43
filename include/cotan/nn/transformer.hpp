// The blocks of a transformer. Their sizes are the width, the heads, and the hidden layer's width.
#pragma once

#include <cotan/nn/attention.hpp>
#include <cotan/nn/normalization.hpp>

namespace cotan {
namespace nn {

struct TransformerOptions {
  detail::NamedOnly named_only = {};
  double dropout = 0.1;  // only in a call that has a key
  Array (*activation)(Operand) = relu;
  double eps = 1e-5;
  bool norm_first = false;
  bool bias = true;
  std::optional<std::int64_t> kv_heads = {};
  std::optional<Rotary> rotary = {};  // in self-attention
};

}  // namespace nn

namespace detail {

class EncoderLayer : public Configured<3, nn::TransformerOptions> {
 public:
  nn::MultiheadAttention<> self_attn;
  nn::Linear<> linear1, linear2;
  nn::LayerNorm<> norm1, norm2;

  Array operator()(Operand x, const nn::Attend& attend = {}) const;
  /// As in MultiheadAttention, with a cache from `self_attn.make_cache`.
  Array extend(Operand x, nn::KvCache& cache, const nn::Attend& attend = {}) const;

  void initialize(const Key& key);
  auto fields() { return std::tie(self_attn, linear1, linear2, norm1, norm2, settings_); }
  static constexpr const char* field_names[] = {"self_attn", "linear1", "linear2",
                                                "norm1",     "norm2",   "settings"};

 private:
  Array run(const Operand& x, nn::KvCache* cache, const nn::Attend& attend) const;
};

class DecoderLayer : public Configured<3, nn::TransformerOptions> {
 public:
  nn::MultiheadAttention<> self_attn, multihead_attn;
  nn::Linear<> linear1, linear2;
  nn::LayerNorm<> norm1, norm2, norm3;

  /// `attend` is for `x` itself, and gives the key of all dropout. `memory_mask` is for `memory`.
  Array operator()(Operand x, Operand memory, const nn::Attend& attend = {},
                   const Array& memory_mask = {}) const;
  Array extend(Operand x, Operand memory, nn::KvCache& cache, const nn::Attend& attend = {},
               const Array& memory_mask = {}) const;

  void initialize(const Key& key);
  auto fields() {
    return std::tie(self_attn, multihead_attn, linear1, linear2, norm1, norm2, norm3, settings_);
  }
  static constexpr const char* field_names[] = {
      "self_attn", "multihead_attn", "linear1", "linear2", "norm1", "norm2", "norm3", "settings"};

 private:
  Array run(const Operand& x, const Array& memory, nn::KvCache* cache, const nn::Attend& attend,
            const Array& memory_mask) const;
};

}  // namespace detail

namespace nn {

/// Self-attention and then a hidden layer. With `.is_causal`, it is the block of a model like GPT.
template <std::int64_t Width = dynamic, std::int64_t Heads = dynamic, std::int64_t Hidden = dynamic>
struct TransformerEncoderLayer : detail::OnSequences<detail::EncoderLayer, Width, Heads, Hidden> {
  using detail::OnSequences<detail::EncoderLayer, Width, Heads, Hidden>::OnSequences;
};

/// The same, with attention to an encoder's output between the two.
template <std::int64_t Width = dynamic, std::int64_t Heads = dynamic, std::int64_t Hidden = dynamic>
struct TransformerDecoderLayer : detail::Sized<detail::DecoderLayer, Width, Heads, Hidden> {
  static_assert(Heads != 0 && Width % Heads == 0, "cotan: the heads must divide the width");
  using detail::Sized<detail::DecoderLayer, Width, Heads, Hidden>::Sized;
  using detail::DecoderLayer::operator();

  template <Extent... Ds, Extent... Ms>
    requires(Width != dynamic)
  auto operator()(const Tensor<Ds...>& x, const Tensor<Ms...>& memory, const Attend& attend = {},
                  const Array& memory_mask = {}, Location at = Location::current()) const {
    (void)detail::with_features<Width, Width, Ms...>();
    return detail::layer_result<detail::with_features<Width, Width, Ds...>()>(
        (*this)(Operand(x, at), Operand(memory), attend, memory_mask), at);
  }
};

}  // namespace nn
}  // namespace cotan
