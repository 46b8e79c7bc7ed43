// How badly a polynomial fits the sign function at evenly spaced points.
#include "task.hpp"

namespace gradbench {
namespace {

Array misfit(const Array& coefficients, int points) {
  const Array t = ct::arange(points, ct::f64) * 2 / (points - 1) - 1;
  return ct::sum(ct::square(ct::sign(t) - ct::polyval(ct::flip(coefficients), t))) / 2;
}

}  // namespace

Task llsq(std::string_view function, const Input& input) {
  if (function == "primal") return Task(misfit, input["x"], input.count("n"));
  if (function == "gradient") return Task(ct::grad(misfit), input["x"], input.count("n"));
  unknown_function(function);
}

}  // namespace gradbench
