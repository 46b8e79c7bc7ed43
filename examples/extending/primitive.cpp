// A new primitive: running sums along the last axis, forwards or backwards. It is linear, and each
// direction is the other's transpose.
#include "check.hpp"

#include <numeric>

Array running_sum(Array x, bool is_backward = false);

ct::Primitive make_running_sum(bool is_backward) {
  const auto types = [](const std::vector<ct::Spec>& operands) {
    if (operands[0].shape.empty()) throw ct::Error("running_sum needs an axis");
    return operands;
  };
  const auto function = [=](const ct::Buffers& buffers) {
    const std::span<const float> in = buffers.operand<float>(0);
    const std::span<float> out = buffers.result<float>(0);
    const std::size_t length = buffers.operand_spec(0).shape.back().value();
    for (std::size_t start = 0; start < in.size(); start += length) {
      const auto row = in.subspan(start, length);
      const auto sums = out.subspan(start, length);
      if (is_backward)
        std::partial_sum(row.rbegin(), row.rend(), sums.rbegin());
      else
        std::partial_sum(row.begin(), row.end(), sums.begin());
    }
  };
  const auto transpose = [=](const Arrays& /*operands*/, const Arrays& cotangents) {
    return running_sum(cotangents[0], !is_backward);
  };
  // The function takes any leading axes already.
  const auto batch = [=](const Arrays& operands, const std::vector<bool>& /*is_batched*/) {
    return Arrays{running_sum(operands[0], is_backward)};
  };
  return {is_backward ? "backward_sum" : "forward_sum",
          types,
          function,
          {.transpose = transpose, .batch = batch}};
}

Array running_sum(Array x, bool is_backward) {
  static const ct::Primitive forward = make_running_sum(false), backward = make_running_sum(true);
  return (is_backward ? backward : forward)({x})[0];
}

int main() {
  const Array x = ct::array({1.0, 2.0, 3.0});
  check(ct::array_equal(running_sum(x), ct::array({1.0, 3.0, 6.0})));

  const auto gradient = ct::grad([](Array v) { return ct::sum(ct::square(running_sum(v))); });
  check(ct::array_equal(gradient(x), ct::array({20.0, 18.0, 12.0})));

  const auto gradients = ct::vmap(gradient);
  check(ct::array_equal(ct::jit(gradients)(ct::stack({x, 2 * x}))(1), 2 * gradient(x)));

  const std::string text = ct::to_string(ct::make_graph(gradients, ct::Spec{ct::f32, {8, 3}}));
  std::cout << text;
  check(text.find("f32{8,3} = backward_sum") != std::string::npos);
}
