// What the files of linear algebra share: their primitives, and small ops on batches of matrices.
#pragma once

#include "ops/elementwise.hpp"

#include <cmath>

namespace cotan::detail::dense {

// These have every rule but a lowering: compile/linalg chooses one by their sizes and the device.
// They take f32 or f64. Operands have one rank, and their batches broadcast. `k` is a shorter side.

/// (a) -> l. It reads the lower triangle.
extern const Primitive cholesky_p;
/// (a, b) -> x. Its ints are a Triangle.
extern const Primitive solve_triangular_p;
/// (a) -> lu, pivots. Its dims are {k}.
extern const Primitive lu_p;
/// (a, b) or (a, b, lu, pivots) -> x. Its int says whether `a` is transposed. The factors only save
/// work, so derivatives go through `a`.
extern const Primitive solve_p;
/// (a) -> q, r. Its dims are {k, the columns of q}.
extern const Primitive qr_p;
/// (a) -> values, and vectors if its int says so. `a` is symmetric.
extern const Primitive eigh_p;
/// (a) -> s, and u and v if its dims are {the columns of u}. `a` has no more columns than rows.
extern const Primitive svd_p;

/// Up to this size, a system is solved by straight-line code.
inline constexpr std::int64_t most_unrolled_size = 8;

struct Triangle {
  bool is_lower = false, is_transposed = false, is_unit = false;

  static Triangle of(const Params& params) {
    return {params.ints[0] != 0, params.ints[1] != 0, params.ints[2] != 0};
  }
  [[nodiscard]] Ints ints() const { return {is_lower, is_transposed, is_unit}; }
};

Array substitute(In a, In b, Triangle triangle);
/// The `x` with `x u = b`, for the upper triangle of `u`.
Array divide_by_upper(In b, In u);
/// `a` solved for `b`, where the two are ready to be operands.
Array solve_square(In a, In b);
Array solve_with_lu(In lu, In pivots, In b, bool is_transposed);
/// The rows of `x` after the exchanges that `pivots` records, or with those undone.
Array exchange_rows(In x, In pivots, bool undoes = false);

// Shapes.

inline Dim rows_of(const Shape& shape) { return shape[shape.size() - 2]; }
inline Dim rows_of(In a) { return rows_of(shape_of(a)); }
inline Dim columns_of(In a) { return shape_of(a).back(); }
inline DType dtype_in(In a) { return spec_of(a).dtype; }
Shape batch_of(const Shape& shape);
inline Shape batch_of(In a) { return batch_of(shape_of(a)); }
/// `batch`, followed by these sizes.
Shape stacked(Shape batch, const Shape& sizes);
/// The type of a solution, from those of a matrix and a right-hand side.
Specs infer_solution(const OperandSpecs& in, const Params& params);
/// The batching rule of a primitive whose operands' leading axes broadcast.
Batch batch_matrices(const Batching& op, const RegionTransforms& transforms);

// Parts of matrices.

inline Array transposed(In a) { return matrix_transpose(a); }
Array symmetric_part(In a);
/// The first rows and columns.
Array corner(In a, Dim rows, Dim columns);
Array rows_from(In a, Dim first, Dim count);
Array columns_from(In a, Dim first, Dim count);
/// With zeros below and to the right, up to this size.
Array padded(In a, Dim rows, Dim columns);
/// Each element's row less its column, as a matrix of the size of `a`.
Array depth_below_diagonal(In a);
inline Array strictly_lower(In a) { return where(depth_below_diagonal(a) > 0, a, 0); }
inline Array upper_part(In a) { return where(depth_below_diagonal(a) <= 0, a, 0); }
/// Of a square matrix.
Array diagonal_of(In a);
Array identity(const Spec& spec);
/// Over the last `count` axes. Unlike `amax`, it allows an empty one.
Array reduce_last(loops::Reduction reduction, In x, int count, bool keeps_axes = false);
/// Down each column, which keeps the axis.
Array reduce_columns(loops::Reduction reduction, In a);

double epsilon_of(DType dtype);
double least_normal(DType dtype);

/// A call of a public function. It checks the operands, and holds them as f32 or f64.
class Call {
 public:
  enum class Needs : std::uint8_t { any_matrix, square };

  Call(std::string_view op, const Operand& matrix, Needs needs);
  /// For a system. `b` becomes a matrix, and both get one rank.
  Call(std::string_view op, const Operand& matrix, const Operand& right_side, Needs needs);

  /// Where named sizes leave it open, a number is the shorter side, or else the columns are. That
  /// is then checked on entry.
  [[nodiscard]] bool is_wide() const;
  [[nodiscard]] Dim shorter_side() const { return is_wide() ? rows_of(a) : columns_of(a); }

  /// In the dtype of the operands, if that was a half.
  [[nodiscard]] Array result(In x) const { return narrowed(x, like_); }
  /// The same, and a vector if `b` was.
  [[nodiscard]] Array solution(In x) const;

  Array a, b;

 private:
  void take_matrix(In matrix, Needs needs);

  std::string_view op_;
  CallSite site_;
  DefaultDevice device_;
  Array like_;
  bool is_vector_ = false;
};

/// An error unless `a` holds matrices of that kind. A square one comes back with equal sizes.
Array checked_matrix(std::string_view op, In a, Call::Needs needs);

}  // namespace cotan::detail::dense
