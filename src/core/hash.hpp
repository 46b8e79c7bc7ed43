// Hashing sequences of words, for the caches and for common-subexpression tables.
#pragma once

#include <cotan/detail/small_vector.hpp>

#include <bit>

namespace cotan::detail {

/// A key of any structure, flattened to words. Writers put a length before each list.
using Words = SmallVector<std::uint64_t, 32>;

inline std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  return (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15U;
}

struct HashWords {
  template <class List>
  std::size_t operator()(const List& words) const {
    std::uint64_t hash = 0;
    for (const std::uint64_t word : words) hash = mix(hash, word);
    return hash ^ (hash >> 32);
  }
};

}  // namespace cotan::detail
