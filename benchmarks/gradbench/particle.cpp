// Where to put a charge so that it steers a particle through the origin. The force is a gradient,
// inside a loop that is itself differentiated.
#include "descent.hpp"

namespace gradbench {
namespace {

struct Motion {
  Array position, velocity;
};

/// The square of the distance from the origin at which Euler's method crosses the x axis.
Array miss(const Array& control, Mode mode) {
  constexpr double dt = 0.1;
  const auto potential = [&](const Array& at) {
    const auto from = [&](const Array& height) {
      return ct::rsqrt(ct::square(at(0) - 10) + ct::square(at(1) - height));
    };
    return from(10 - control) + from(0);
  };
  const auto stays_above = [](const Motion& now) {
    return now.position(1) + dt * now.velocity(1) > 0;
  };
  const auto step = [&](const Motion& now) {
    return Motion{now.position + dt * now.velocity,
                  now.velocity - dt * gradient(potential, now.position, mode)};
  };
  const auto [position, velocity] =
      ct::while_loop(stays_above, step, Motion{ct::array({0.0, 8.0}), ct::array({0.75, 0.0})});
  return ct::square(position(0) - position(1) / velocity(1) * velocity(0));
}

Array best_control(const Array& start, Mode outer, Mode inner) {
  return minimise([&](const Array& control) { return miss(control, inner); }, start, outer);
}

}  // namespace

Task particle(std::string_view function, const Input& input) {
  const auto [outer, inner] = modes_of(function);
  return Task(best_control, input["w"], outer, inner);
}

}  // namespace gradbench
