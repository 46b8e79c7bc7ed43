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

struct GeluOptions {
  detail::NamedOnly named_only = {};
  bool approximate = true;  // the tanh form, as in JAX
};
/// `x` times the normal distribution function at `x`.
Array gelu(Operand x, const GeluOptions& options = {});

/// `exp(x) / sum(exp(x))` over these axes.
Array softmax(Operand x, const Axes& axes = -1);
Array log_softmax(Operand x, const Axes& axes = -1);
/// `log(sum(exp(x)))`. Where every element is -inf, it is -inf with a gradient of zero.
Array logsumexp(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));

}  // namespace cotan
