#include "compile/product_tile.hpp"

#include "loops/builder.hpp"

#include <cmath>

namespace cotan::detail {

using namespace loops;

TileShape choose_tile(const Product& product, DType dtype, const Target& target) {
  const int lanes = target.lanes(dtype);
  // No more than 8 rows: each takes an address register.
  const TileShape many_registers[] = {
      {dtype, 6, 4, lanes}, {dtype, 8, 2, lanes}, {dtype, 8, 1, lanes}};
  const TileShape few_registers[] = {{dtype, 6, 2, lanes}, {dtype, 8, 1, lanes}};
  using Shapes = std::span<const TileShape>;
  const Shapes shapes =
      target.vector_registers() > 16 ? Shapes(many_registers) : Shapes(few_registers);

  const auto time = [&](const TileShape& shape) {
    const auto tiles = [](Dim size, int step) {
      return std::ceil(static_cast<double>(estimate(size)) / step);
    };
    const double multiplies = shape.rows * shape.vectors, loads = shape.rows + shape.vectors;
    return tiles(product.rows, shape.rows) * tiles(product.columns, shape.columns()) *
           (multiplies + loads / 2);
  };
  TileShape best = shapes[0];
  for (const TileShape& shape : shapes)
    if (time(shape) < time(best)) best = shape;
  return best;
}

Function make_tile_kernel(const TileShape& shape) {
  Builder out;
  const auto number = [&] { return out.parameter({i64}); };
  const auto matrix = [&](Form form) { return out.parameter({shape.dtype, form}); };
  const Value depth = number();
  const Value a = matrix(Form::read_only_buffer), a_row = number(), a_column = number();
  const Value b = matrix(Form::read_only_buffer), b_row = number();
  const Value start = matrix(Form::buffer), start_row = number();
  const Value c = matrix(Form::buffer), c_row = number();

  const auto vector_at = [&](Value buffer, Value row_start, int vector) {
    return Address{buffer, affine(row_start) + affine(out.lane_index(shape.lanes)) +
                               Affine{vector * shape.lanes}};
  };
  const Value sums = out.allocate(shape.dtype, shape.rows * shape.columns());
  const auto for_each_sum = [&](auto action) {
    for (int row = 0; row < shape.rows; ++row)
      for (int vector = 0; vector < shape.vectors; ++vector)
        action(row, vector, vector_at(sums, out.size(row * shape.columns()), vector));
  };
  const auto row_of = [&](Value buffer, Value stride, int row) {
    return out.offset({buffer, affine(stride) * row});
  };

  const auto offset_in_a = [&](Value stride, Value i) {
    return shape.is_gathered ? out.load({out.buffer_at(stride, i64), affine(i)}) : i * stride;
  };
  std::vector<Value> rows_of_a;
  for (int row = 0; row < shape.rows; ++row)
    rows_of_a.push_back(out.offset({a, affine(offset_in_a(a_row, out.size(row)))}));

  for_each_sum([&](int, int, const Address& sum) { out.store(sum, out.constant(0, shape.dtype)); });
  out.loop(LoopKind::serial, out.size(0), depth, 1, [&](Value k) {
    const Value column = offset_in_a(a_column, k);
    for_each_sum([&](int row, int vector, const Address& sum) {
      const Value right = out.load(vector_at(b, k * b_row, vector));
      const Value left = out.load({rows_of_a[row], affine(column)});
      out.store(sum, multiply_add(left, right, out.load(sum)));
    });
  });
  for_each_sum([&](int row, int vector, const Address& sum) {
    // Added last, so that a long product is summed block by block, which loses fewer digits.
    const Value before = out.load(vector_at(row_of(start, start_row, row), out.size(0), vector));
    out.store(vector_at(row_of(c, c_row, row), out.size(0), vector), before + out.load(sum));
  });
  return out.finish();
}

}  // namespace cotan::detail
