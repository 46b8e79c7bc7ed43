#include "libraries/nn/checks.hpp"

#include <cotan/nn/attention.hpp>
#include <cotan/nn/initializers.hpp>

namespace cotan::detail {

using namespace layers;

struct AttentionLayer::Heads {
  Array query, key, value;
};

void AttentionLayer::initialize(const Key& key) {
  const auto [width, heads] = sizes();
  const std::int64_t kv_heads = options().kv_heads.value_or(heads);
  require_positive("MultiheadAttention", std::array{width, heads, kv_heads});
  if (width % heads != 0 || heads % kv_heads != 0)
    reject(
        "MultiheadAttention needs its {} kv_heads to divide its {} heads, and those its width of "
        "{}",
        kv_heads, heads, width);
  const std::int64_t rows = width + 2 * kv_heads * (width / heads);
  const auto [for_inputs, for_outputs] = random::split<2>(key);
  in_proj_weight = nn::xavier_uniform(for_inputs, {rows, width});
  out_proj = {for_outputs, width, width, {.bias = options().bias}};
  if (options().bias) in_proj_bias = zeros(rows);
  if (options().bias) out_proj.bias = zeros(width);
}

// With no `memory`, all three come from `x`, in one product.
AttentionLayer::Heads AttentionLayer::project(In x, In memory, In offset) const {
  require_ready("MultiheadAttention", in_proj_weight.has_value());
  const std::int64_t width = sizes()[0], head = width / sizes()[1];
  require_size("MultiheadAttention", x, 2, -1, width);
  const auto by_heads = [&](In y) {
    return y.reshape(with_last(y.shape(), 1, {y.shape(-1) / head, head}));
  };
  const auto through = [&](In y, const Slice& rows) {
    return nn::linear(y, in_proj_weight(rows),
                      in_proj_bias ? std::optional((*in_proj_bias)(rows)) : std::nullopt);
  };
  const Array own = by_heads(memory.has_value() ? through(x, slice(0, width))
                                                : nn::linear(x, in_proj_weight, in_proj_bias));
  const Array other = memory.has_value() ? by_heads(through(memory, slice(width, none))) : own;

  const std::int64_t shared = options().kv_heads.value_or(sizes()[1]);
  Heads heads{own(ellipsis, slice(0, sizes()[1]), all),
              other(ellipsis, slice(-2 * shared, -shared), all),
              other(ellipsis, slice(-shared, none), all)};
  if (const std::optional<nn::Rotary>& rotary = options().rotary)
    for (Array* each : {&heads.query, &heads.key}) {
      const Array positions = arange(each->shape(-3));
      *each =
          nn::rotary_embedding(*each, offset.has_value() ? positions + offset : positions, *rotary);
    }
  return heads;
}

Array AttentionLayer::combine(const Heads& heads, const nn::Attend& attend, In offset) const {
  const Array mixed =
      nn::dot_product_attention(heads.query, heads.key, heads.value,
                                {.mask = attend.mask,
                                 .bias = attend.bias,
                                 .is_causal = attend.is_causal || offset.has_value(),
                                 .query_offset = offset,
                                 .dropout = options().dropout,
                                 .key = attend.key});
  return out_proj(mixed.reshape(with_last(mixed.shape(), 2, sizes()[0])));
}

Array AttentionLayer::operator()(Operand x, const nn::Attend& attend) const {
  const Entered entered(x);
  return combine(project(x.array, {}, {}), attend, {});
}

Array AttentionLayer::cross(Operand x, Operand memory, const nn::Attend& attend) const {
  const Entered entered(x);
  require_size("MultiheadAttention", memory.array, 2, -1, sizes()[0]);
  return combine(project(x.array, memory.array, {}), attend, {});
}

nn::KvCache AttentionLayer::make_cache(const Shape& batch, Dim capacity, Location location) const {
  const CallSite site(location);
  require_ready("MultiheadAttention", in_proj_weight.has_value());
  const DefaultDevice device(in_proj_weight);
  const auto [width, heads] = sizes();
  const Shape shape =
      with_last(batch, 0, {capacity, options().kv_heads.value_or(heads), width / heads});
  return {zeros(shape, in_proj_weight.dtype()), zeros(shape, in_proj_weight.dtype()),
          scalar(0, i32).to(default_device())};
}

Array AttentionLayer::extend(Operand x, nn::KvCache& cache, const nn::Attend& attend) const {
  const Entered entered(x);
  const Shape& held = cache.keys.shape();
  if (std::ssize(held) == x.array.ndim() + 1 && x.array.ndim() >= 2)
    x.array =
        conformed("extend", x.array, with_last(held, 3, {x.array.shape(-2), x.array.shape(-1)}));
  const Heads heads = project(x.array, {}, cache.length);
  const Dim count = heads.key.shape(-3), capacity = cache.keys.shape(-3);
  Shape wanted = heads.key.shape();
  wanted[wanted.size() - 3] = capacity;
  if (cache.keys.shape() != wanted || cache.values.shape() != wanted)
    reject("for {} this attention needs a cache of shape {}, not {}. Make one with make_cache",
           type_of(x.array), to_string(wanted), type_of(cache.keys));
  debug::check(cache.length >= 0 && cache.length + count <= capacity,
               "the key-value cache is full: it holds {} of {} positions, and was given {} more",
               cache.length, capacity, count);

  const Array positions = cache.length + arange(count);
  const auto with = [&](In old, In added) {
    return old.at(ellipsis, positions, all, all)
        .set(added.astype(old.dtype()), {.mode = OutOfRange::drop});
  };
  const nn::KvCache next{with(cache.keys, heads.key), with(cache.values, heads.value),
                         cache.length + count};
  const Array result = combine({heads.query, next.keys, next.values}, attend, cache.length);
  cache = next;
  return result;
}

}  // namespace cotan::detail
