#include "export/stablehlo/array_ops.hpp"

#include "export/stablehlo/indexing.hpp"
#include "ops/cumulative.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/windows.hpp"

#include <algorithm>

namespace cotan::detail::hlo {
namespace {

using loops::Reduction;

// On a GPU, XLA would otherwise round the factors.
constexpr std::string_view full_precision =
    "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]";

struct Use {
  Writer& out;
  const Params& params;
  const Tensors& in;
  const Spec& result;

  [[nodiscard]] Tensors from(std::ptrdiff_t first) const { return {in.begin() + first, in.end()}; }
  [[nodiscard]] bool has_empty_operand() const {
    return std::ranges::any_of(in, [](const Tensor& x) { return x.shape.contains(0); });
  }
  [[nodiscard]] Tensor zeros() const { return out.constant(0, result.dtype, result.shape); }
};

Tensor as_read(const Use& op) {
  if (op.has_empty_operand()) return op.zeros();
  return write_read(op.out, selection_of(op.params), op.in[0], op.from(1));
}

Tensor as_update(const Use& op) {
  const Selection selection = selection_of(op.params);
  if (selection.shape(common_shape(op.from(2))).contains(0)) return op.in[0];
  return write_update(op.out, selection, combine_of(op.params), op.in[0], op.in[1], op.from(2));
}

Tensor as_product(const Use& op) {
  const Shape batch = dense::batch_of(op.result.shape);
  const auto side = [&](const Tensor& x) {
    return op.out.broadcast(x, dense::stacked(batch, part_of(x.shape, batch.size(), 2)));
  };
  const auto rank = std::ssize(batch);
  return op.out.op(
      "dot_general", {side(op.in[0]), side(op.in[1])}, op.result,
      fmt::format("dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{0}], "
                  "rhs_batching_dimensions = [{0}], lhs_contracting_dimensions = [{1}], "
                  "rhs_contracting_dimensions = [{2}]>, {3}",
                  listed(first_axes(batch.size())), rank + 1 - op.params.ints[0],
                  rank + op.params.ints[1], full_precision));
}

template <Reduction reduction>
Tensor as_running_total(const Use& op) {
  const auto [axis, is_reverse] = Direction::of(op.params);
  Ints window(op.result.shape.size(), 1), padding(2 * window.size(), 0);
  window[axis] = op.result.shape[axis].value();
  padding[2 * axis + (is_reverse ? 1 : 0)] = window[axis] - 1;
  const Tensor start = op.out.identity(reduction, op.result.dtype);
  return op.out.op_with_regions(
      "reduce_window", {op.in[0], start}, {&op.result, 1},
      fmt::format("window_dimensions = {}, {}", int_array(window), padding_table(padding)),
      {op.out.combiner(reduction, op.result.dtype)})[0];
}

// `cargo` in the order of the first operand's rows, in which the zeros are equal and NaN is
// largest.
Tensor in_sorted_order(const Use& op, const Tensor& cargo) {
  Writer& out = op.out;
  Tensor keys = op.in[0];
  const bool is_float = is_floating(keys.dtype);
  if (is_float) {
    const Tensor zero = out.like(0, keys), is_number = out.compare(keys, "EQ", keys);
    keys = out.map("select", {is_number, out.select(out.compare(keys, "EQ", zero), zero, keys),
                              out.like(NAN, keys)});
  }
  const Spec scalars[] = {{keys.dtype}, {keys.dtype}, {cargo.dtype}, {cargo.dtype}};
  const std::string precedes = out.region(scalars, [&](const Tensors& in) {
    return Tensors{out.compare(in[0], op.params.ints[0] != 0 ? "GT" : "LT", in[1], is_float)};
  });
  return out.op_with_regions(
      "sort", {keys, cargo}, specs_of_tensors({keys, cargo}),
      fmt::format("dimension = {} : i64, is_stable = true", keys.shape.size() - 1), {precedes})[1];
}

Tensor as_argsort(const Use& op) {
  const std::size_t rank = op.result.shape.size();
  const Tensor order = in_sorted_order(op, op.out.iota(op.result.dtype, op.in[0].shape, rank - 1));
  return op.out.slice(order, Ints(rank, 0), ints_of(op.result.shape), Ints(rank, 1));
}

Tensor as_triangular_solve(const Use& op) {
  const dense::Triangle triangle = dense::Triangle::of(op.params);
  return op.out.op("triangular_solve", op.in, op.result,
                   fmt::format("left_side = true, lower = {}, unit_diagonal = {}, "
                               "transpose_a = #stablehlo<transpose {}>",
                               triangle.is_lower, triangle.is_unit,
                               triangle.is_transposed ? "TRANSPOSE" : "NO_TRANSPOSE"));
}

// Convolution. StableHLO has one axis where we have one of groups and one within them.

Shape with_groups_merged(const Shape& shape) {
  const std::size_t rest = shape.size() - 2;
  return joined({part_of(shape, 0, rest), {shape[rest] * shape[rest + 1]}});
}

// A kernel's gradient is a convolution too, in which strides and dilations change places.
Tensor convolved(const Use& op, const Tensor& other, const Shape& result, bool is_gradient) {
  const Shape& input = op.in[0].shape;
  const Slides slides = slides_of(op.params);
  Ints strides, dilations, padding;
  for (std::size_t i = 0; i < slides.size(); ++i) {
    const Slide& slide = slides[i];
    const Dim covered = (steps_of(op.params)[i] - 1) * slide.stride + slide.span();
    strides.push_back(is_gradient ? slide.dilation : slide.stride);
    dilations.push_back(is_gradient ? slide.stride : slide.dilation);
    padding.append(Ints{slide.before, (covered - input[1 + i]).value() - slide.before});
  }
  const std::int64_t groups = input[input.size() - 2].value();
  const std::string layouts =
      fmt::format(fmt::runtime(is_gradient ? "[f, {0}, b]x[i, {0}, o]->[{0}, b, f]"
                                           : "[b, {0}, f]x[{0}, i, o]->[b, {0}, f]"),
                  listed(first_axes(slides.size())));
  return op.out.op(
      "convolution", {op.out.reshape(op.in[0], with_groups_merged(input)), other},
      {op.result.dtype, with_groups_merged(result)},
      fmt::format(
          "dimension_numbers = #stablehlo.conv<{}>, window_strides = {}, rhs_dilation = {}, "
          "{}, feature_group_count = {} : i64, batch_group_count = {} : i64, {}",
          layouts, int_array(strides), int_array(dilations), padding_table(padding),
          is_gradient ? 1 : groups, is_gradient ? groups : 1, full_precision));
}

// The order of `rank` axes with the one at `from` moved to `to`.
Ints moving(std::size_t rank, std::size_t from, std::size_t to) {
  Ints order = first_axes(rank);
  order.erase(from);
  order.insert(to, static_cast<std::int64_t>(from));
  return order;
}

Tensor as_convolution(const Use& op) {
  if (op.has_empty_operand()) return op.zeros();
  const std::size_t rank = op.in[1].shape.size();
  const Tensor kernel = op.out.transpose(op.in[1], moving(rank, 0, rank - 2));
  const Tensor merged = op.out.reshape(kernel, with_groups_merged(kernel.shape));
  return op.out.reshape(convolved(op, merged, op.result.shape, false), op.result.shape);
}

Tensor as_kernel_gradient(const Use& op) {
  if (op.has_empty_operand()) return op.zeros();
  const Shape& kernel = op.result.shape;
  const std::size_t rank = kernel.size();
  const Shape groups_inside = joined({part_of(kernel, 1, rank - 2), {kernel[0], kernel.back()}});
  const Tensor cotangent = op.out.reshape(op.in[1], with_groups_merged(op.in[1].shape));
  const Tensor sums = op.out.reshape(convolved(op, cotangent, groups_inside, true), groups_inside);
  return op.out.transpose(sums, moving(rank, rank - 2, 0));
}

constexpr std::pair<std::string_view, Tensor (*)(const Use&)> counterparts[] = {
    {"literal",
     [](const Use& op) { return op.out.constant(literal_value(op.params), op.result.dtype); }},
    {"iota",
     [](const Use& op) {
       return op.out.convert(op.out.iota(i64, op.result.shape, 0), op.result.dtype);
     }},
    {"convert", [](const Use& op) { return op.out.convert(op.in[0], op.result.dtype); }},
    {"reshape", [](const Use& op) { return op.out.reshape(op.in[0], op.result.shape); }},
    {"broadcast", [](const Use& op) { return op.out.broadcast(op.in[0], op.result.shape); }},
    {"transpose", [](const Use& op) { return op.out.transpose(op.in[0], op.params.ints); }},
    {"concatenate", [](const Use& op) { return op.out.concatenate(op.in, op.params.ints[0]); }},
    {"slice", as_read},
    {"gather", as_read},
    {"update", as_update},
    {"product", as_product},
    {"cumsum", as_running_total<Reduction::sum>},
    {"cumprod", as_running_total<Reduction::product>},
    {"cummin", as_running_total<Reduction::min>},
    {"cummax", as_running_total<Reduction::max>},
    {"sort", [](const Use& op) { return in_sorted_order(op, op.in[0]); }},
    {"argsort", as_argsort},
    {"hlo_cholesky",
     [](const Use& op) { return op.out.op("cholesky", op.in, op.result, "lower = true"); }},
    {"hlo_solve_triangular", as_triangular_solve},
    {"hlo_convolution", as_convolution},
    {"hlo_kernel_gradient", as_kernel_gradient}};

}  // namespace

std::optional<Tensor> write_array_op(Writer& out, const Primitive& primitive, const Params& params,
                                     const Tensors& operands, const Spec& result) {
  if (primitive.lowering.reduction)
    return out.reduce(*primitive.lowering.reduction, operands[0], params.ints);
  for (const auto& [name, write] : counterparts)
    if (name == primitive.name) return write({out, params, operands, result});
  return {};
}

}  // namespace cotan::detail::hlo
