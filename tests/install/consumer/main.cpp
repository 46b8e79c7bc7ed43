// A user's program, which fits a line.
#include <cotan/cotan.hpp>

namespace ct = cotan;

int main() {
  const ct::Array x = ct::random::normal(ct::random::key(0), {100, 2});
  const ct::Array truth = ct::array({2.0, -3.0}), y = ct::matmul(x, truth);
  const auto loss = [&](const ct::Array& w) { return ct::mean(ct::square(ct::matmul(x, w) - y)); };
  const auto step = ct::jit([&](const ct::Array& w) { return w - 0.1 * ct::grad(loss)(w); });
  ct::Array w = ct::zeros({2});
  for (int i = 0; i < 200; ++i) w = step(w);

  try {
    (void)(x + y);
  } catch (const ct::Error&) {  // its type is the same on both sides of the library's edge
    return ct::allclose(w, truth) ? 0 : 1;
  }
  return 1;
}
