// The workloads of linear algebra. peers/workloads.py defines them.
#pragma once

#include "inputs.hpp"
#include "measure.hpp"

#include <cotan/linalg.hpp>

inline Measurement gp_grad() {
  using namespace cotan;
  const auto log_likelihood = [](Array h, Array x, Array y) {
    const Array kernel = exp(h(0) - exp(h(1)) / 2 * square(x(all, none) - x));
    const Array factor = linalg::cholesky(kernel + exp(h(2)) * eye(x.size(), f64));
    const Array z = linalg::solve_triangular(factor, y, {.lower = true}), i = arange(x.size());
    return -sum(square(z)) / 2 - sum(log(factor(i, i)));
  };
  Inputs inputs(f64);
  const Array h = inputs.next({3}, 0.5), x = inputs.next({512}, 3), y = inputs.next({512});
  return measure(jit(grad(log_likelihood)), h, x, y);
}

inline Measurement small_solves() {
  using namespace cotan;
  const auto solve = [](Array a, Array b) { return linalg::solve(a + 4 * flip(eye(6), 0), b); };
  Inputs inputs;
  const Array a = inputs.next({10'000, 6, 6}, 0.5), b = inputs.next({10'000, 6});
  return measure(jit(vmap(solve)), a, b);
}
