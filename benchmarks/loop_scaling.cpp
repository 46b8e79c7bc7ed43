// How a scalar loop that reads and updates an array by index, its gradient, and the time to compile
// that gradient grow with the loop's length.
#include "measure.hpp"

#include <cstdio>

namespace {

namespace ct = cotan;
using ct::Array;

Array running_blend(Array x) {
  const auto step = [](Array i, Array y) { return y.at(i).set(0.5 * y(i - 1) * y(i) + 0.25); };
  return ct::fori_loop(1, x.shape(0), step, x)(-1);
}

}  // namespace

int main() {
  (void)ct::jit(ct::grad(running_blend))(ct::ones({20}, ct::f64));  // starts the back end
  std::printf("\n%-16s%14s%14s%10s%14s\n", "indexed loop", "ns a step", "its gradient", "ratio",
              "compile, ms");
  for (const int steps : {100'000, 1'000'000, 10'000'000}) {
    const Array x = 1 + 0.01 * ct::sin(ct::arange(steps, ct::f64));
    const double loop = measure(ct::jit(running_blend), x).best_s;
    const double gradient = measure(ct::jit(ct::grad(running_blend)), x).best_s;

    // The trip count is in the program, but the index out of range ends its run at the first step.
    const auto stops_at_once = [steps](Array few, Array start) {
      const auto step = [&](Array i, Array y) {
        return y.at(start + i).set(0.5 * y(start + i - 1) * y(start + i));
      };
      return ct::fori_loop(1, steps, step, few)(-1);
    };
    const Array few = ct::ones({20}, ct::f64);
    const Clock::time_point before = Clock::now();
    try {
      (void)ct::jit(ct::grad(stops_at_once))(few, 20);
    } catch (const ct::Error&) {
      std::printf("%-16d%14.2f%14.2f%9.2f×%14.1f\n", steps, 1e9 * loop / steps,
                  1e9 * gradient / steps, gradient / loop, 1e3 * seconds_since(before));
    }
  }
}
