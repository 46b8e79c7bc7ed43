#include "ops/linalg/matrices.hpp"

#include "ops/named_sizes.hpp"
#include "ops/selection.hpp"

#include <cfloat>

namespace cotan::detail::dense {
namespace {

Array with_leading_ones(In x, std::size_t rank) {
  Shape shape = shape_of(x);
  while (shape.size() < rank) shape.insert(0, 1);
  return reshape(x, shape);
}

Array padded_along(In a, std::size_t axis, Dim size) {
  Shape rest = shape_of(a);
  rest[axis] = size - rest[axis];
  if (rest[axis] == 0) return a;
  return concatenate({a, zeros_of({dtype_in(a), rest})}, static_cast<std::int64_t>(axis));
}

}  // namespace

Shape batch_of(const Shape& shape) {
  Shape batch = shape;
  batch.resize(shape.size() - 2);
  return batch;
}

Shape stacked(Shape batch, const Shape& sizes) {
  batch.append(sizes);
  return batch;
}

Specs infer_solution(const OperandSpecs& in, const Params& /*params*/) {
  const Shape& b = in[1]->shape;
  return {{in[1]->dtype,
           stacked(*try_broadcast(batch_of(in[0]->shape), batch_of(b)), {rows_of(b), b.back()})}};
}

Batch batch_matrices(const Batching& op, const RegionTransforms& /*transforms*/) {
  Arrays operands;
  for (std::size_t i = 0; i < op.operands.size(); ++i)
    operands.push_back(op.is_batched[i] ? op[i] : expand_dims(op[i], 0));
  const Arrays results = bind_all(op.primitive, operands, op.params);
  return {results, Flags(results.size(), true)};
}

Array symmetric_part(In a) { return (a + transposed(a)) * 0.5; }

Array rows_from(In a, Dim first, Dim count) { return slice_along(a, a.ndim() - 2, first, count); }
Array columns_from(In a, Dim first, Dim count) {
  return slice_along(a, a.ndim() - 1, first, count);
}
Array corner(In a, Dim rows, Dim columns) {
  return columns_from(rows_from(a, 0, rows), 0, columns);
}

Array padded(In a, Dim rows, Dim columns) {
  return padded_along(padded_along(a, a.ndim() - 2, rows), a.ndim() - 1, columns);
}

Array depth_below_diagonal(In a) {
  return iota(rows_of(a), i32, 0, 2) - iota(columns_of(a), i32, 1, 2);
}

Array diagonal_of(In a) {
  using Kind = Selection::Axis::Kind;
  Selection selection;
  for (const Dim size : batch_of(a)) selection.axes.push_back({Kind::window, 0, 1, size});
  selection.index_axis = selection.axes.size();
  selection.axes.resize(a.ndim(), {Kind::indexed});
  const Array positions = iota(rows_of(a), i64);
  return read_selection(a, selection, Arrays{positions, positions});
}

Array identity(const Spec& spec) {
  return broadcast_to(eye(rows_of(spec.shape), spec.shape.back(), spec.dtype), spec.shape);
}

Array reduce_last(loops::Reduction reduction, In x, int count, bool keeps_axes) {
  Ints axes;
  for (int axis = x.ndim() - count; axis < x.ndim(); ++axis) axes.push_back(axis);
  return reduce(reduction, x, axes, keeps_axes);
}

Array reduce_columns(loops::Reduction reduction, In a) {
  return reduce(reduction, a, {a.ndim() - 2}, true);
}

double epsilon_of(DType dtype) { return dtype == f64 ? DBL_EPSILON : FLT_EPSILON; }
double least_normal(DType dtype) { return dtype == f64 ? DBL_MIN : FLT_MIN; }

Array checked_matrix(std::string_view op, In a, Call::Needs needs) {
  if (a.ndim() < 2) fail("{} needs a matrix or a batch of them, not {}", op, spec_of(a));
  if (needs == Call::Needs::any_matrix) return a;
  const Array square = rows_of(a).is_constant() ? with_size(op, a, a.ndim() - 1, rows_of(a))
                                                : with_size(op, a, a.ndim() - 2, columns_of(a));
  if (rows_of(square) != columns_of(square))
    fail("{} needs a square matrix, but the last two sizes of {} differ", op, spec_of(a));
  return square;
}

Call::Call(std::string_view op, const Operand& matrix, Needs needs)
    : op_(op), site_(matrix.location), device_(matrix.array) {
  take_matrix(matrix.array, needs);
}

Call::Call(std::string_view op, const Operand& matrix, const Operand& right_side, Needs needs)
    : op_(op), site_(matrix.location), device_(Arrays{matrix.array, right_side.array}) {
  Array both[] = {checked_matrix(op, matrix.array, needs), right_side.array};
  const Spec &given = spec_of(matrix.array), &right = spec_of(right_side.array);
  if (right.shape.empty()) fail("{} needs a vector or a matrix to solve for, not {}", op, right);
  promote(op, Domain::floats, both);
  take_matrix(both[0], needs);

  is_vector_ = right.shape.size() == 1;
  b = widened(is_vector_ ? expand_dims(both[1], 1) : both[1]);
  const std::size_t rank = std::max(a.ndim(), b.ndim());
  a = with_leading_ones(a, rank);
  b = with_size(op, with_leading_ones(b, rank), rank - 2, rows_of(a));
  if (rows_of(a) != rows_of(b))
    fail("{} needs as many rows in {} as in {}{}", op, right, given,
         right.shape.size() > 1 && right.shape.size() + 1 == given.shape.size()
             ? ". A batch of vectors needs a last axis of size 1"
             : "");
  for (std::size_t axis = 0; axis + 2 < rank; ++axis)
    if (shape_of(a)[axis] != 1 && shape_of(b)[axis] != 1)
      b = with_size(op, b, axis, shape_of(a)[axis]);
  if (!try_broadcast(batch_of(a), batch_of(b)))
    fail("{} cannot broadcast the leading axes of {} and {}", op, given, right);
}

void Call::take_matrix(In matrix, Needs needs) {
  like_ = checked_matrix(op_, matrix, needs);
  promote(op_, Domain::floats, {&like_, 1});
  a = widened(like_);
}

bool Call::is_wide() const {
  const Dim rows = rows_of(a), columns = columns_of(a);
  if ((rows - columns).is_constant()) return rows < columns;
  const auto subject = [&] { return fmt::format("{} of {}", op_, spec_of(a)); };
  const bool wide = rows.is_constant();
  assume_at_least(wide ? columns : rows, wide ? rows : columns, subject);
  assume_at_least(wide ? rows : columns, 1, subject);
  return wide;
}

Array Call::solution(In x) const { return result(is_vector_ ? squeeze(x, -1) : x); }

}  // namespace cotan::detail::dense
