#include "libraries/nn/checks.hpp"

#include <cotan/nn/sequential.hpp>
#include <cotan/nn/transformer.hpp>

namespace cotan::detail {
namespace layers {
namespace {

// Makes the parts of a block, each with a key of its own.
struct Parts {
  const Key& key;
  const std::array<std::int64_t, 3>& sizes;
  const nn::TransformerOptions& options;
  int made = 0;

  nn::MultiheadAttention<> attention(std::optional<nn::Rotary> rotary) {
    return {random::fold_in(key, made++),
            sizes[0],
            sizes[1],
            {.dropout = options.dropout,
             .bias = options.bias,
             .kv_heads = options.kv_heads,
             .rotary = rotary}};
  }
  nn::Linear<> linear(std::int64_t inputs, std::int64_t outputs) {
    return {random::fold_in(key, made++), inputs, outputs, {.bias = options.bias}};
  }
  [[nodiscard]] nn::LayerNorm<> norm() const {
    return nn::LayerNorm<>(sizes[0], {.eps = options.eps, .bias = options.bias});
  }
};

// The sum to which each part of a block adds.
class ResidualStream {
 public:
  ResidualStream(Array x, const nn::TransformerOptions& options, std::optional<Key> key)
      : value(std::move(x)), options_(options), key_(std::move(key)) {
    if (options.activation == nullptr) reject("a transformer's .activation cannot be null");
  }

  void add(const nn::LayerNorm<>& norm, FunctionRef<Array(In)> part) {
    const Array change = part(options_.norm_first ? norm(value) : value);
    value += dropped(change);
    if (!options_.norm_first) value = norm(value);
  }

  void add_self_attention(const nn::LayerNorm<>& norm, const nn::MultiheadAttention<>& layer,
                          nn::KvCache* cache, nn::Attend attend) {
    attend.key = next_key();
    add(norm, [&](In x) {
      return cache != nullptr ? layer.extend(x, *cache, attend) : layer(x, attend);
    });
  }

  // As one matrix, so that the activation fuses with the first product.
  void add_hidden_layer(const nn::LayerNorm<>& norm, const nn::Linear<>& first,
                        const nn::Linear<>& second) {
    const Shape shape = value.shape();
    value = value.reshape({with_last(shape, 1, {}).count(), shape.back()});
    add(norm, [&](In x) { return second(dropped(options_.activation(first(x)))); });
    value = value.reshape(shape);
  }

  std::optional<Key> next_key() {
    return key_ ? std::optional(random::fold_in(*key_, keys_made_++)) : std::nullopt;
  }

  Array value;

 private:
  Array dropped(In x) { return key_ ? nn::dropout(x, *next_key(), options_.dropout) : x; }

  const nn::TransformerOptions& options_;
  std::optional<Key> key_;
  int keys_made_ = 0;
};

}  // namespace
}  // namespace layers

using namespace layers;

void EncoderLayer::initialize(const Key& key) {
  Parts parts{key, sizes(), options()};
  self_attn = parts.attention(options().rotary);
  linear1 = parts.linear(sizes()[0], sizes()[2]);
  linear2 = parts.linear(sizes()[2], sizes()[0]);
  for (nn::LayerNorm<>* norm : {&norm1, &norm2}) *norm = parts.norm();
}

Array EncoderLayer::run(const Operand& x, nn::KvCache* cache, const nn::Attend& attend) const {
  const Entered entered(x);
  require_ready("TransformerEncoderLayer", linear1.weight.has_value());
  ResidualStream stream(x.array, options(), attend.key);
  stream.add_self_attention(norm1, self_attn, cache, attend);
  stream.add_hidden_layer(norm2, linear1, linear2);
  return stream.value;
}

Array EncoderLayer::operator()(Operand x, const nn::Attend& attend) const {
  return run(x, nullptr, attend);
}

Array EncoderLayer::extend(Operand x, nn::KvCache& cache, const nn::Attend& attend) const {
  return run(x, &cache, attend);
}

void DecoderLayer::initialize(const Key& key) {
  Parts parts{key, sizes(), options()};
  self_attn = parts.attention(options().rotary);
  multihead_attn = parts.attention({});
  linear1 = parts.linear(sizes()[0], sizes()[2]);
  linear2 = parts.linear(sizes()[2], sizes()[0]);
  for (nn::LayerNorm<>* norm : {&norm1, &norm2, &norm3}) *norm = parts.norm();
}

Array DecoderLayer::run(const Operand& x, In memory, nn::KvCache* cache, const nn::Attend& attend,
                        In memory_mask) const {
  const Entered entered(x);
  require_ready("TransformerDecoderLayer", linear1.weight.has_value());
  ResidualStream stream(x.array, options(), attend.key);
  stream.add_self_attention(norm1, self_attn, cache, attend);
  const nn::Attend to_memory{.mask = memory_mask, .key = stream.next_key()};
  stream.add(norm2, [&](In y) { return multihead_attn.cross(y, memory, to_memory); });
  stream.add_hidden_layer(norm3, linear1, linear2);
  return stream.value;
}

Array DecoderLayer::operator()(Operand x, Operand memory, const nn::Attend& attend,
                               In memory_mask) const {
  return run(x, memory.array, nullptr, attend, memory_mask);
}

Array DecoderLayer::extend(Operand x, Operand memory, nn::KvCache& cache, const nn::Attend& attend,
                           In memory_mask) const {
  return run(x, memory.array, &cache, attend, memory_mask);
}

}  // namespace cotan::detail
