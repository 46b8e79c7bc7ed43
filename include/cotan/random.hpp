// Counter-based random numbers with explicit keys. The same key gives the same numbers as in JAX.
#pragma once

#include <cotan/array.hpp>

#include <tuple>

namespace cotan {

/// The state of the generator: a tree with one leaf, of two u32 words. Use each key once.
struct Key {
  Array words;
};

namespace random {

/// The key of an integer seed, which may be a 0-d array.
[[nodiscard]] Key key(Operand seed);
/// `count` new, independent keys.
[[nodiscard]] std::vector<Key> split(const Key& key, std::int64_t count,
                                     Location location = Location::current());
/// The same as a tuple: `auto [a, b] = split<2>(key)`.
template <std::size_t N = 2>
[[nodiscard]] auto split(const Key& key, Location location = Location::current()) {
  const std::vector<Key> keys = split(key, N, location);
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::make_tuple(keys[I]...);
  }(std::make_index_sequence<N>());
}
/// A new key for each value of `data`, such as a step's number. It is read as a u32.
[[nodiscard]] Key fold_in(const Key& key, Operand data);

/// Uniform bits, of an unsigned dtype.
Array bits(const Key& key, const Shape& shape = {}, DType dtype = u32,
           Location location = Location::current());

struct UniformOptions {
  detail::NamedOnly named_only = {};
  std::optional<DType> dtype = {};
  Array minval = 0.0;
  Array maxval = 1.0;
};
/// Uniform on [0, 1), or from `minval` to `maxval`. As in JAX, a draw may round up to `maxval`.
Array uniform(const Key& key, const Shape& shape = {}, const UniformOptions& options = {},
              Location location = Location::current());
Array uniform(const Key& key, const Shape& shape, DType dtype,
              Location location = Location::current());
/// Standard normal.
Array normal(const Key& key, const Shape& shape = {}, std::optional<DType> dtype = {},
             Location location = Location::current());

/// `x` shuffled along an axis. For an integer `x`, `arange(x)` shuffled.
Array permutation(const Key& key, Operand x, std::int64_t axis = 0);

}  // namespace random
}  // namespace cotan
