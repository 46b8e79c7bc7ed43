// The workloads that are compiled ahead, and run on the caller's memory.
#include "arm.hpp"
#include "inputs.hpp"
#include "scalar_expression.hpp"
#include "stencil.hpp"
#include "workloads.hpp"

#include <cotan/sparse.hpp>

namespace {

namespace ct = cotan;
using ct::Array;

// `compile` gives an Executable from one f64 array to another.
template <class Compile>
Measurement measure_run(const ct::Shape& shape, Compile compile) {
  const std::vector<double> x = Inputs(ct::f64).next(shape).to_vector<double>();
  Measurement measurement;
  const Clock::time_point start = Clock::now();
  const ct::Executable program = compile(ct::Spec{ct::f64, shape});
  std::vector<double> y(program.output_specs()[0].shape.count().value());
  program.run({x}, {y});
  measurement.first_call_s = seconds_since(start);

  summarise({ct::array(y)}, measurement);
  measurement.best_s = best_time([&](long calls) {
    for (long i = 0; i < calls; ++i) program.run({x}, {y});
  });
  return measurement;
}

template <class F>
Measurement measure_gradient(int inputs, F f) {
  return measure_run({inputs}, [&](const ct::Spec& x) { return ct::jit(ct::grad(f)).compile(x); });
}

Measurement call_by_run() {
  Inputs inputs;
  const auto next = [&] { return inputs.next({}).item<float>(); };
  const float a = next(), x = next(), b = next();
  const ct::Spec number{ct::f32, {}};
  float y = 0;
  Measurement measurement;
  const Clock::time_point start = Clock::now();
  const auto affine = [](Array slope, Array at, Array offset) { return slope * at + offset; };
  const ct::Executable program = ct::jit(affine).compile(number, number, number);
  program.run({a, x, b}, {y});
  measurement.first_call_s = seconds_since(start);

  summarise({ct::scalar(y)}, measurement);
  measurement.best_s = best_time([&](long calls) {
    for (long i = 0; i < calls; ++i) program.run({a, x, b}, {y});
  });
  return measurement;
}

Measurement scalar(int operations) {
  return measure_gradient(16, [=](Array x) { return scalar_expression(x, operations); });
}

Measurement stencil() {
  return measure_run({stencil_side, stencil_side}, [](const ct::Spec& u) {
    return ct::jit(ct::sparse_jacobian(stencil_residual, u)).compile(u);
  });
}

}  // namespace

const std::vector<Workload> workloads{
    {"call_by_run", call_by_run},
    {"scalar_1k", [] { return scalar(1'000); }},
    {"scalar_10k", [] { return scalar(10'000); }},
    {"arm", [] { return measure_gradient(21, effort); }},
    {"stencil", stencil},
};
