// What the families of ops share with each other and with the transforms.
#pragma once

#include "core/error.hpp"
#include "graph/trace.hpp"

#include <cotan/create.hpp>
#include <cotan/device.hpp>
#include <cotan/index.hpp>
#include <cotan/rearrange.hpp>

namespace cotan::detail {

// The primitives that passes look for.
extern const Primitive add_p, subtract_p, multiply_p, multiply_add_p;
extern const Primitive iota_p, reshape_p, broadcast_p, transpose_p, loop_p, call_p;

/// `x` as exactly this dtype and weakness.
Array cast(Array x, DType dtype, bool weak = false);
/// The same for a stored array, unseen by any trace.
Array cast_now(const Array& x, DType dtype);
/// As `cast`, for a value that adapts to its context: a weak integer that does not fit is an error.
Array adapt(Array x, DType dtype);
/// A weak scalar takes its default dtype. Any other array is unchanged.
Array strengthen(Array x);

/// For a composition that must not round or overflow on the way: a half as f32, and the result back
/// in the dtype of `like` if that is a half.
Array widened(Array x);
Array narrowed(Array result, const Array& like);

/// The dtypes that an op takes.
enum class Domain : std::uint8_t {
  any,
  numbers,   // bools are an error
  counting,  // bools become integers
  floats,    // integers and bools become floats
  bits,      // floats are an error
  integers,  // both floats and bools are an error
};
/// Converts the operands of `op` to their common dtype.
void promote(std::string_view op, Domain domain, std::span<Array> operands);

/// A scalar with the dtype and weakness of `like`. Rules use it where a weak one would not adapt.
Array constant_like(Scalar value, const Array& like);
Array zeros_of(const Spec& spec);
inline Array or_zeros(const Array& x, const Spec& spec) {
  return x.has_value() ? x : zeros_of(spec);
}

/// `tangent * slope`, where a zero on either side wins over infinity and NaN. The tangent may be
/// an empty handle, for zero, and then so is the result.
Array scale(const Array& tangent, const Array& slope);
inline bool has_tangents(DType dtype) { return is_floating(dtype) || dtype == tape_dtype; }
/// The sum of two tangents, either of which may be empty.
Array add_tangents(const Array& a, const Array& b);
/// The jvp rule of a primitive that is linear in its first operand, and constant in the others.
Array linear_jvp(const Tangents& op);

/// These take resolved, sorted axes, keep the dtype, and give the identity over an empty axis.
Array reduce(loops::Reduction reduction, const Array& x, const Ints& axes, bool keeps_axes = false);
Ints sorted_axes(std::string_view op, const Axes& axes, const Array& x);
/// `shape` without these axes, or with 1 in their place.
Shape reduced_shape(const Shape& shape, const Ints& axes, bool keeps_axes);
/// The transpose of broadcasting.
Array sum_to_shape(const Array& x, const Shape& shape);

/// `shape` with its -1 worked out. An error unless it has as many elements as `source`.
Shape resolve_shape(const Shape& shape, const Spec& source);
/// 0, 1, 2, ... along one axis of a shape that is otherwise all ones.
Array iota(Dim count, DType dtype, std::size_t axis = 0, std::size_t rank = 1);
/// The default integer type, unless positions along an axis of this size need more.
DType position_dtype(Dim size);
/// `count` entries along one axis, from `start`.
Array slice_along(const Array& x, std::size_t axis, Dim start, Dim count, Dim step = 1);

/// A batching rule for a primitive of one operand, whose first `count` params are its axes.
Array batch_along_axes(const Batching& op, std::size_t count);
Shape with_batch(Dim size, Shape shape);
/// `x` with a new first axis of this size.
Array spread(const Array& x, Dim size);
/// A batched array with axes of size 1 after its first, so that each lane has this rank.
Array with_lane_rank(const Array& x, std::size_t rank);

}  // namespace cotan::detail
