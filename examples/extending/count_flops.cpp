// Walking a Graph: how many floating-point operations a function does.
#include "check.hpp"

#include <algorithm>

std::int64_t count_flops(const ct::Graph& graph);

std::int64_t count_flops(const ct::Graph::Node& node) {
  if (const std::optional<ct::Graph> body = node.expansion()) return count_flops(*body);
  if (node.name() == "loop") {
    if (!node.trip_count()) throw ct::Error("this loop's length is not known until it runs");
    return node.trip_count()->value() * count_flops(node.regions()[0]);
  }
  if (node.name() == "branch") {
    std::int64_t dearest = 0;
    for (const ct::Graph& side : node.regions()) dearest = std::max(dearest, count_flops(side));
    return dearest;
  }

  const ct::Spec result = node.results()[0].spec();
  if (!ct::is_floating(result.dtype) || node.name() == "convert") return 0;
  if (node.is_elementwise()) return result.shape.count();
  if (node.name() == "sum" || node.name() == "prod" || node.name() == "min" || node.name() == "max")
    return node.operands()[0].spec().shape.count() - result.shape.count();
  if (node.name() == "product") {
    const ct::Shape left = node.operands()[0].spec().shape;
    const bool is_transposed = node.attributes()[0] != 0;
    return 2 * result.shape.count() * left[left.size() - (is_transposed ? 2 : 1)];
  }
  return 0;  // it only moves data
}

std::int64_t count_flops(const ct::Graph& graph) {
  std::int64_t total = 0;
  for (const ct::Graph::Node& node : graph.nodes()) total += count_flops(node);
  return total;
}

// A recurrent network, run for 100 steps.
Array energy(Array weights, Array start) {
  const auto step = [&](Array /*i*/, Array state) { return ct::tanh(ct::matmul(state, weights)); };
  return ct::sum(ct::fori_loop(0, 100, step, start));
}

int main() {
  const ct::Spec weights{ct::f32, {32, 32}}, start{ct::f32, {8, 32}};
  const std::int64_t forward = count_flops(ct::make_graph(energy, weights, start));
  const std::int64_t backward = count_flops(ct::make_graph(ct::grad(energy), weights, start));
  std::cout << "value: " << forward << " flops\ngradient: " << backward << " flops\n";

  check(forward == 100 * (2 * 8 * 32 * 32 + 8 * 32) + 8 * 32 - 1);
  check(backward > 2 * forward && backward < 4 * forward);
}
