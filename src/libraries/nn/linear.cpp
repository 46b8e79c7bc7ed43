#include "libraries/nn/checks.hpp"

#include <cotan/detail/choices.hpp>
#include <cotan/nn/linear.hpp>

namespace cotan {
namespace detail::layers {
namespace {

Array make_table(std::string_view layer, const Key& key, const std::array<std::int64_t, 2>& sizes,
                 std::optional<std::int64_t> padding) {
  require_positive(layer, sizes);
  if (padding && (*padding < 0 || *padding >= sizes[0]))
    reject("{} has {} rows, so its padding_idx cannot be {}", layer, sizes[0], *padding);
  const Array table = random::normal(key, {sizes[0], sizes[1]});
  return padding ? table.at(*padding).set(0) : table;
}

Array look_up(std::string_view layer, In table, In tokens) {
  require_ready(layer, table.has_value());
  require_integers(layer, tokens);
  const Array rows = checked_choice(tokens, table.shape(0), Choice::token, OutOfRange::error);
  return table.at(rows).get({.mode = OutOfRange::clip});
}

// The bag of each of `count` tokens.
Array bags_from(In offsets, Dim count) {
  require_integers("the offsets of EmbeddingBag", offsets);
  if (offsets.ndim() != 1)
    reject("EmbeddingBag needs a vector of offsets, not {}", type_of(offsets));
  const Array bounds = concatenate({offsets.astype(i64), full({1}, count, i64)});
  debug::check(
      bounds(0) == 0 && all(diff(bounds) >= 0),
      "EmbeddingBag needs offsets that rise from 0 to at most its number of tokens, not {}",
      offsets);
  return searchsorted(offsets, arange(count), {.side = Side::right}) - 1;
}

}  // namespace
}  // namespace detail::layers

using namespace detail::layers;

Array nn::linear(Operand x, const Array& weight, const std::optional<Array>& bias) {
  const Entered entered(x);
  require_ready("Linear", weight.has_value());
  if (weight.ndim() != 2) reject("Linear needs a matrix of weights, not {}", type_of(weight));
  require_size("Linear", x.array, 1, -1, weight.shape(1));
  if (x.array.ndim() <= 2) {
    const Array product = matmul(x, weight.T());
    return bias ? product + *bias : product;
  }
  // As one matrix, so that the bias fuses with the product.
  const Shape& shape = x.array.shape();
  const Array rows = x.array.reshape({with_last(shape, 1, {}).count(), shape.back()});
  return linear(rows, weight, bias).reshape(with_last(shape, 1, weight.shape(0)));
}

namespace detail {

void LinearLayer::initialize(const Key& key) {
  require_positive("Linear", sizes());
  const auto [inputs, outputs] = sizes();
  const auto [for_weight, for_bias] = random::split<2>(key);
  weight = usual_weights(for_weight, {outputs, inputs}, inputs);
  if (options().bias) bias = usual_weights(for_bias, outputs, inputs);
}

Array LinearLayer::operator()(Operand x) const { return nn::linear(std::move(x), weight, bias); }

void EmbeddingLayer::initialize(const Key& key) {
  weight = make_table("Embedding", key, sizes(), options().padding_idx);
}

Array EmbeddingLayer::operator()(Operand tokens) const {
  const Entered entered(tokens);
  const Array rows = look_up("Embedding", weight, tokens.array);
  const std::optional<std::int64_t> padding = options().padding_idx;
  return padding ? where(expand_dims(tokens == *padding, -1), stop_gradient(rows), rows) : rows;
}

Array EmbeddingLayer::attend(Operand x) const { return nn::linear(std::move(x), weight); }

void EmbeddingBagLayer::initialize(const Key& key) {
  weight = make_table("EmbeddingBag", key, sizes(), options().padding_idx);
}

Array EmbeddingBagLayer::operator()(Operand tokens, const nn::Bags& bags) const {
  const Entered entered(tokens);
  const Array& ids = tokens.array;
  const bool is_ragged = bags.offsets.has_value();
  if (ids.ndim() != (is_ragged ? 1 : 2))
    reject("EmbeddingBag needs a matrix of tokens, or a vector and .offsets, not {}", type_of(ids));
  const nn::BagMode mode = options().mode;
  Array rows = look_up("EmbeddingBag", weight, ids);
  if (bags.weights.has_value()) {
    if (mode != nn::BagMode::sum || bags.weights.shape() != ids.shape())
      reject("EmbeddingBag takes .weights only in the mode sum, and one for each of {}",
             type_of(ids));
    rows *= expand_dims(bags.weights, -1);
  }

  const Array bag = is_ragged ? bags_from(bags.offsets, ids.size()) : Array();
  const IndexOptions checked{.mode = OutOfRange::clip};
  const auto total = [&](In x) {
    return is_ragged ? segment_sum(x, bag, bags.offsets.size(), checked) : sum(x, 1);
  };
  const std::optional<std::int64_t> padding = options().padding_idx;
  const Array counts = expand_dims(padding ? ids != *padding : ones(ids.shape(), bool_), -1);
  const Array sizes = total(counts.astype(i32));
  if (mode != nn::BagMode::max) {
    const Array sums = total(where(counts, rows, 0));
    return mode == nn::BagMode::sum ? sums : sums / maximum(sizes, 1);
  }
  rows = where(counts, rows, -std::numeric_limits<double>::infinity());
  return where(sizes > 0,
               is_ragged ? segment_max(rows, bag, bags.offsets.size(), checked) : amax(rows, 1), 0);
}

}  // namespace detail
}  // namespace cotan
