// Activations and normalised exponentials. Each is stable at extreme inputs, as is its derivative.
#pragma once

#include <cotan/reduce.hpp>

namespace cotan {

/// `maximum(x, 0)`, with a derivative of 0 at 0.
Array relu(Operand x);
/// `1 / (1 + exp(-x))`.
Array sigmoid(Operand x);
/// `log(1 + exp(x))`.
Array softplus(Operand x);
/// `log(sigmoid(x))`.
Array log_sigmoid(Operand x);
/// `x * sigmoid(x)`.
Array silu(Operand x);

/// `x` above 0, and `negative_slope * x` below.
Array leaky_relu(Operand x, double negative_slope = 0.01);
/// `x` above 0, and `alpha * expm1(x)` below.
Array elu(Operand x, double alpha = 1);
/// `elu`, scaled to keep a mean of 0 and a variance of 1.
Array selu(Operand x);
/// `x` clipped to between 0 and 6.
Array relu6(Operand x);
/// `x` clipped to between -1 and 1.
Array hard_tanh(Operand x);
/// `relu6(x + 3) / 6`.
Array hard_sigmoid(Operand x);
/// `x * hard_sigmoid(x)`.
Array hard_silu(Operand x);
/// `x * tanh(softplus(x))`.
Array mish(Operand x);
/// `x / (1 + abs(x))`.
Array soft_sign(Operand x);
/// The first half along an axis, times the sigmoid of the second.
Array glu(Operand x, std::int64_t axis = -1);

struct GeluOptions {
  detail::NamedOnly named_only = {};
  bool approximate = true;  // the tanh form, as in JAX
};
/// `x` times the normal distribution function at `x`.
Array gelu(Operand x, const GeluOptions& options = {});

/// `exp(x) / sum(exp(x))` over these axes.
Array softmax(Operand x, const Axes& axes = -1);
/// `log(softmax(x))`, without underflow.
Array log_softmax(Operand x, const Axes& axes = -1);
/// `log(sum(exp(x)))`. Where every element is -inf, it is -inf with a gradient of zero.
Array logsumexp(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));

}  // namespace cotan
