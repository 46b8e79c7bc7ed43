// A pass that jit runs: log(1 + x) becomes log1p(x), which keeps the digits of a small x.
#include "check.hpp"

bool is_one(const ct::Graph::Value& value) {
  const std::optional<Array> constant = value.constant();
  return value.spec().shape.empty() && constant && *constant == 1;
}

ct::Graph use_log1p(const ct::Graph& graph) {
  const auto rule = [](const ct::Graph::Node& node, const ct::Graph::Bindings& arrays) -> Arrays {
    if (node.name() != "log") return {};
    const std::optional<ct::Graph::Node> sum = node.operands()[0].producer();
    if (!sum || sum->name() != "add") return {};
    const std::vector<ct::Graph::Value> terms = sum->operands();
    if (is_one(terms[0])) return {ct::log1p(arrays[terms[1]])};
    if (is_one(terms[1])) return {ct::log1p(arrays[terms[0]])};
    return {};
  };
  return ct::rewrite(graph, rule);
}

// The logarithm of what these rates of interest compound to.
Array log_growth(Array rates) {
  const auto add_year = [&](Array year, Array total) { return total + ct::log(1 + rates(year)); };
  return ct::fori_loop(0, rates.shape(0), add_year, ct::scalar(0.0));
}

int main() {
  const Array rates = ct::full({10}, 1e-9);
  std::cout << use_log1p(ct::make_graph(log_growth, rates));

  const auto plain = ct::jit(log_growth);
  const auto careful = ct::jit(log_growth, {.passes = {use_log1p}});
  std::cout << "plain: " << plain(rates) << "\ncareful: " << careful(rates) << '\n';
  check(plain(rates).item<float>() == 0);
  check(ct::allclose(careful(rates) * 1e8, 1.0));
}
