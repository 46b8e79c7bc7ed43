// Finding elements: in sorted arrays, by a mask, and without repeats.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

enum class Side : std::uint8_t { left, right };
struct SearchOptions {
  detail::NamedOnly named_only = {};
  Side side = Side::left;  // of the elements that equal the value
  Array sorter = {};       // the positions that would sort the vector, if it is not sorted
};
/// Where each value would go in an ascending vector, in which NaN comes last.
Array searchsorted(Operand sorted, Operand values, const SearchOptions& options = {});

struct DigitizeOptions {
  detail::NamedOnly named_only = {};
  bool right = false;  // a bin holds its upper edge, and not its lower one
};
/// The bin of each element, among ascending or descending edges. Bin 0 is before the first edge.
Array digitize(Operand x, Operand edges, const DigitizeOptions& options = {});
/// Whether each element of `x` is anywhere in `candidates`.
Array isin(Operand x, Operand candidates);

/// For each axis of `shape`, the index of the elements at these row-major positions.
[[nodiscard]] std::vector<Array> unravel_index(Operand positions, const Shape& shape);
/// The inverse of `unravel_index`.
Array ravel_multi_index(const std::vector<Array>& indices, const Shape& shape,
                        Location location = Location::current());

/// For a result whose length depends on the data.
struct SizeOptions {
  detail::NamedOnly named_only = {};
  std::optional<Dim> size = {};  // needed if the data is traced; the result is cut or padded to it
  Array fill_value = {};         // the padding: a scalar, 0 by default
};
/// For each axis, the indices of the elements that are not zero, in row-major order.
[[nodiscard]] std::vector<Array> nonzero(Operand x, const SizeOptions& options = {});
/// The same as a matrix, with a row for each element.
Array argwhere(Operand x, const SizeOptions& options = {});
/// The same for the flattened array.
Array flatnonzero(Operand x, const SizeOptions& options = {});
/// The entries along an axis, or of the flattened array, where a vector of conditions holds.
Array compress(Operand condition, Operand x, std::optional<std::int64_t> axis = {},
               const SizeOptions& options = {});
/// The elements where the condition holds, with both flattened.
Array extract(Operand condition, Operand x, const SizeOptions& options = {});

struct UniqueOptions {
  detail::NamedOnly named_only = {};
  std::optional<std::int64_t> axis = {};  // compare whole slices along it, and not elements
  std::optional<bool> equal_nan = {};     // by default, true for `unique` alone
  std::optional<Dim> size = {};           // as in SizeOptions
  Array fill_value = {};                  // by default, the first value
};
struct UniqueAll {
  Array values;
  Array indices;          // of each value's first occurrence
  Array inverse_indices;  // of each element's value
  Array counts;           // 0 in the padding
};
struct UniqueCounts {
  Array values, counts;
};
struct UniqueInverse {
  Array values, inverse_indices;
};
/// The distinct elements, in ascending order. All NaNs count as one.
Array unique(Operand x, const UniqueOptions& options = {});
/// The array API standard's forms, in which each NaN is distinct.
Array unique_values(Operand x, const UniqueOptions& options = {});
[[nodiscard]] UniqueCounts unique_counts(Operand x, const UniqueOptions& options = {});
[[nodiscard]] UniqueInverse unique_inverse(Operand x, const UniqueOptions& options = {});
[[nodiscard]] UniqueAll unique_all(Operand x, const UniqueOptions& options = {});

}  // namespace cotan
