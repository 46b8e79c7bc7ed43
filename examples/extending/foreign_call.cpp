// A foreign call: Kepler's equation, solved by plain C++, and differentiated by a rule.
#include "check.hpp"

#include <cmath>

// The angle E for which E - e sin(E) = M, by Newton's method.
double solve_kepler(double mean, double eccentricity) {
  double angle = mean;
  for (int step = 0; step < 20; ++step)
    angle -= (angle - eccentricity * std::sin(angle) - mean) / (1 - eccentricity * std::cos(angle));
  return angle;
}

Array kepler(Array mean, Array eccentricity) {
  const auto function = [](const ct::Buffers& buffers) {
    const std::span<const double> means = buffers.operand<double>(0);
    const double e = buffers.operand<double>(1)[0];
    const std::span<double> angles = buffers.result<double>(0);
    for (std::size_t i = 0; i < means.size(); ++i) angles[i] = solve_kepler(means[i], e);
  };
  // Differentiating the equation needs only its solution, and none of Newton's steps.
  const auto jvp = [](const Arrays& operands, const Arrays& results, const Arrays& tangents) {
    const Array e = operands[1], angle = results[0];
    return Arrays{(tangents[0] + ct::sin(angle) * tangents[1]) / (1 - e * ct::cos(angle))};
  };
  return ct::foreign_call("kepler", function, {mean, eccentricity}, {{ct::f64, mean.shape()}},
                          {.jvp = jvp})[0];
}

int main() {
  ct::set_default_dtypes(ct::f64);
  const Array means = ct::linspace(0.5, 3.0, 6);
  const Array angles = kepler(means, 0.3);
  std::cout << "angles: " << angles << '\n';
  check(ct::allclose(angles - 0.3 * ct::sin(angles), means));

  // The one rule serves reverse mode too, to any order.
  const auto total = [&](Array e) { return ct::sum(kepler(means, e)); };
  const auto slope = ct::jit(ct::grad(total));
  const double h = 1e-5;
  check(ct::allclose(slope(0.3), (total(0.3 + h) - total(0.3 - h)) / (2 * h)));
  check(ct::allclose(ct::grad(slope)(0.3), (slope(0.3 + h) - slope(0.3 - h)) / (2 * h)));

  // With no batching rule, vmap calls the function once for each lane.
  check(ct::allclose(ct::vmap(total)(ct::array({0.1, 0.3}))(1), total(0.3)));
}
