// Checks and arithmetic on shapes and axes that every layer shares.
#pragma once

#include "core/dim.hpp"
#include "core/hash.hpp"

namespace cotan::detail {

using Ints = SmallVector<std::int64_t, 4>;

inline constexpr std::size_t max_rank = 32;

/// Refuses negative sizes, too many axes, and more bytes than an address can span.
void check_size(const Spec& spec);

/// NumPy's broadcasting, or nothing if the shapes do not go together.
std::optional<Shape> try_broadcast(const Shape& a, const Shape& b);

/// The element strides of a dense, row-major array.
Shape row_major_strides(const Shape& shape);

/// An axis of `array`, once `added` more are inserted, counted from the front. `op` is for the
/// error.
std::size_t resolve_axis(std::string_view op, std::int64_t axis, const Spec& array,
                         std::size_t added = 0);
/// The axes counted from the front, in the order given. Repeats are an error.
Ints resolve_axes(std::string_view op, const Axes& axes, const Spec& array, std::size_t added = 0);

/// 0, 1, ..., count - 1.
Ints first_axes(std::size_t count);

/// All of a Spec but its sizes.
inline std::uint64_t header_word(const Spec& spec) {
  return static_cast<std::uint64_t>(spec.dtype) | std::uint64_t{spec.weak} << 8U |
         spec.shape.size() << 16U;
}

inline void append_key(Words& key, const Spec& spec) {
  key.push_back(header_word(spec));
  for (const Dim size : spec.shape) key.push_back(DimAccess::bits(size));
}

}  // namespace cotan::detail
