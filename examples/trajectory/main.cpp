// Swings a pendulum upright with the least effort, by direct collocation and IPOPT. Its motor is
// too weak to lift it in one go.
#include "ipopt_problem.hpp"

#include <cmath>
#include <iostream>
#include <numbers>

namespace {

namespace ct = cotan;
using ct::all, ct::Array, ct::none, ct::slice;

constexpr int knots = 200;
constexpr double duration = 10, step = duration / (knots - 1), most_torque = 0.5;

// A path has a row for each knot, with these columns.
constexpr int angle = 0, speed = 1, torque = 2;

Array rates(const Array& knot) {
  return ct::stack({knot(speed), knot(torque) - ct::sin(knot(angle))});
}

Array effort(const Array& path) { return step * ct::sum(ct::square(path(all, torque))); }

// How far each step is from the trapezoidal rule.
Array defects(const Array& path) {
  const Array states = path(all, slice(0, torque)), slopes = ct::vmap(rates)(path);
  const ct::Slice from = slice(none, -1), to = slice(1, none);
  return ct::ravel(states(to) - states(from) - step / 2 * (slopes(to) + slopes(from)));
}

// Both ends are at rest: first hanging, and then upright.
Array bounds(double sign) {
  const Array free =
      ct::broadcast_to(sign * ct::array({INFINITY, INFINITY, most_torque}), {knots, 3});
  const ct::Slice state = slice(0, torque);
  return free.at(0, state).set(0).at(-1, state).set(ct::array({std::numbers::pi, 0.0}));
}

}  // namespace

int main() {
  ct::set_default_dtypes(ct::f64);
  const Array guess =
      ct::zeros({knots, 3}).at(all, angle).set(ct::linspace(0, std::numbers::pi, knots));
  const Array path = solve({effort, defects, guess, bounds(-1), bounds(1)});

  const double error = ct::max(ct::abs(defects(path))).item<double>();
  std::cout << "effort: " << effort(path).item<double>() << "\nlargest defect: " << error
            << "\nangles: " << path(slice(none, none, 20), angle) << '\n';
  return error < 1e-6 ? 0 : 1;
}
