// Classical Runge-Kutta on a chain in which each component drives the next, from time 0 to 2.
#include "task.hpp"

namespace gradbench {
namespace {

Array solve_chain(const Array& rates, int steps) {
  const auto change = [&](const Array& y) {
    return rates * ct::concatenate({ct::ones({1}), y(slice(none, -1))});
  };
  const double h = 2.0 / steps;
  const auto step = [&](const Array& /*index*/, const Array& y) {
    const Array a = change(y), b = change(y + h / 2 * a);
    const Array c = change(y + h / 2 * b), d = change(y + h * c);
    return y + h / 6 * (a + 2 * (b + c) + d);
  };
  return ct::fori_loop(0, steps, step, ct::zeros_like(rates));
}

Array end_of_chain(const Array& rates, int steps) { return solve_chain(rates, steps)(-1); }

}  // namespace

Task ode(std::string_view function, const Input& input) {
  if (function == "primal") return Task(solve_chain, input["x"], input.count("s"));
  if (function == "gradient") return Task(ct::grad(end_of_chain), input["x"], input.count("s"));
  unknown_function(function);
}

}  // namespace gradbench
