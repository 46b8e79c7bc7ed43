// A user's program, built against the installed library.
#include <cotan/cotan.hpp>

int main() {
  auto slope = cotan::jit(cotan::grad([](cotan::Array x) { return x * x; }));
  return slope(cotan::scalar(3.0)).item<double>() == 6 ? 0 : 1;
}
