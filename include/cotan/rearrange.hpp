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
Array broadcast_to(Operand x, const Shape& shape);
/// The shape that arrays of shapes `a` and `b` broadcast to.
[[nodiscard]] Shape broadcast_shapes(const Shape& a, const Shape& b,
                                     Location location = Location::current());

/// Axis `i` of the result is axis `axes[i]` of `x`. By default the axes are reversed.
Array transpose(Operand x, const Axes& axes = none);
Array swapaxes(Operand x, std::int64_t first, std::int64_t second);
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

/// The positions that would sort `x` along an axis. The sort is stable, and puts NaN last.
Array argsort(Operand x, std::int64_t axis = -1);
Array sort(Operand x, std::int64_t axis = -1);

}  // namespace cotan
