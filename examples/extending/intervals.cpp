// A new transform: bounds on a function's result, from bounds on its argument.
// It is written with ops on arrays, so jit, grad and vmap apply to it in turn.
#include "check.hpp"

#include <set>

struct Interval {
  Array low, high;
};
using Intervals = std::vector<Interval>;

Intervals propagate(const ct::Graph& graph, const Intervals& inputs);

Intervals propagate_node(const ct::Graph::Node& node, const Intervals& in) {
  static const std::set<std::string_view> increasing{
      "add",     "sum",     "max",       "min",       "maximum", "minimum",
      "exp",     "log",     "sqrt",      "tanh",      "sigmoid", "relu",
      "convert", "reshape", "broadcast", "transpose", "slice",   "concatenate"};
  const std::string_view name = node.name();
  const auto at = [&](const Arrays& corner) { return node.apply(corner)[0]; };

  if (increasing.contains(name)) {
    Arrays lows, highs;
    for (const auto& [low, high] : in) lows.push_back(low), highs.push_back(high);
    return {{at(lows), at(highs)}};
  }
  if (name == "negative") return {{-in[0].high, -in[0].low}};
  if (name == "subtract") return {{in[0].low - in[1].high, in[0].high - in[1].low}};
  if (name == "multiply") {
    const Array corners = ct::stack({in[0].low * in[1].low, in[0].low * in[1].high,
                                     in[0].high * in[1].low, in[0].high * in[1].high});
    return {{ct::min(corners, 0), ct::max(corners, 0)}};
  }
  if (name == "product") {
    const auto middle = [](const Interval& x) { return (x.high + x.low) / 2; };
    const auto radius = [](const Interval& x) { return (x.high - x.low) / 2; };
    const Array a = middle(in[0]), b = middle(in[1]);
    const Array spread =
        at({radius(in[0]), ct::abs(b) + radius(in[1])}) + at({ct::abs(a), radius(in[1])});
    return {{at({a, b}) - spread, at({a, b}) + spread}};
  }
  if (const std::optional<ct::Graph> body = node.expansion()) return propagate(*body, in);
  throw ct::Error("there is no interval rule for " + std::string(name));
}

Intervals propagate(const ct::Graph& graph, const Intervals& inputs) {
  const auto point = [](const Array& x) { return Interval{x, x}; };
  return ct::interpret(graph, inputs, point, propagate_node);
}

// The transform. It does not round outwards, so its bounds hold only to within rounding.
template <class F>
auto bounds(F f) {
  return [f](const Interval& x) { return propagate(ct::make_graph(f, x.low), {x})[0]; };
}

int main() {
  const auto parabola = [](Array x) { return x * x - 2 * x; };
  const Interval y = bounds(parabola)({ct::scalar(1.0), ct::scalar(2.0)});
  check(y.low.item<double>() == -3 && y.high.item<double>() == 2);

  // How far can a network's output move when each input moves by `reach`?
  const Array first = ct::array({{1.0, -2.0}, {0.5, 1.0}}), second = ct::array({1.0, -1.0});
  const auto network = [&](Array x) { return ct::sum(ct::tanh(ct::matmul(x, first)) * second); };
  const Array centre = ct::array({0.3, -0.2});
  const auto around = [&](Array reach) {
    return bounds(network)({centre - reach, centre + reach});
  };

  const Interval range = ct::jit(around)(0.1);
  std::cout << "from " << range.low << " to " << range.high << '\n';
  for (const double a : {-0.1, 0.0, 0.1})
    for (const double b : {-0.1, 0.0, 0.1}) {
      const Array output = network(centre + ct::array({a, b}));
      check(bool(range.low <= output) && bool(output <= range.high));
    }
  check(bool(ct::grad([&](Array reach) { return around(reach).high; })(0.1) > 0));
}
