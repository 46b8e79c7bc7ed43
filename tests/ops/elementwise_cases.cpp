// The operands that elementwise rows are called with.
#include "ops/table.hpp"

namespace cotan::test {
namespace {

constexpr std::size_t edge_count = 11;
/// Room for every pair of edge values, and just off a multiple of every vector's length.
constexpr int long_size = 131;

Real edge_value(std::size_t i, DType dtype) {
  const Real width = bit_width(dtype);
  const Real floats[edge_count] = {nan, inf, -inf, 0.0, -0.0, 1, -1, 0.5, -2.5, 3, 1e30};
  const Real integers[edge_count] = {lowest(dtype), highest(dtype), 0, 1, -1, 2, -7, 4, 9,
                                     width - 1,     width};
  if (dtype == bool_) return i % 2;
  return stored(is_floating(dtype) ? floats[i] : integers[i], dtype);
}

Real ordinary_value(std::size_t i, std::size_t operand, DType dtype, Interval interval) {
  const int n = scattered(i, operand);
  if (dtype == bool_) return n % 2;
  if (is_integer(dtype)) return stored(i % 2 == 0 ? n % 41 - 20 : n * 0x9e3779b97f4a7c15U, dtype);
  const Real fraction = (n + 0.37L) / scatter_period;
  return stored(interval.low + (interval.high - interval.low) * fraction, f32);
}

class CaseMaker {
 public:
  CaseMaker(std::size_t arity, Formula formula, const Elementwise& options)
      : arity_(arity), formula_(formula), options_(options) {}

  std::vector<Case> operator()() const {
    std::vector<Case> cases;
    for (const DType dtype : {f32, f64})
      if (options_.takes(dtype)) cases.push_back(ordinary(dtype, dtype == f32 ? 35 : 19));
    for (const DType dtype : every_dtype) {
      if (!options_.takes(dtype)) continue;
      if (is_floating(dtype) && options_.extremes == Extremes::unspecified) continue;
      cases.push_back(at_edges(dtype));
      cases.back().compile = is_floating(dtype) || dtype == i32 || options_.gives != to_float;
    }
    for (const DType dtype : {f32, f64, i32}) {
      if (!options_.takes(dtype) || (dtype == i32 && options_.gives == to_float)) continue;
      cases.push_back(ordinary(dtype, dtype == f32 ? Shape{1} : dtype == f64 ? Shape{} : Shape{7}));
      cases.push_back(ordinary(dtype, {2, 0}));
      if (dtype == f32) cases.push_back(arity_ == 1 ? ordinary(f32, {2, 2}) : broadcast(f32));
    }
    return cases;
  }

 private:
  Host operand(std::size_t k, DType dtype, const Shape& shape) const {
    Host x = filled(shape, 0, dtype);
    for (std::size_t i = 0; i < x.values.size(); ++i)
      x.values[i] = ordinary_value(i, k, dtype, k == 0 ? options_.first : options_.others);
    return x;
  }

  std::vector<Host> operands(DType dtype, const Shape& shape) const {
    std::vector<Host> all;
    for (std::size_t k = 0; k < arity_; ++k) all.push_back(operand(k, dtype, shape));
    return all;
  }

  Case ordinary(DType dtype, const Shape& shape) const { return solve(operands(dtype, shape)); }

  Case at_edges(DType dtype) const {
    std::vector<Host> all = operands(dtype, long_size);
    for (std::size_t i = 0; i < (arity_ == 1 ? edge_count : edge_count * edge_count); ++i) {
      const std::size_t choices[] = {i, i / edge_count, i + 3 * (i / edge_count)};
      for (std::size_t k = 0; k < arity_; ++k)
        all[k].values[i] = edge_value(choices[k] % edge_count, dtype);
    }
    Case result = solve(std::move(all));
    result.is_smooth = false;
    return result;
  }

  /// A column against rows.
  Case broadcast(DType dtype) const {
    constexpr int rows = 3, columns = 17;
    std::vector<Host> compact = operands(dtype, columns), spread = operands(dtype, {rows, columns});
    compact[0] = operand(0, dtype, {rows, 1});
    for (std::size_t k = 0; k < arity_; ++k)
      for (int i = 0; i < rows * columns; ++i)
        spread[k].values[i] = compact[k].values[k == 0 ? i / columns : i % columns];
    Case result = solve(std::move(spread));
    result.operands = std::move(compact);
    return result;
  }

  /// The case for operands of one shape.
  Case solve(std::vector<Host> all) const {
    const DType dtype = all[0].dtype, result = options_.gives(dtype);
    const DType computed = options_.gives == to_float ? result : dtype;
    Host expected = filled(all[0].shape, 0, result);
    for (std::size_t i = 0; i < expected.values.size(); ++i) {
      Real x[3] = {};
      for (std::size_t k = 0; k < arity_; ++k) x[k] = stored(all[k].values[i], computed);
      expected.values[i] = stored(formula_(x[0], x[1], x[2], computed), result);
    }
    const Margin margin{.floor = 0.25, .signed_zeros = options_.extremes == Extremes::exact};
    return {dtype, std::move(all), std::move(expected), margin};
  }

  std::size_t arity_;
  Formula formula_;
  Elementwise options_;
};

}  // namespace

DType to_float(DType dtype) { return itemsize(dtype) == 8 ? f64 : f32; }

Cases unary(Formula formula, const Elementwise& options) { return CaseMaker(1, formula, options); }
Cases binary(Formula formula, const Elementwise& options) { return CaseMaker(2, formula, options); }
Cases ternary(Formula formula, const Elementwise& options) {
  return CaseMaker(3, formula, options);
}

}  // namespace cotan::test
