#include "edge_cases/checks.hpp"

namespace cotan::test {

Op slope(Op op, std::size_t operand) {
  return [op = std::move(op), operand](const Array& a, const Array& b, const Array& c) {
    const Arrays operands = {a, b, c};
    const auto total = [&](const Arrays& traced) {
      Arrays merged = operands;
      merged[operand] = traced[0];
      return sum(call(op, merged));
    };
    return gradients(total, {operands[operand]})[0];
  };
}

void check(const Op& op, const std::vector<Host>& operands, const Host& expected,
           const Margin& margin, Location location) {
  expect_result(op, to_arrays(operands), expected, margin, location);
}

void check_elements(const Op& op, const std::vector<Host>& operands, const Host& expected,
                    Location location) {
  check(op, operands, expected, {}, location);
  std::vector<Host> repeated;
  for (const Host& operand : operands) repeated.push_back(tiled(operand, long_size));
  check(op, repeated, tiled(expected, long_size), {}, location);
}

Host long_list(Real rest, Real value, std::initializer_list<int> positions, DType dtype) {
  Host x = filled(long_size, rest, dtype);
  for (const int position : positions) x.values.at(position) = stored(value, dtype);
  return x;
}

}  // namespace cotan::test
