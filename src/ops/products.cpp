// Matrix products.
#include "ops/products.hpp"

#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"
#include "ops/selection.hpp"

#include <cotan/products.hpp>

namespace cotan {
namespace detail {
namespace {

// Up to these, a plain loop nest beats the set-up of the blocked kernel.
constexpr std::int64_t shallow_depth = 4;
constexpr std::int64_t few_multiplies = 4096;
constexpr std::int64_t few_columns = 6, few_rows_to_pack = 64;

// One side of a product. Both have the same rank, and their leading axes broadcast.
struct Factor {
  Array matrix;
  bool is_transposed = false;

  [[nodiscard]] Factor transposed() const { return {matrix, !is_transposed}; }
  [[nodiscard]] Array plain() const { return is_transposed ? matrix_transpose(matrix) : matrix; }
};

Array product(const Factor& a, const Factor& b);

Factor factor(const Application& op, std::size_t i) { return {op[i], op.params.ints[i] != 0}; }

Dim rows_of(const Shape& shape, bool is_transposed) {
  return shape[shape.size() - (is_transposed ? 1 : 2)];
}
Dim columns_of(const Shape& shape, bool is_transposed) { return rows_of(shape, !is_transposed); }

Shape leading_axes(const Shape& shape, std::size_t dropped) {
  Shape leading = shape;
  leading.resize(shape.size() - dropped);
  return leading;
}

// A multiply and a sum, which fuse like any others. A large matrix is read in the order it lies.
Array as_reduction(const Factor& a, const Factor& b) {
  const auto sum_over = [](In terms, std::int64_t axis) {
    return reduce(loops::Reduction::sum, terms, {terms.ndim() + axis}, true);
  };
  const Array left = a.plain(), right = b.plain();
  if (right.shape(-1) == 1 && a.is_transposed)
    return matrix_transpose(sum_over(a.matrix * right, -2));
  if (left.shape(-2) == 1 && !b.is_transposed) return sum_over(matrix_transpose(left) * right, -2);
  return squeeze(sum_over(expand_dims(left, -2) * expand_dims(b.transposed().plain(), -3), -1), -1);
}

// One matrix against a batch of narrow ones, which would each fill only part of a vector.
Array with_batch_as_columns(const Factor& a, const Factor& b) {
  const Array left = a.plain(), right = b.plain();
  const Shape batch = leading_axes(shape_of(right), 2);
  const Dim rows = left.shape(-2), depth = left.shape(-1), columns = right.shape(-1);
  Shape shape = with_batch(rows, batch);
  shape.push_back(columns);
  const Array wide = product({reshape(left, {rows, depth})},
                             {reshape(moveaxis(right, -2, 0), {depth, batch.count() * columns})});
  return moveaxis(reshape(wide, shape), 0, -2);
}

Array simplify_product(const Application& op) {
  Factor factors[] = {factor(op, 0), factor(op, 1)};
  for (Factor& side : factors) {
    const Trace::Origin origin = Trace::origin_of(side.matrix);
    Ints swapped = first_axes(shape_of(side.matrix).size());
    std::swap(swapped.back(), swapped[swapped.size() - 2]);
    if (origin.primitive != &transpose_p || origin.params.ints != swapped) continue;
    side = {origin.operands[0], !side.is_transposed};
    return product(factors[0], factors[1]);
  }

  const auto& [a, b] = factors;
  const Dim rows = rows_of(shape_of(a.matrix), a.is_transposed),
            depth = columns_of(shape_of(a.matrix), a.is_transposed);
  const Dim columns = columns_of(shape_of(b.matrix), b.is_transposed);
  // Each row of a plain nest would shuffle a transposed factor anew.
  const bool is_worth_packing = b.is_transposed && !known_at_most(depth, 2) &&
                                !known_at_most(rows, few_rows_to_pack) &&
                                !known_at_most(columns, few_rows_to_pack);
  const bool is_thin = known_at_most(rows, 1) || known_at_most(columns, 1) ||
                       (known_at_most(depth, shallow_depth) && !is_worth_packing);
  const bool is_blocked = is_floating(spec_of(a.matrix).dtype) && !is_thin &&
                          !known_at_most(rows * columns * depth, few_multiplies);
  if (!is_blocked) return as_reduction(a, b);
  const bool shares_left =
      shape_of(a.matrix).count() == rows * depth && shape_of(b.matrix).count() != depth * columns;
  return shares_left && known_at_most(columns, few_columns) ? with_batch_as_columns(a, b) : Array();
}

// Many vectors against one matrix are one product of matrices, which is far faster than a batch.
Array batch_product(const Batching& op) {
  const Factor a = factor(op, 0), b = factor(op, 1);
  const Shape &left = op.specs[0]->shape, &right = op.specs[1]->shape;
  const Dim rows = rows_of(left, a.is_transposed), depth = columns_of(left, a.is_transposed);
  const Dim columns = columns_of(right, b.is_transposed);
  if (left.size() == 2 && !op.is_batched[1] && (!a.is_transposed || rows == 1))
    return reshape(product({reshape(a.matrix, {op.size * rows, depth})}, b),
                   {op.size, rows, columns});
  if (left.size() == 2 && !op.is_batched[0] && columns == 1)
    return reshape(product({reshape(b.matrix, {op.size, depth})}, a.transposed()),
                   {op.size, rows, 1});
  const auto side = [&](std::size_t i) { return op.is_batched[i] ? op[i] : expand_dims(op[i], 0); };
  return bind_one(op.primitive, {side(0), side(1)}, op.params);
}

const Primitive product_p{
    .name = "product",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      Shape shape = *try_broadcast(leading_axes(in[0]->shape, 2), leading_axes(in[1]->shape, 2));
      shape.append(Shape{rows_of(in[0]->shape, params.ints[0] != 0),
                         columns_of(in[1]->shape, params.ints[1] != 0)});
      return {{in[0]->dtype, shape}};
    },
    .jvp =
        [](const Tangents& op) {
          const auto term = [&](In a, In b) {
            return a.has_value() && b.has_value() ? bind_one(op.primitive, {a, b}, op.params)
                                                  : Array();
          };
          // Transposed in reverse, this gives the cotangent of `a` first, and frees `b` to be
          // updated.
          const Array from_second = term(op[0], op.tangents[1]);
          return add_tangents(from_second, term(op.tangents[0], op[1]));
        },
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          const Factor a = factor(op, 0), b = factor(op, 1), cotangent{op.cotangent()};
          if (op.is_linear(0))
            op.add(0, a.is_transposed ? product(b, cotangent.transposed())
                                      : product(cotangent, b.transposed()));
          else
            op.add(1, b.is_transposed ? product(cotangent.transposed(), a)
                                      : product(a.transposed(), cotangent));
        },
    .batch = batch_product,
    .simplify = simplify_product,
    .lowering = {.is_product = true},
};

Array product(const Factor& a, const Factor& b) {
  return bind_one(product_p, {a.matrix, b.matrix},
                  {{a.is_transposed ? 1 : 0, b.is_transposed ? 1 : 0}});
}

// Its operands are the source, the other factor, the offsets of the gathered factor's rows or
// columns, and those of the depths. Its third int says whether that factor is the right one.
const Primitive gathered_product_p{
    .name = "gathered_product",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      Shape shape = in[2]->shape;
      const std::size_t other = shape.size() - (params.ints[2] != 0 ? 2 : 1);
      shape[other] = in[1]->shape[in[1]->shape.size() - shape.size() + other];
      return {{in[0]->dtype, shape}};
    },
    .expand = [](const Application& op) -> Arrays {
      const bool is_right = op.params.ints[2] != 0;
      const Selection picked{{{Selection::Axis::Kind::indexed}}};
      const Array places = op[2] + (is_right ? expand_dims(op[3], -1) : op[3]);
      const Array gathered = read_selection(ravel(op[0]), picked, {&places, 1});
      return {is_right ? product({op[1]}, {gathered}) : product({gathered}, {op[1]})};
    },
    .lowering = {.is_product = true},
};

const Savable products_primitives{&product_p};

Array with_rank(In x, std::size_t rank) {
  Shape shape = shape_of(x);
  while (shape.size() < rank) shape.insert(0, 1);
  return reshape(x, shape);
}

void match_depths(std::string_view op, Array& left, Array& right) {
  const Spec &a = spec_of(left), &b = spec_of(right);
  if (a.shape.empty() || b.shape.empty())
    fail("{} needs at least one axis on each side, not {} and {}. Use * to scale", op, a, b);
  const std::size_t axis = b.shape.size() == 1 ? 0 : b.shape.size() - 2;
  const Dim depth = b.shape[axis];
  if (a.shape.back() == depth) return;
  if (!may_be_equal(a.shape.back(), depth))
    fail("{} needs the last size of {} to equal the {} size of {}", op, a,
         b.shape.size() <= 2 ? "first" : "second to last", b);
  if (depth.is_constant())
    left = with_size(op, left, a.shape.size() - 1, depth);
  else
    right = with_size(op, right, axis, a.shape.back());
}

// Every row of `a` against every column of `b`, as one product.
Array contract(In a, In b) {
  const Array columns = b.ndim() == 1 ? b : moveaxis(b, -2, 0);
  Shape shape = leading_axes(shape_of(a), 1), rest = shape_of(columns);
  rest.erase(0);
  const Array left = reshape(a, {shape.count(), a.shape(-1)}),
              right = reshape(columns, {a.shape(-1), rest.count()});
  shape.append(rest);
  return reshape(product({left}, {right}), shape);
}

}  // namespace

Array gathered_product(In source, In rows, In depths, In b) {
  return bind_one(gathered_product_p, {source, b, rows, depths}, {{0, 0, 0}});
}

Array product_with_gathered(In a, In source, In depths, In columns) {
  return bind_one(gathered_product_p, {source, a, columns, depths}, {{0, 0, 1}});
}

}  // namespace detail

using namespace detail;

Array matmul(Operand a, Operand b) {
  const CallSite site(a.location);
  match_depths("matmul", a.array, b.array);
  Array both[] = {a.array, b.array};
  promote("matmul", Domain::any, both);
  const auto& [left, right] = both;
  if (right.ndim() <= 2) return contract(left, right);

  const std::size_t rank = std::max(left.ndim(), right.ndim());
  const Array stacked_left = with_rank(left, rank);
  Array stacked_right = with_rank(right, rank);
  for (std::size_t axis = 0; axis + 2 < rank; ++axis)
    if (const Dim size = shape_of(stacked_left)[axis];
        size != 1 && shape_of(stacked_right)[axis] != 1)
      stacked_right = with_size("matmul", stacked_right, axis, size);
  if (!try_broadcast(leading_axes(shape_of(stacked_left), 2),
                     leading_axes(shape_of(stacked_right), 2)))
    fail("matmul cannot broadcast the leading axes of {} and {}", spec_of(a.array),
         spec_of(b.array));
  const Array result = product({stacked_left}, {stacked_right});
  return left.ndim() == 1 ? squeeze(result, -2) : result;
}

Array dot(Operand a, Operand b) {
  const CallSite site(a.location);
  if (a.array.ndim() == 0 || b.array.ndim() == 0) return a * b;
  match_depths("dot", a.array, b.array);
  Array both[] = {std::move(a.array), std::move(b.array)};
  promote("dot", Domain::any, both);
  return contract(both[0], both[1]);
}

Array outer(Operand a, Operand b) {
  const CallSite site(a.location);
  const Array column = expand_dims(ravel(std::move(a)), 1);
  return column * ravel(std::move(b));
}

}  // namespace cotan
