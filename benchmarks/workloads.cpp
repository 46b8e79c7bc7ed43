// cotan's side of each workload. peers/workloads.py defines them, and their inputs.
#include "workloads.hpp"

#include "inputs.hpp"
#include "layernorm.hpp"
#include "linear_algebra.hpp"
#include "ode_grad.hpp"
#include "ordering.hpp"
#include "steps.hpp"
#include "transformer.hpp"

#include <tuple>
#include <utility>

namespace {

namespace ct = cotan;
using ct::Array;

template <class Loss>
auto sgd_step(Loss loss) {
  return ct::jit([loss](const Mlp& net, Array x, Array y) {
    auto [value, slope] = ct::value_and_grad(loss)(net, x, y);
    return std::pair{value, descended(net, slope)};
  });
}

Array affine(const Array& a, const Array& x, const Array& b) { return a * x + b; }

template <class F>
Measurement measure_on_scalars(F f, ct::DType dtype = ct::f32) {
  Inputs inputs(dtype);
  const Array a = inputs.next({}), x = inputs.next({}), b = inputs.next({});
  return measure(std::move(f), a, x, b);
}

Measurement call() { return measure_on_scalars(ct::jit(affine)); }

Measurement eager() { return measure_on_scalars(affine); }

Measurement gelu() {
  return measure(ct::jit([](Array x) { return ct::gelu(x); }), Inputs().next({1 << 22}, 3));
}

Measurement softmax() {
  return measure(ct::jit([](Array x) { return ct::softmax(x); }), Inputs().next({2048, 1024}, 3));
}

Measurement layernorm_grad() {
  const auto loss = [](Array x, Array gain, Array bias) {
    return ct::sum(ct::pow(layernorm(x, gain, bias), 3));
  };
  Inputs inputs;
  const Array x = inputs.next({2048, 768}), gain = inputs.next({768}), bias = inputs.next({768});
  return measure(ct::jit(ct::grad<0, 1, 2>(loss)), x, gain, bias);
}

Measurement square_matmul(int n) {
  const auto product = [](Array a, Array b) { return ct::matmul(a, b); };
  Inputs inputs;
  const Array a = inputs.next({n, n}), b = inputs.next({n, n});
  return measure(ct::jit(product), a, b);
}

Measurement mlp_step(bool names_the_batch) {
  Inputs inputs;
  const Array x = inputs.next({128, 784}), labels = ct::arange(128) % 10;
  const Mlp net{next_dense(inputs, 784, 256, 0.1), next_dense(inputs, 256, 128, 0.1),
                next_dense(inputs, 128, 10, 0.1)};
  if (!names_the_batch) return measure(sgd_step(mlp_loss), net, x, labels);

  const Clock::time_point start = Clock::now();
  const auto step = sgd_step(mlp_loss).compile(net, ct::Spec{ct::f32, {"batch", 784}},
                                               ct::Spec{ct::i32, {"batch"}});
  const double compiling_s = seconds_since(start);
  Measurement measurement = measure(step, net, x, labels);
  measurement.first_call_s += compiling_s;
  return measurement;
}

Measurement mlp_tiny_step() {
  const auto loss = [](const Mlp& net, Array x, Array y) {
    return ct::mean(ct::square(net.last(ct::tanh(net.second(ct::tanh(net.first(x))))) - y));
  };
  Inputs inputs;
  const Array x = inputs.next({32, 2}), y = inputs.next({32, 1});
  const Mlp net{next_dense(inputs, 2, 16, 0.5), next_dense(inputs, 16, 16, 0.5),
                next_dense(inputs, 16, 1, 0.5)};
  return measure(sgd_step(loss), net, x, y);
}

Measurement cnn_step() {
  Inputs inputs;
  const Array x = inputs.next({64, 28, 28, 1}), labels = ct::arange(64) % 10;
  return measure(sgd_step(cnn_loss), next_cnn(inputs), x, labels);
}

Measurement scan_grad() {
  struct Pendulum {
    Array q, w;
  };
  const auto energy = [](Array q0, Array k, Array c) {
    constexpr double dt = 0.001;
    const auto step = [&](Array, Pendulum s) {
      return Pendulum{s.q + dt * s.w, s.w - dt * (k * ct::sin(s.q) + c * s.w)};
    };
    const auto [q, w] = ct::fori_loop(0, 10'000, step, Pendulum{q0, ct::zeros_like(q0)});
    return ct::square(w) / 2 + k * (1 - ct::cos(q));
  };
  return measure_on_scalars(ct::jit(ct::grad<0, 1, 2>(energy)), ct::f64);
}

Measurement hessian() {
  const auto rosenbrock = [](Array x) {
    const Array head = x(ct::slice(0, -1)), tail = x(ct::slice(1, ct::none));
    return ct::sum(100 * ct::square(tail - ct::square(head)) + ct::square(1 - head));
  };
  return measure(ct::jit(ct::hessian(rosenbrock)), Inputs(ct::f64).next({100}));
}

Measurement per_example_grads() {
  const auto loss = [](Array w, Array x, Array y) {
    const Array z = ct::dot(x, w);
    return ct::softplus(z) - y * z;
  };
  Inputs inputs;
  const Array w = inputs.next({256}, 0.01), x = inputs.next({1024, 256});
  return measure(ct::jit(ct::vmap(ct::grad(loss), {.in = {ct::none, 0, 0}})), w, x,
                 ct::arange(1024, ct::f32) % 2);
}

}  // namespace

const std::vector<Workload> workloads{
    {"call", call},
    {"eager", eager},
    {"gelu", gelu},
    {"softmax", softmax},
    {"layernorm_grad", layernorm_grad},
    {"matmul_1024", [] { return square_matmul(1024); }},
    {"matmul_64", [] { return square_matmul(64); }},
    {"mlp_step", [] { return mlp_step(false); }},
    {"mlp_tiny_step", mlp_tiny_step},
    {"cnn_step", cnn_step},
    {"transformer_step", transformer_step},
    {"attention_grad", attention_grad},
    {"sort", measure_sort},
    {"cumsum", measure_cumsum},
    {"embedding_grad", measure_embedding_grad},
    {"scan_grad", scan_grad},
    {"hessian", hessian},
    {"per_example_grads", per_example_grads},
    {"gp_grad", gp_grad},
    {"small_solves", small_solves},
    {"ode_grad", ode_grad},
    {"mlp_step_named", [] { return mlp_step(true); }},
};
