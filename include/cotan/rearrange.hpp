// Ops that move elements without changing them.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

/// One size may be -1, and is then worked out from the others.
Array reshape(Operand x, const Shape& shape);
/// All the elements, as a vector.
Array ravel(Operand x);
/// Inserts axes of size 1 at these positions of the result.
Array expand_dims(Operand x, const Axes& axes);
/// Removes these axes, which must have size 1; by default, all that have.
Array squeeze(Operand x, const Axes& axes = none);
/// Repeats `x` along new leading axes, and along those of size 1.
Array broadcast_to(Operand x, const Shape& shape);
/// The shape that arrays of shapes `a` and `b` broadcast to.
[[nodiscard]] Shape broadcast_shapes(const Shape& a, const Shape& b,
                                     Location location = Location::current());

/// Axis `i` of the result is axis `axes[i]` of `x`. By default the axes are reversed.
Array transpose(Operand x, const Axes& axes = none);
/// Exchanges two axes.
Array swapaxes(Operand x, std::int64_t first, std::int64_t second);
/// Moves one axis, and keeps the order of the others.
Array moveaxis(Operand x, std::int64_t source, std::int64_t destination);
/// Swaps the last two axes.
Array matrix_transpose(Operand x);
/// Reverses the order along these axes.
Array flip(Operand x, const Axes& axes = none);

/// Joins arrays along an axis that they have.
Array concatenate(const std::vector<Array>& arrays, std::int64_t axis = 0,
                  Location location = Location::current());
/// Joins arrays of one shape along a new axis.
Array stack(const std::vector<Array>& arrays, std::int64_t axis = 0,
            Location location = Location::current());
/// The inverse of `stack`.
[[nodiscard]] std::vector<Array> unstack(Operand x, std::int64_t axis = 0);

struct SortOptions {
  detail::NamedOnly named_only = {};
  bool descending = false;
  bool stable = true;  // whether equal elements must keep their order, also when descending
};

/// The positions that would sort `x` along an axis. NaN is above all else, and the zeros are equal.
Array argsort(Operand x, std::int64_t axis = -1, const SortOptions& options = {});
/// The elements at those positions.
Array sort(Operand x, std::int64_t axis = -1, const SortOptions& options = {});
/// The positions that would sort by the last key, its ties by the one before, and so on.
Array lexsort(const std::vector<Array>& keys, std::int64_t axis = -1,
              Location location = Location::current());

struct TopK {
  Array values, indices;
};
/// The first `k` entries of a stable, descending sort along an axis, and their positions.
[[nodiscard]] TopK top_k(Operand x, Dim k, std::int64_t axis = -1);

}  // namespace cotan
