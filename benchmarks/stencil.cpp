#include "stencil.hpp"

#include <cotan/sparse.hpp>

#include <cmath>

namespace {

namespace ct = cotan;
using ct::Array;

constexpr int side = 100;

Array residual(const Array& u) {
  const ct::Slice before = ct::slice(ct::none, -2), inner = ct::slice(1, -1),
                  after = ct::slice(2, ct::none);
  const Array padded = ct::zeros({side + 2, side + 2}, ct::f64).at(inner, inner).set(u);
  const auto flux = [&](const Array& v) { return (1 + u * u + v * v) * (v - u); };
  return flux(padded(before, inner)) + flux(padded(after, inner)) + flux(padded(inner, before)) +
         flux(padded(inner, after)) + ct::exp(u);
}

}  // namespace

Measurement measure_stencil() {
  std::vector<double> values(side * side);
  for (std::size_t k = 0; k < values.size(); ++k)
    values[k] = std::sin(0.37 * static_cast<double>(k) + 1);
  const Array u = ct::array(values, {side, side});

  const Clock::time_point start = Clock::now();
  const ct::SparseDerivative jacobian = ct::sparse_jacobian(residual, u);
  const double planning_s = seconds_since(start);
  Measurement measurement = measure(ct::jit(jacobian), u);
  measurement.first_call_s += planning_s;
  return measurement;
}
