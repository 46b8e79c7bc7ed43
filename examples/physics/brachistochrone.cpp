// The fastest slide between two points, found by gradient descent. It is known to be a cycloid.
#include <cotan/cotan.hpp>

#include <cmath>
#include <iostream>
#include <numbers>
#include <string>

namespace {

namespace ct = cotan;
using ct::Array;

// One arch of a cycloid of radius 1 ends here, at its lowest point.
constexpr double width = std::numbers::pi, drop = 2, gravity = 9.81;
constexpr int segments = 40;

// They crowd near the start, where the slide is steep.
Array stations() { return width * ct::square(ct::linspace(0, 1, segments + 1)); }

// The unknowns are the speeds at the inner stations, as no speed puts the slide above its start.
Array all_speeds(const Array& inner) {
  return ct::concatenate({ct::zeros({1}), inner, ct::full({1}, std::sqrt(2 * gravity * drop))});
}

Array depths(const Array& inner) { return ct::square(all_speeds(inner)) / (2 * gravity); }

// On a straight piece, the mean speed is that of its two ends.
Array travel_time(const Array& inner) {
  const auto starts = [](const Array& x) { return x(ct::slice(0, -1)); };
  const auto ends = [](const Array& x) { return x(ct::slice(1, ct::none)); };
  const Array x = stations(), y = depths(inner), speed = all_speeds(inner);
  return ct::sum(2 * ct::hypot(ends(x) - starts(x), ends(y) - starts(y)) /
                 (starts(speed) + ends(speed)));
}

Array descend(Array inner) {
  struct State {
    Array point, velocity;
  };
  const auto step = [](Array, State s) {
    const Array velocity = 0.95 * s.velocity - 0.5 * ct::grad(travel_time)(s.point);
    return State{s.point + velocity, velocity};
  };
  return ct::fori_loop(0, 20'000, step, State{inner, ct::zeros_like(inner)}).point;
}

void draw(const Array& inner) {
  constexpr int columns = 64, rows = 16;
  std::vector<std::string> picture(rows + 1, std::string(columns + 1, ' '));
  const std::vector<int> across = ct::round(stations() * (columns / width)).to_vector<int>();
  const std::vector<int> down =
      ct::clip(ct::round(depths(inner) * (rows / drop)), 0, rows).to_vector<int>();
  for (std::size_t i = 0; i < across.size(); ++i) picture[down[i]][across[i]] = 'o';
  for (const std::string& line : picture) std::cout << line << '\n';
}

}  // namespace

int main() {
  ct::set_default_dtypes(ct::f64);
  const Array ramp = ct::sqrt(2 * gravity * drop / width * stations())(ct::slice(1, -1));
  const Array best = ct::jit(descend)(ramp);
  draw(best);

  const double time = travel_time(best).item<double>(),
               exact = std::numbers::pi / std::sqrt(gravity);
  std::cout << "straight ramp " << travel_time(ramp).item<double>() << " s, this slide " << time
            << " s, the cycloid " << exact << " s\n";
  return time > exact && time < 1.002 * exact ? 0 : 1;
}
