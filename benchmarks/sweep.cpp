// cotan's side of the sweep for cliffs. peers/sweep.py defines the cases, which come one to a line.
#include "inputs.hpp"
#include "measure.hpp"

#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>

namespace {

namespace ct = cotan;
using ct::Array;

// Each op takes what it needs of two arrays and an axis.
const std::map<std::string, Array (*)(Array, Array, int)> ops{
    {"add", [](Array x, Array y, int) { return x + y; }},
    {"divide", [](Array x, Array y, int) { return x / (y + 200); }},
    {"remainder", [](Array x, Array, int) { return x % 7; }},
    {"where", [](Array x, Array y, int) { return ct::where(x > y, x, 2 * y); }},
    {"exp", [](Array x, Array, int) { return ct::exp(x); }},
    {"log", [](Array x, Array, int) { return ct::log(x + 2); }},
    {"tanh", [](Array x, Array, int) { return ct::tanh(x); }},
    {"sin", [](Array x, Array, int) { return ct::sin(x); }},
    {"power", [](Array x, Array y, int) { return ct::pow(x + 2, y); }},
    {"sum", [](Array x, Array, int axis) { return ct::sum(x, axis); }},
    {"max", [](Array x, Array, int axis) { return ct::amax(x, axis); }},
    {"argmax", [](Array x, Array, int axis) { return ct::argmax(x, axis); }},
    {"var", [](Array x, Array, int axis) { return ct::var(x, axis); }},
    {"softmax", [](Array x, Array, int axis) { return ct::softmax(x, axis); }},
    {"cumsum", [](Array x, Array, int axis) { return ct::cumsum(x, axis); }},
    {"swap", [](Array x, Array, int axis) { return ct::swapaxes(x, axis, axis + 1); }},
    {"concatenate", [](Array x, Array y, int axis) { return ct::concatenate({x, y}, axis); }},
    {"matmul", [](Array x, Array y, int) { return ct::matmul(x, y); }},
    {"matmul_tn", [](Array x, Array y, int) { return ct::matmul(ct::matrix_transpose(x), y); }},
    {"matmul_nt", [](Array x, Array y, int) { return ct::matmul(x, ct::matrix_transpose(y)); }}};

const std::map<std::string, ct::DType> dtypes{{"float32", ct::f32},
                                              {"float64", ct::f64},
                                              {"int8", ct::i8},
                                              {"int32", ct::i32},
                                              {"int64", ct::i64}};

ct::Shape shape_from(const std::string& text) {
  ct::Shape shape;
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, 'x');) shape.push_back(std::stoll(size));
  return shape;
}

}  // namespace

int main() try {
  ct::set_default_dtypes(ct::f64, ct::i64);
  measuring_s = 0.05;
  std::string op, dtype_name, first, second;
  for (int axis = 0; std::cin >> op >> dtype_name >> first >> second >> axis;) {
    const ct::DType dtype = dtypes.at(dtype_name);
    const double scale = ct::is_floating(dtype) ? 1 : 50;
    Inputs inputs(ct::f64);
    const Array x = inputs.next(shape_from(first), scale).astype(dtype);
    const Array y = inputs.next(shape_from(second), scale).astype(dtype);
    const auto f = [&](Array a, Array b) { return ops.at(op)(a, b, axis); };
    const Measurement measurement = measure(ct::jit(f), x, y);
    std::cout << std::setprecision(17) << measurement.best_s << ' ' << measurement.norm << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
