#include "edge_cases/checks.hpp"

namespace cotan::test {

namespace {

// Every derivative is checked in both modes. This says which one `slope` uses now.
bool is_forward = false, has_differentiated = false;

}  // namespace

Op slope(Op op, std::size_t operand) {
  return [op = std::move(op), operand](const Array& a, const Array& b, const Array& c) {
    const Arrays operands = {a, b, c};
    const auto total = [&](const Array& traced) {
      Arrays merged = operands;
      merged[operand] = traced;
      return sum(call(op, merged));
    };
    has_differentiated = true;
    return is_forward ? jacfwd(total)(operands[operand]) : grad(total)(operands[operand]);
  };
}

void check(const Op& op, const std::vector<Host>& operands, const Host& expected,
           const Margin& margin, Location location) {
  has_differentiated = false;
  expect_result(op, to_arrays(operands), expected, margin, location);
  if (!has_differentiated) return;
  SCOPED_TRACE("in forward mode");
  is_forward = true;
  expect_result(op, to_arrays(operands), expected, margin, location);
  is_forward = false;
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
