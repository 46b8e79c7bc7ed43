// Triangles, diagonals, and products in terms of `matmul` and `*`.
#include "ops/composed/composed.hpp"

#include <cotan/assemble.hpp>
#include <cotan/detail/precision.hpp>
#include <cotan/matrices.hpp>
#include <cotan/products.hpp>
#include <cotan/search.hpp>

#include <algorithm>

namespace cotan {

using namespace detail;

namespace {

// The number of the diagonal that each element of a matrix is on.
Array diagonal_numbers(Dim rows, Dim columns, std::int64_t wanted) {
  check_size({bool_, {rows, columns}});
  const DType dtype = fits(wanted, i32) ? position_dtype(rows + columns) : i64;
  return iota(columns, dtype) - iota(rows, dtype, 0, 2);
}

using Comparison = Array (*)(Operand, Operand);

Array triangle(std::string_view op, const Operand& x, Comparison keeps, std::int64_t k) {
  const Composing scope(x);
  if (x.array.ndim() < 2) fail("{} needs at least two axes, not {}", op, spec_of(x.array));
  return where(keeps(diagonal_numbers(x.array.shape(-2), x.array.shape(-1), k), k), x,
               constant_like(0, x.array));
}

std::pair<Array, Array> triangle_indices(Dim rows, Dim columns, Comparison keeps, std::int64_t k,
                                         Location location) {
  const CallSite site(location);
  if (!rows.is_constant() || !columns.is_constant())
    fail("the indices of a triangle need sizes that are numbers, not {} and {}", rows, columns);
  const std::vector<Array> indices = nonzero(keeps(diagonal_numbers(rows, columns, k), k));
  return {indices[0], indices[1]};
}

Dim diagonal_length(const Spec& spec, Dim rows, Dim columns) {
  if (!(rows - columns).is_constant())
    fail(
        "the diagonal of {} is as long as the lesser of {} and {}, which is not known. Use one "
        "name",
        spec, rows, columns);
  const Dim length = rows < columns ? rows : columns;
  if (known_at_most(length, 0)) return 0;
  require_at_least("diagonal", "its length", length, 0);
  return length;
}

// Sizes of the axes that `chosen` lacks, and those axes.
std::pair<Shape, Ints> other_axes(In x, const Ints& chosen) {
  Ints others;
  for (const std::int64_t axis : first_axes(x.ndim()))
    if (!chosen.contains(axis)) others.push_back(axis);
  return {reduced_shape(shape_of(x), chosen, false), others};
}

Array contract(std::string_view op, In a, Array b, const Axes& of_a, const Axes& of_b) {
  const Ints summed_a = resolve_axes(op, of_a, spec_of(a));
  Ints order_b = resolve_axes(op, of_b, spec_of(b));
  if (summed_a.size() != order_b.size())
    fail("{} needs as many axes of {} as of {}, not {} and {}", op, spec_of(a), spec_of(b),
         summed_a.size(), order_b.size());
  Dim depth = 1;
  for (std::size_t i = 0; i < summed_a.size(); ++i) {
    const Dim size = a.shape(summed_a[i]);
    b = with_size(op, b, order_b[i], size);
    if (b.shape(order_b[i]) != size)
      fail("{} needs axis {} of {} and axis {} of {} to have one size", op, summed_a[i], spec_of(a),
           order_b[i], spec_of(b));
    depth *= size;
  }

  auto [shape, order_a] = other_axes(a, summed_a);
  const auto [columns, free_b] = other_axes(b, order_b);
  order_a.append(summed_a);
  order_b.append(free_b);
  const Array product = matmul(reshape(transpose(a, Axes(order_a)), {shape.count(), depth}),
                               reshape(transpose(b, Axes(order_b)), {depth, columns.count()}));
  shape.append(columns);
  return reshape(product, shape);
}

// In their common dtype, with the chosen axis last.
std::array<Array, 2> as_vectors(std::string_view op, Domain domain, In a, In b, std::int64_t axis) {
  std::array both{a, b};
  promote(op, domain, both);
  for (Array& x : both) x = moveaxis(x, resolve_axis(op, axis, spec_of(x)), -1);
  return both;
}

void require_matrices_and_vectors(std::string_view op, In matrices, In vectors) {
  if (matrices.ndim() < 2 || vectors.ndim() < 1)
    fail("{} needs matrices and vectors, not {} and {}", op, spec_of(matrices), spec_of(vectors));
}

}  // namespace

Array tri(Dim rows, Dim columns, std::int64_t k, std::optional<DType> dtype, Location location) {
  const CallSite site(location);
  return noting_default(
      cast(diagonal_numbers(rows, columns, k) <= k, dtype.value_or(default_float())), dtype);
}

Array tril(Operand x, std::int64_t k) { return triangle("tril", x, less_equal, k); }
Array triu(Operand x, std::int64_t k) { return triangle("triu", x, greater_equal, k); }

std::pair<Array, Array> tril_indices(Dim rows, std::int64_t k, std::optional<Dim> columns,
                                     Location location) {
  return triangle_indices(rows, columns.value_or(rows), less_equal, k, location);
}
std::pair<Array, Array> triu_indices(Dim rows, std::int64_t k, std::optional<Dim> columns,
                                     Location location) {
  return triangle_indices(rows, columns.value_or(rows), greater_equal, k, location);
}

Array diag(Operand x, std::int64_t k) {
  const Composing scope(x);
  if (x.array.ndim() == 2) return diagonal(x, {.offset = k});
  if (x.array.ndim() != 1) fail("diag needs a vector or a matrix, not {}", spec_of(x.array));
  const Dim offset = k;
  const Array by_row = k < 0 ? pad(x, {-offset, 0}) : k > 0 ? pad(x, {0, offset}) : x.array;
  const Dim size = by_row.size();
  return where(diagonal_numbers(size, size, k) == k, expand_dims(by_row, 1),
               constant_like(0, x.array));
}

Array diagonal(Operand x, const DiagonalOptions& options) {
  const Composing scope(x);
  const Spec& spec = spec_of(x.array);
  const Ints plane = resolve_axes("diagonal", {options.axis1, options.axis2}, spec);
  const Dim offset = options.offset;
  const Dim first_row = offset < 0 ? -offset : Dim(0), first_column = first_row + offset;
  const Dim length =
      diagonal_length(spec, spec.shape[plane[0]] - first_row, spec.shape[plane[1]] - first_column);

  auto [shape, order] = other_axes(x.array, plane);
  shape.push_back(length);
  if (length == 0) return zeros(shape, spec.dtype);
  order.append(plane);
  const Array square = slice_along(slice_along(x.array, plane[0], first_row, length), plane[1],
                                   first_column, length);
  const Array steps = iota(length, i64);
  return transpose(square, Axes(order))(ellipsis, steps, steps);
}

Array trace(Operand x, const DiagonalOptions& options) {
  const CallSite site(x.location);
  return sum(diagonal(x, options), -1);
}

Array tensordot(Operand a, Operand b, std::int64_t count) {
  const CallSite site(a.location);
  if (count < 0 || count > a.array.ndim() || count > b.array.ndim())
    fail("tensordot cannot sum over {} axes of {} and {}", count, spec_of(a.array),
         spec_of(b.array));
  if (a.array.ndim() == 0 || b.array.ndim() == 0) return a * b;
  const Ints first = first_axes(count);
  Ints last = first;
  for (std::int64_t& axis : last) axis -= count;
  return contract("tensordot", a.array, b.array, Axes(last), Axes(first));
}

Array tensordot(Operand a, Operand b, const Axes& of_a, const Axes& of_b) {
  const CallSite site(a.location);
  return contract("tensordot", a.array, b.array, of_a, of_b);
}

Array inner(Operand a, Operand b) {
  const CallSite site(a.location);
  if (a.array.ndim() == 0 || b.array.ndim() == 0) return a * b;
  return contract("inner", a.array, b.array, -1, -1);
}

Array vdot(Operand a, Operand b) {
  const CallSite site(a.location);
  return contract("vdot", ravel(a), ravel(b), 0, 0);
}

Array vecdot(Operand a, Operand b, std::int64_t axis) {
  const CallSite site(a.location);
  const auto [left, right] = as_vectors("vecdot", Domain::any, a.array, b.array, axis);
  const Array matched = with_size("vecdot", right, right.ndim() - 1, left.shape(-1));
  if (matched.shape(-1) != left.shape(-1))
    fail("vecdot needs {} and {} to have one size along axis {}", spec_of(a.array),
         spec_of(b.array), axis);
  return narrowed(cast(sum(widened(left) * widened(matched), -1), widened(left).dtype()), left);
}

Array matvec(Operand matrices, Operand vectors) {
  const CallSite site(matrices.location);
  require_matrices_and_vectors("matvec", matrices.array, vectors.array);
  if (matrices.array.ndim() == 2) return contract("matvec", vectors.array, matrices.array, -1, -1);
  return squeeze(matmul(matrices, expand_dims(vectors, -1)), -1);
}

Array vecmat(Operand vectors, Operand matrices) {
  const CallSite site(vectors.location);
  require_matrices_and_vectors("vecmat", matrices.array, vectors.array);
  return squeeze(matmul(expand_dims(vectors, -2), matrices), -2);
}

Array cross(Operand a, Operand b, std::int64_t axis) {
  const CallSite site(a.location);
  const auto components = [&](In given, In vectors) {
    const Array sized = with_size("cross", vectors, vectors.ndim() - 1, 3);
    if (sized.shape(-1) != 3)
      fail("cross needs the size 3 along axis {} of {}", axis, spec_of(given));
    return unstack(widened(sized), -1);
  };
  const auto [left, right] = as_vectors("cross", Domain::numbers, a.array, b.array, axis);
  const std::vector<Array> u = components(a.array, left), v = components(b.array, right);
  const auto minor = [&](int i, int j) { return u[i] * v[j] - u[j] * v[i]; };
  return narrowed(stack({minor(1, 2), minor(2, 0), minor(0, 1)}, axis), left);
}

Array kron(Operand a, Operand b) {
  const CallSite site(a.location);
  if (a.array.ndim() == 0 || b.array.ndim() == 0) return a * b;
  Shape blocks, within, shape;
  for (int back = std::max(a.array.ndim(), b.array.ndim()); back > 0; --back) {
    const auto size_in = [&](In x) { return back <= x.ndim() ? x.shape(-back) : Dim(1); };
    blocks.append(Shape{size_in(a.array), 1});
    within.append(Shape{1, size_in(b.array)});
    shape.push_back(size_in(a.array) * size_in(b.array));
  }
  return reshape(reshape(a, blocks) * reshape(b, within), shape);
}

}  // namespace cotan
