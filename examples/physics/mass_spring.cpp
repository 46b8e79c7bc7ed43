// Fits the stiffness of each spring in a chain of masses, through its simulation, to noisy
// measurements of the last mass alone.
#include <cotan/cotan.hpp>

#include <iostream>

namespace {

namespace ct = cotan;
using ct::Array;

constexpr int steps = 400;
constexpr double dt = 0.01, damping = 0.3;

// Unit masses hang from a wall, one after the other. The last is struck, and its path is returned.
Array simulate(const Array& stiffness) {
  struct Chain {
    Array position, velocity;
  };
  const auto step = [&](Chain chain) {
    const Array wall = ct::zeros({1});
    const Array tension =
        stiffness * (chain.position - ct::concatenate({wall, chain.position(ct::slice(0, -1))}));
    const Array force = ct::concatenate({tension(ct::slice(1, ct::none)), wall}) - tension;
    const Array velocity = chain.velocity + dt * (force - damping * chain.velocity);
    const Array position = chain.position + dt * velocity;
    return std::pair{Chain{position, velocity}, position(-1)};
  };
  const Array rest = ct::zeros_like(stiffness);
  return ct::scan(step, Chain{rest, rest.at(-1).set(1)}, {.length = steps}).second;
}

}  // namespace

int main() {
  ct::set_default_dtypes(ct::f64);
  const Array truth = ct::array({12.0, 7.0, 4.0});
  const Array measured = simulate(truth) + 0.002 * ct::random::normal(ct::random::key(0), {steps});

  // In logarithms, so that no stiffness can go negative.
  const auto misfit = [&](Array log_stiffness) {
    return ct::mean(ct::square(simulate(ct::exp(log_stiffness)) - measured));
  };
  const auto slope = ct::jit(ct::value_and_grad(misfit));

  Array guess = ct::log(ct::full({3}, 6.0)), velocity = ct::zeros({3});
  for (int i = 0; i <= 250; ++i) {
    const auto [error, gradient] = slope(guess);
    if (i % 50 == 0)
      std::cout << "step " << i << ": misfit " << error.item<double>() << ", stiffness "
                << ct::exp(guess) << '\n';
    velocity = 0.9 * velocity - 2 * gradient;
    guess += velocity;
  }
  std::cout << "the true stiffness is " << truth << '\n';
  return ct::allclose(ct::exp(guess), truth, {.rtol = 0.02}) ? 0 : 1;
}
