// The gradient through a batch of adaptive ODE solves. peers/workloads.py defines it.
#pragma once

#include "inputs.hpp"
#include "measure.hpp"

#include <cotan/solvers.hpp>

inline Measurement ode_grad() {
  using cotan::Array;
  const auto path = [](const Array& r, const Array& initial) {
    const auto change = [&](const Array& y, const Array& /*t*/) {
      return cotan::stack({(r(0) - r(1) * y(1)) * y(0), (r(3) * y(0) - r(2)) * y(1)});
    };
    const Array times = cotan::linspace(0, 10, 11, cotan::f64);
    return cotan::odeint(change, initial, times, {.rtol = 1e-8, .atol = 1e-8}).value;
  };
  const auto loss = [&](const Array& rates, const Array& initial) {
    return cotan::sum(cotan::square(cotan::vmap(path)(cotan::exp(rates), cotan::exp(initial))));
  };
  Inputs inputs(cotan::f64);
  const Array rates = inputs.next({1000, 4}, 0.5), initial = inputs.next({1000, 2}, 0.5);
  return measure(cotan::jit(cotan::grad<0, 1>(loss)), rates, initial);
}
