#include "export/stablehlo/expansions.hpp"

#include "compile/linalg/choose.hpp"
#include "ops/cumulative.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/loop.hpp"
#include "ops/selection.hpp"
#include "ops/windows.hpp"

#include <algorithm>

namespace cotan::detail::hlo {
namespace {

using ArraySpan = std::span<const Array>;

Specs results_of(const Application& op) {
  OperandSpecs specs;
  for (const Array& operand : op.operands) specs.push_back(&spec_of(operand));
  return op.primitive.infer(specs, op.params);
}

// It has the types of our primitive of that name, and no rules.
Primitive counterpart(std::string_view name) {
  return {.name = name, .infer = [name](const OperandSpecs& in, const Params& params) {
            return Savable::find(name.substr(name.find('_') + 1))->infer(in, params);
          }};
}

const Primitive hlo_cholesky_p = counterpart("hlo_cholesky"),
                hlo_solve_triangular_p = counterpart("hlo_solve_triangular"),
                hlo_convolution_p = counterpart("hlo_convolution"),
                hlo_kernel_gradient_p = counterpart("hlo_kernel_gradient");

Array for_each_matrix(In flags) { return expand_dims(all(flags, -1), {-2, -1}); }

Arrays expand_cholesky(const Application& op) {
  const Array l = bind_one(hlo_cholesky_p, op.operands), pivots = dense::diagonal_of(l);
  const Array checked = where(for_each_matrix(isfinite(pivots) & (pivots > 0)), l, NAN);
  return {where(dense::depth_below_diagonal(l) >= 0, checked, 0)};
}

Arrays expand_solve_triangular(const Application& op) {
  const Shape shape = results_of(op)[0].shape;
  const Dim n = dense::rows_of(shape);
  const Array a = broadcast_to(op[0], dense::stacked(dense::batch_of(shape), {n, n}));
  const Array x = bind_one(hlo_solve_triangular_p, {a, broadcast_to(op[1], shape)}, op.params);
  if (dense::Triangle::of(op.params).is_unit) return {x};
  return {where(for_each_matrix(dense::diagonal_of(op[0]) != 0), x, NAN)};
}

// The entry along `axis` that a mask picks, with that axis kept.
Array picked(In x, In mask, std::int64_t axis) {
  return reduce(loops::Reduction::sum, where(mask, x, 0), {x.ndim() + axis}, true);
}

Array exchanged(In x, In is_first, In is_second, std::int64_t axis) {
  return where(is_first, picked(x, is_second, axis),
               where(is_second, picked(x, is_first, axis), x));
}

// Elimination with partial pivoting, a column at each step.
Arrays expand_lu(const Application& op) {
  const Array rows = iota(dense::rows_of(op[0]), i64, 0, 2),
              columns = iota(dense::columns_of(op[0]), i64, 1, 2);
  const Array is_finite = all(isfinite(op[0]), {-2, -1}, keepdims);
  const Loop loop{.form = {.length = op.params.dims[0]}, .carries = {where(is_finite, op[0], 0)}};
  const LoopResults done = bind_loop(loop, [&](In k, ArraySpan carries, ArraySpan) {
    const Array sizes = where(rows >= k, abs(picked(carries[0], columns == k, -1)), -1);
    const Array best = argmax(sizes, -2, keepdims);
    const Array a = exchanged(carries[0], rows == k, rows == best, -2);
    const Array row = picked(a, rows == k, -2), pivot = picked(row, columns == k, -1);
    const Array factors = picked(a, columns == k, -1) / where(pivot == 0, 1, pivot);
    const Array below = where(columns > k, a - factors * row, where(columns == k, factors, a));
    return Arrays{where(rows > k, below, a), cast(squeeze(best, {-2, -1}), i32)};
  });
  return {where(is_finite, done.carries[0], NAN), moveaxis(done.stacked[0], 0, -1)};
}

Arrays expand_solve(const Application& op) {
  const Arrays factors = op.operands.size() > 2 ? Arrays(op.operands.subspan(2))
                                                : bind_all(dense::lu_p, op.operands.first(1),
                                                           {{}, {dense::rows_of(op[0])}});
  return {dense::solve_with_lu(factors[0], factors[1], op[1], op.params.ints[0] != 0)};
}

Arrays expand_row_order(const Application& op) {
  const Array rows = iota(op.params.dims[0], i32);
  const Loop loop{.form = {.length = shape_of(op[0]).back(), .is_reverse = op.params.ints[0] != 0},
                  .carries = {broadcast_to(rows, results_of(op)[0].shape)},
                  .sequences = {moveaxis(op[0], -1, 0)}};
  return bind_loop(loop,
                   [&](In k, ArraySpan order, ArraySpan pivot) {
                     return Arrays{exchanged(order[0], rows == cast(k, i32),
                                             rows == expand_dims(pivot[0], -1), -1)};
                   })
      .carries;
}

Arrays expand_recurrence(const Application& op) {
  const Direction direction = Direction::of(op.params);
  const auto axis = static_cast<std::int64_t>(direction.axis);
  const Loop loop{
      .form = {.length = shape_of(op[0])[axis], .is_reverse = direction.is_reverse},
      .carries = {zeros_of({spec_of(op[0]).dtype, reduced_shape(shape_of(op[0]), {axis}, false)})},
      .sequences = {moveaxis(op[0], axis, 0), moveaxis(op[1], axis, 0)}};
  const LoopResults done = bind_loop(loop, [](In, ArraySpan last, ArraySpan step) {
    const Array y = scale(last[0], step[1]) + step[0];
    return Arrays{y, y};
  });
  return {moveaxis(done.stacked[0], 0, axis)};
}

// The elements of an array of `shape` that lie in each window.
struct WindowPlaces {
  Selection selection;
  Arrays indices;

  WindowPlaces(const Params& params, const Shape& shape) {
    const Slides slides = slides_of(params);
    const std::size_t count = slides.size();
    selection.index_axis = params.ints.back();
    for (const Dim size : shape)
      selection.axes.push_back({Selection::Axis::Kind::window, 0, 1, size});
    for (std::size_t i = 0; i < count; ++i) {
      selection.axes[selection.index_axis + i] = {Selection::Axis::Kind::indexed};
      indices.push_back(iota(steps_of(params)[i], i64, i, 2 * count) * slides[i].stride +
                        iota(slides[i].window, i64, count + i, 2 * count) * slides[i].dilation);
    }
  }
};

Arrays expand_windows(const Application& op) {
  const WindowPlaces places(op.params, shape_of(op[0]));
  return {read_selection(op[0], places.selection, places.indices)};
}

Arrays expand_fold(const Application& op) {
  const Spec result = results_of(op)[0];
  const WindowPlaces places(op.params, result.shape);
  return {
      update_selection(zeros_of(result), places.selection, places.indices, Combine::add, op[0])};
}

template <const Primitive& primitive>
Arrays keep_as(const Application& op) {
  return bind_all(primitive, op.operands, op.params);
}

constexpr std::pair<std::string_view, Arrays (*)(const Application&)> expansions[] = {
    {"cholesky", expand_cholesky},
    {"solve_triangular", expand_solve_triangular},
    {"lu", expand_lu},
    {"solve", expand_solve},
    {"row_order", expand_row_order},
    {"recurrence", expand_recurrence},
    {"windows", expand_windows},
    {"fold", expand_fold},
    {"convolution", keep_as<hlo_convolution_p>},
    {"kernel_gradient", keep_as<hlo_kernel_gradient_p>}};

}  // namespace

Arrays expand_for_stablehlo(const Application& op) {
  if (op.params.payload) return {};  // a user's primitive may have any name
  if (std::ranges::any_of(op.operands, [](In x) { return shape_of(x).contains(0); }))
    if (Arrays results = expand_linear_algebra(op, nullptr, false); !results.empty())
      return results;
  for (const auto& [name, expand] : expansions)
    if (name == op.primitive.name) return expand(op);
  return {};
}

}  // namespace cotan::detail::hlo
