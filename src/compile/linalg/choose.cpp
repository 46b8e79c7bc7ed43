#include "compile/linalg/choose.hpp"

#include "compile/linalg/kernels.hpp"
#include "compile/linalg/library.hpp"
#include "ops/loop.hpp"

#include <algorithm>

namespace cotan::detail {
namespace dense {
namespace {

using kernels::Form;
using loops::Reduction;
using Kind = MatrixRoutine::Kind;

// Reflections and rotations make far more code than elimination does.
constexpr std::int64_t most_unrolled_qr_size = 6, most_unrolled_jacobi_size = 4;
// Jacobi's method takes about ten. A matrix that has not settled by then gives NaN.
constexpr int most_sweeps = 60;
constexpr double elements_for_each_call = 256;  // of a GPU's library

Form form_for(In a, std::int64_t most_unrolled) {
  const bool is_tiny =
      known_at_most(rows_of(a), most_unrolled) && known_at_most(columns_of(a), most_unrolled);
  return is_tiny ? Form::unrolled : Form::loops;
}

Array nan_unless(In holds, In x) { return where(holds, x, NAN); }
Array only_row(In a) { return squeeze(a, -2); }

// A matrix that is not finite is factored as zeros, which hangs nothing, and then gives NaN.
struct Screened {
  Array peak, is_finite;  // as 1 by 1 matrices
  Array matrix;

  explicit Screened(In a)
      : peak(reduce_last(Reduction::max, abs(a), 2, true)),
        is_finite(isfinite(peak)),
        matrix(where(is_finite, a, 0)) {}

  /// The power of two that brings the peak to between 1 and 2.
  [[nodiscard]] Array unit() const {
    const DType dtype = dtype_in(peak);
    const Array size = where(is_finite, maximum(peak, least_normal(dtype)), 1);
    const Array bits = bitcast_convert_type(size, dtype == f64 ? i64 : i32);
    const int fraction_bits = dtype == f64 ? 52 : 23;
    return bitcast_convert_type(bits & -(std::int64_t{1} << fraction_bits), dtype);
  }
};

// A row with the sign, in each column, of the first element that is nearly the largest. Taking the
// very largest would let rounding choose between 1 and -1.
Array leading_signs(In v) {
  const Array is_large = abs(v) >= 0.9 * reduce_columns(Reduction::max, abs(v));
  const Array keys = 2 * iota(rows_of(v), i32, 0, 2) + cast(v < 0, i32);
  const Array first = reduce_columns(Reduction::min, where(is_large, keys, INT32_MAX));
  return cast(1 - 2 * (first & 1), dtype_in(v));
}

// `x` with its first columns times a row of signs.
Array with_signs(In x, In signs) { return x * (1 + padded(signs - 1, 1, columns_of(x))); }

// The columns of `x` in the order of a row of keys. Ranks are counted, which fuses and vectorises.
Array sorted_columns(In x, In keys) {
  const Dim count = columns_of(keys);
  const Array down = iota(count, i32, 0, 2), across = iota(count, i32, 1, 2);
  const Array others = transposed(keys);
  const Array precedes = (others < keys) | ((others == keys) & (down < across));
  const Array ranks = reduce_columns(Reduction::sum, cast(precedes, i32));
  const Array sources = reduce_columns(Reduction::sum, where(transposed(ranks) == across, down, 0));
  return take_along_axis(x, sources, -1, {.mode = OutOfRange::clip});
}

// What eigh and svd find. `values` is a row.
struct Spectrum {
  Array values, u, v;
  Array has_converged;
};

// Jacobi's method, whose `u` is `a v`.
Spectrum rotated(In a, bool is_symmetric) {
  const Dim rows = rows_of(a), columns = columns_of(a);
  const Array start = identity({dtype_in(a), stacked(batch_of(a), {columns + 1, columns})});
  const auto flags_of = [&](In state) { return rows_from(state, rows + columns, 1); };
  Array state = concatenate({a, start}, -2);
  if (form_for(a, most_unrolled_jacobi_size) == Form::unrolled) {
    const int sweeps = 2 * static_cast<int>(columns.value()) + 2;  // lanes cannot stop early
    state = kernels::rotate(state, is_symmetric, sweeps, Form::unrolled);
  } else {
    using ArraySpan = std::span<const Array>;
    const Loop loop{.form = {.is_conditional = true},
                    .count = most_sweeps,
                    .carries = {cast(true, bool_), state}};
    state = bind_loop(loop, [&](In, ArraySpan carries, ArraySpan) {
              const Array next = kernels::rotate(carries[1], is_symmetric, 1, Form::loops);
              return Arrays{any(flags_of(next) != 0), next};
            }).carries[1];
  }

  const Array u = rows_from(state, 0, rows), v = rows_from(state, rows, columns);
  const Array products = reduce_columns(Reduction::sum, u * (is_symmetric ? v : u));
  const Array keys = is_symmetric ? products : -products;
  return {sorted_columns(is_symmetric ? products : sqrt(products), keys), sorted_columns(u, keys),
          sorted_columns(v, keys), all(flags_of(state) == 0, -1, keepdims)};
}

class Chooser {
 public:
  Chooser(const Application& op, const GpuTarget* gpu, bool has_libraries)
      : op_(op), a_(op[0]), gpu_(gpu), has_libraries_(has_libraries) {}

  [[nodiscard]] Arrays cholesky() const {
    const Form form = form_for(a_, most_unrolled_size);
    if (!uses_library(form)) return {kernels::cholesky(a_, form)};
    const RoutineResults found = call_routine(Kind::cholesky, a_);
    const Array is_finite = all(isfinite(diagonal_of(found.matrix)), -1, keepdims);
    const Array l = nan_unless(found.has_succeeded & expand_dims(is_finite, -1), found.matrix);
    return {where(depth_below_diagonal(l) >= 0, l, 0)};
  }

  [[nodiscard]] Arrays solve_triangular() const {
    const Triangle triangle = Triangle::of(op_.params);
    const Form form = form_for(a_, most_unrolled_size);
    const Array x =
        uses_library(form) ? substitute_in_library(triangle) : substitute_in_kernel(triangle, form);
    if (triangle.is_unit) return {x};
    return {nan_unless(expand_dims(all(diagonal_of(a_) != 0, -1, keepdims), -1), x)};
  }

  [[nodiscard]] Arrays lu() const {
    const Screened a(a_);
    const Form form = form_for(a_, most_unrolled_size);
    const Dim rows = rows_of(a_), k = op_.params.dims[0];
    if (uses_library(form)) {
      const RoutineResults found = call_routine(Kind::lu, a.matrix, {.values = k});
      return {nan_unless(a.is_finite, found.matrix), found.values - 1};
    }
    const Array both = kernels::lu(a.matrix, k, form);
    return {nan_unless(a.is_finite, rows_from(both, 0, rows)),
            cast(only_row(columns_from(rows_from(both, rows, 1), 0, k)), i32)};
  }

  [[nodiscard]] Arrays solve() const {
    const Array& b = op_[1];
    const bool is_transposed = op_.params.ints[0] != 0;
    if (form_for(b, most_unrolled_size) == Form::unrolled)
      return {kernels::solve(is_transposed ? transposed(a_) : a_, b)};
    const Arrays factors = op_.operands.size() > 2 ? Arrays(op_.operands.subspan(2))
                                                   : bind_all(lu_p, {&a_, 1}, {{}, {rows_of(a_)}});
    return {solve_with_lu(factors[0], factors[1], b, is_transposed)};
  }

  [[nodiscard]] Arrays qr() const {
    const Screened a(a_);
    const Form form = form_for(a_, most_unrolled_qr_size);
    const Dim columns = columns_of(a_), k = op_.params.dims[0], q_columns = op_.params.dims[1];
    RoutineResults found;
    if (uses_library(form)) {
      found = call_routine(Kind::qr, a.matrix, {.values = k, .left_columns = q_columns});
    } else {
      found.matrix = kernels::qr(a.matrix, k, q_columns, form);
      found.left = columns_from(found.matrix, columns, q_columns);
    }
    return {nan_unless(a.is_finite, found.left),
            upper_part(nan_unless(a.is_finite, corner(found.matrix, q_columns, columns)))};
  }

  [[nodiscard]] Arrays eigh() const {
    const Screened a(a_);
    const bool wants_vectors = op_.params.ints[0] != 0;
    const Spectrum found = eigenvectors_of(a.matrix / a.unit(), wants_vectors);
    const Array is_valid = a.is_finite & found.has_converged;
    Arrays results{only_row(nan_unless(is_valid, found.values * a.unit()))};
    if (wants_vectors) results.push_back(nan_unless(is_valid, found.v * leading_signs(found.v)));
    return results;
  }

  [[nodiscard]] Arrays svd() const {
    const Screened a(a_);
    const Dim u_columns = op_.params.dims.empty() ? Dim(0) : op_.params.dims[0];
    const Spectrum found = singular_vectors_of(a.matrix / a.unit(), u_columns);
    const Array is_valid = a.is_finite & found.has_converged;
    const Array s = only_row(nan_unless(is_valid, found.values * a.unit()));
    if (u_columns == 0) return {s};
    const Array signs = leading_signs(found.v);
    return {s, nan_unless(is_valid, with_signs(found.u, signs)),
            nan_unless(is_valid, found.v * signs)};
  }

 private:
  [[nodiscard]] bool uses_library(Form form) const {
    if (form == Form::unrolled || !has_libraries_) return false;
    if (gpu_ == nullptr) return has_lapack();
    // NVIDIA's libraries take a batch one matrix at a time, and generated loops all at once.
    const double elements = gpu_->typical(rows_of(a_) * columns_of(a_));
    const double matrices = gpu_->typical(batch_of(a_).count());
    return gpu_->is_cuda && matrices <= std::max(1.0, elements / elements_for_each_call);
  }

  [[nodiscard]] Array substitute_in_library(Triangle triangle) const {
    const Array& b = op_[1];
    const Dim n = rows_of(b);
    const auto solve = [&](In matrices, In sides) {
      return call_routine(Kind::solve_triangular, sides, {.triangle = matrices, .form = triangle})
          .matrix;
    };
    if (batch_of(a_).count() == 1) {  // a batch against one matrix is more columns
      const Array side_by_side = moveaxis(b, -2, 0);
      const Array x = solve(reshape(a_, {n, n}),
                            reshape(side_by_side, {n, batch_of(b).count() * columns_of(b)}));
      return moveaxis(reshape(x, shape_of(side_by_side)), 0, -2);
    }
    const Shape batch = broadcast_shapes(batch_of(a_), batch_of(b));
    return solve(broadcast_to(a_, stacked(batch, {n, n})),
                 broadcast_to(b, stacked(batch, {n, columns_of(b)})));
  }

  // The kernel knows only lower triangles, and an upper one is that when read backwards.
  [[nodiscard]] Array substitute_in_kernel(Triangle triangle, Form form) const {
    const bool is_upper = triangle.is_lower == triangle.is_transposed;
    const auto in_order = [&](In x, const Axes& axes) { return is_upper ? flip(x, axes) : x; };
    const Array a = in_order(triangle.is_transposed ? transposed(a_) : a_, {-2, -1});
    const Array b = in_order(op_[1], -2);
    if (form != Form::unrolled)
      return in_order(kernels::substitute(a, b, triangle.is_unit, form), -2);
    // Each column is a system of its own, so there may be any number.
    const Array x = kernels::substitute(expand_dims(a, -3), expand_dims(transposed(b), -1),
                                        triangle.is_unit, form);
    return in_order(transposed(squeeze(x, -1)), -2);
  }

  [[nodiscard]] Spectrum eigenvectors_of(In a, bool wants_vectors) const {
    if (!uses_library(form_for(a, most_unrolled_jacobi_size))) return rotated(a, true);
    const RoutineResults found =
        call_routine(Kind::eigh, a, {.values = rows_of(a), .wants_vectors = wants_vectors});
    return {expand_dims(found.values, -2), {}, found.matrix, found.has_succeeded};
  }

  [[nodiscard]] Spectrum singular_vectors_of(In a, Dim u_columns) const {
    const Dim columns = columns_of(a);
    const Form form = form_for(a, most_unrolled_jacobi_size);
    if (uses_library(form)) {
      const RoutineResults found = call_routine(Kind::svd, a, {columns, u_columns, u_columns != 0});
      return {expand_dims(found.values, -2), found.left, transposed(found.right),
              found.has_succeeded};
    }
    Spectrum found = rotated(a, false);
    if (u_columns == 0) return found;
    // Dividing `a v` by the singular values would fail at those that are zero, or only noise.
    const Array qr = kernels::qr(found.u, columns, u_columns, form);
    const Array is_negative = expand_dims(diagonal_of(corner(qr, columns, columns)), -2) < 0;
    found.u =
        with_signs(columns_from(qr, columns, u_columns), 1 - 2 * cast(is_negative, dtype_in(a)));
    return found;
  }

  const Application& op_;
  const Array& a_;
  const GpuTarget* gpu_;
  bool has_libraries_;
};

// The only results that still have elements are the complete orthogonal factors.
Arrays results_for_empty(const Application& op) {
  OperandSpecs operands;
  for (const Array& operand : op.operands) operands.push_back(&spec_of(operand));
  Arrays results;
  for (const Spec& spec : op.primitive.infer(operands, op.params))
    results.push_back(spec.shape.contains(0) ? zeros_of(spec) : identity(spec));
  return results;
}

constexpr std::pair<const Primitive*, Arrays (Chooser::*)() const> expansions[] = {
    {&cholesky_p, &Chooser::cholesky},
    {&solve_triangular_p, &Chooser::solve_triangular},
    {&lu_p, &Chooser::lu},
    {&solve_p, &Chooser::solve},
    {&qr_p, &Chooser::qr},
    {&eigh_p, &Chooser::eigh},
    {&svd_p, &Chooser::svd}};

}  // namespace
}  // namespace dense

Arrays expand_linear_algebra(const Application& op, const GpuTarget* gpu, bool has_libraries) {
  for (const auto& [primitive, expansion] : dense::expansions) {
    if (primitive != &op.primitive) continue;
    const auto is_empty = [](In x) { return shape_of(x).contains(0); };
    return std::ranges::any_of(op.operands, is_empty)
               ? dense::results_for_empty(op)
               : (dense::Chooser(op, gpu, has_libraries).*expansion)();
  }
  return {};
}

}  // namespace cotan::detail
