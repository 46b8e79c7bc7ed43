// Keys and draws, on the public API alone. The layout of the bits is that of JAX's default
// generator: element `i` of a draw is the hash of the key and `i`.
#include "libraries/random/draws.hpp"

#include <cotan/cotan.hpp>
#include <cotan/detail/draws.hpp>

#include <cmath>
#include <numbers>

namespace cotan::random {
namespace {

using detail::CallSite;
using detail::threefry_2x32;

Array joined_words(const Key& key) {
  if (key.words.dtype() != u32 || key.words.shape() != Shape{2})
    throw Error("a Key holds u32{2}, not " + describe(key.words) + ". Make one with random::key");
  return left_shift(key.words(0).astype(u64), 32) | key.words(1).astype(u64);
}

// Each u64 as two u32 along a new last axis, the high one first.
Array split_words(const Array& pairs) {
  const DefaultDevice device(pairs);
  return right_shift(expand_dims(pairs, -1), 32 - 32 * arange(2, u64)).astype(u32);
}

Array hashes(const Key& key, const Shape& shape) {
  for (const Dim size : shape)
    if (size.is_constant() && size < 0)
      throw Error("the shape " + to_string(shape) + " has a negative size");
  const DefaultDevice device(key.words);
  return threefry_2x32(joined_words(key), arange(shape.count(), u64).reshape(shape));
}

void require_integer_scalar(const std::string& what, const Array& x) {
  if (!is_integer(x.dtype()) || x.ndim() != 0)
    throw Error(what + " must be an integer scalar, not " + describe(x));
}

// Random digits under the exponent of 1 give a number in [1, 2). For bf16, JAX draws only a byte.
Array unit_interval(const Key& key, const Shape& shape, DType dtype) {
  const DType word = dtype == f64 ? u64 : dtype == f32 ? u32 : u16;
  const int spare_bits = dtype == f64 ? 12 : dtype == f32 ? 9 : dtype == f16 ? 6 : 1;
  const Array digits = right_shift(bits(key, shape, dtype == bf16 ? u8 : word), spare_bits);
  return bitcast_convert_type(digits | bitcast_convert_type(scalar(1.0, dtype), word), dtype) - 1;
}

}  // namespace

DType float_dtype(const std::string& op, std::optional<DType> dtype) {
  if (dtype && !is_floating(*dtype))
    throw Error(op + " gives floats, not " + std::string(to_string(*dtype)));
  return dtype.value_or(default_float());
}

Shape shape_of_draws(const std::string& op, const Shape& wanted, const Shape& of_parameters) {
  if (wanted.empty()) return of_parameters;
  bool fits = of_parameters.size() <= wanted.size();
  for (std::size_t i = 1; fits && i <= of_parameters.size(); ++i) {
    const Dim own = of_parameters[of_parameters.size() - i], size = wanted[wanted.size() - i];
    fits = own == 1 || !known_to_differ(own, size);
  }
  if (!fits)
    throw Error(op + " cannot broadcast parameters of shape " + to_string(of_parameters) +
                " to draws of shape " + to_string(wanted));
  return wanted;
}

Key beside(const Key& key, std::initializer_list<Array> parameters) {
  for (const Array& x : parameters)
    if (x.device() != cpu()) return {key.words.to(x.device())};
  return key;
}

Key key(Operand seed) {
  const CallSite site(seed.location);
  require_integer_scalar("a seed", seed.array);
  // A seed that fits 32 bits leaves the high word zero, even if it is negative.
  const Array wide = seed.array.astype(i64);
  const Array is_narrow =
      itemsize(seed.array.dtype()) <= 4 ? wide == wide.astype(i32) : Array(false);
  return {split_words(where(is_narrow, wide & 0xffffffffLL, wide).astype(u64))};
}

std::vector<Key> split(const Key& key, std::int64_t count, Location location) {
  const CallSite site(location);
  std::vector<Key> keys;
  for (Array& words : unstack(split_words(hashes(key, {count}))))
    keys.push_back({std::move(words)});
  return keys;
}

Key fold_in(const Key& key, Operand data) {
  const CallSite site(data.location);
  require_integer_scalar("the data of fold_in", data.array);
  return {split_words(threefry_2x32(joined_words(key), data.array.astype(u32).astype(u64)))};
}

Array bits(const Key& key, const Shape& shape, DType dtype, Location location) {
  const CallSite site(location);
  if (!is_unsigned_integer(dtype))
    throw Error("bits gives unsigned integers, not " + std::string(to_string(dtype)));
  const Array pairs = hashes(key, shape);
  return dtype == u64 ? pairs : right_shift(pairs, 32).astype(dtype) ^ pairs.astype(dtype);
}

Array uniform(const Key& key, const Shape& shape, const UniformOptions& options,
              Location location) {
  const CallSite site(location);
  const DType dtype = float_dtype("uniform", options.dtype);
  const Array unit = unit_interval(key, shape, dtype);
  const Array low = options.minval.astype(dtype), high = options.maxval.astype(dtype);
  const Array span = high - low;
  // Broadcasting only checks a shape here, and a scalar would take its own device along.
  return detail::noting_default(
      maximum(unit * (span.ndim() == 0 ? span : broadcast_to(span, shape)) + low, low),
      options.dtype);
}

Array uniform(const Key& key, const Shape& shape, DType dtype, Location location) {
  return uniform(key, shape, {.dtype = dtype}, location);
}

Array normal(const Key& key, const Shape& shape, std::optional<DType> dtype, Location location) {
  const CallSite site(location);
  // A half's own few uniform values would cut the tails short.
  const DType result = float_dtype("normal", dtype), working = working_dtype(result);
  const Array u = uniform(key, shape, {.dtype = working, .minval = epsilon_of(working) / 2 - 1});
  return detail::noting_default((std::numbers::sqrt2 * erfinv(u)).astype(result), dtype);
}

Array permutation(const Key& key, Operand x, std::int64_t axis) {
  const CallSite site(x.location);
  if (x.array.ndim() == 0) {
    require_integer_scalar("a count to permute", x.array);
    const auto count = x.array.item<std::int64_t>();
    if (count < 0)
      throw Error("permutation needs a count of 0 or more, not " + std::to_string(count));
    const DefaultDevice device(key.words);
    return permutation(key, arange(count), axis);
  }

  // Sorting by 32 random bits leaves ties in order, so long arrays take more than one round.
  const Dim count = x.array.shape(axis);
  using State = std::pair<Key, Array>;
  const auto shuffle = [&](const Array& /*round*/, const State& before) {
    const auto [rest, next] = split<2>(before.first);
    return State{rest, take(before.second, argsort(bits(next, {count})), axis)};
  };
  const Array rounds = ceil(3 * log(maximum(count, 1.0)) / std::log(0xffffffffU)).astype(i32);
  State state{Key{key.words.to(x.array.device())}, x.array};
  if (!count.is_constant()) return fori_loop(0, rounds, shuffle, state).second;
  for (int round = rounds.item<int>(); round > 0; --round) state = shuffle(round, state);
  return state.second;
}

}  // namespace cotan::random
