// cotan's side of each workload. peers/workloads.py defines them, and their inputs.
#include "workloads.hpp"

#include <cmath>
#include <tuple>
#include <utility>

namespace {

namespace ct = cotan;
using ct::Array;

// Makes a workload's inputs. Their values depend on the order in which they are asked for.
class Inputs {
 public:
  Array next(const ct::Shape& shape, double scale = 1) {
    ++number_;
    std::vector<float> values(shape.count().value());
    for (std::size_t k = 0; k < values.size(); ++k)
      values[k] = static_cast<float>(scale * std::sin(0.37 * static_cast<double>(k) + number_));
    return ct::array(values, shape);
  }

 private:
  int number_ = 0;
};

struct Dense {
  Array w, b;

  Array operator()(const Array& x) const { return ct::matmul(x, w) + b; }
};

struct Mlp {
  Dense first, second, last;
};

Dense next_dense(Inputs& inputs, int from, int to, double scale) {
  return {inputs.next({from, to}, scale), inputs.next({to}, scale)};
}

Array layernorm(const Array& x, const Array& gain, const Array& bias) {
  const Array centred = x - ct::mean(x, -1, ct::keepdims);
  return gain * centred * ct::rsqrt(ct::mean(ct::square(centred), -1, ct::keepdims) + 1e-5) + bias;
}

Array xent(const Array& logits, const Array& labels) {
  return -ct::mean(ct::take_along_axis(ct::log_softmax(logits), labels(ct::all, ct::none), 1));
}

template <class Loss>
auto sgd_step(Loss loss) {
  return ct::jit([loss](const Mlp& net, Array x, Array y) {
    auto [value, slope] = ct::value_and_grad(loss)(net, x, y);
    return std::pair{value, ct::tree_map([](Array p, Array g) { return p - 0.1 * g; }, net, slope)};
  });
}

Array affine(const Array& a, const Array& x, const Array& b) { return a * x + b; }

template <class F>
Measurement measure_on_scalars(F f) {
  Inputs inputs;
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

Measurement mlp_step() {
  const auto loss = [](const Mlp& net, Array x, Array labels) {
    return xent(net.last(ct::relu(net.second(ct::relu(net.first(x))))), labels);
  };
  Inputs inputs;
  const Array x = inputs.next({128, 784}), labels = ct::arange(128) % 10;
  const Mlp net{next_dense(inputs, 784, 256, 0.1), next_dense(inputs, 256, 128, 0.1),
                next_dense(inputs, 128, 10, 0.1)};
  return measure(sgd_step(loss), net, x, labels);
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

}  // namespace

const std::vector<Workload> workloads{
    {"call", call},
    {"eager", eager},
    {"gelu", gelu},
    {"softmax", softmax},
    {"layernorm_grad", layernorm_grad},
    {"matmul_1024", [] { return square_matmul(1024); }},
    {"matmul_64", [] { return square_matmul(64); }},
    {"mlp_step", mlp_step},
    {"mlp_tiny_step", mlp_tiny_step},
};
