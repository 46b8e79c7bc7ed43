// Named compositions. Each has its own derivative, as that of a stable formula is not stable.
#include "ops/elementwise.hpp"
#include "ops/selection.hpp"

#include <cotan/activations.hpp>

#include <cmath>
#include <numbers>

namespace cotan {
namespace detail {
namespace {

using loops::Reduction;

// The mask comes from the result, so that a backward pass need not keep the input as well.
const Primitive relu_p =
    elementwise("relu")
        .jvp([](const Tangents& op) { return where(op.result > 0, op.tangents[0], 0); })
        .expand([](In x) { return maximum(x, 0); });

// These three share one exponential, which never overflows.
Array decay(In x) { return exp(-abs(x)); }

const Primitive sigmoid_slope_p = elementwise("sigmoid_slope")
                                      .slope([](In x, In y) { return -y * tanh(0.5 * x); })
                                      .expand([](In x) { return decay(x) / square(1 + decay(x)); });
const Primitive sigmoid_p =
    elementwise("sigmoid")
        .slope([](In x, In) { return bind_one(sigmoid_slope_p, {x}); })
        .expand([](In x) { return where(x < 0, decay(x), 1) / (1 + decay(x)); });
const Primitive softplus_p =
    elementwise("softplus").slope([](In x, In) { return sigmoid(x); }).expand([](In x) {
      return maximum(x, 0) + log1p(decay(x));
    });

// The tanh form of gelu is x * sigmoid(x * (linear + cubic * x^2)).
constexpr double gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715 * gelu_linear;

const Primitive gelu_p =
    elementwise("gelu")
        .slope([](In x, In) {
          const Array inner = x * (gelu_linear + gelu_cubic * square(x));
          return sigmoid(inner) + scale(bind_one(sigmoid_slope_p, {inner}),
                                        x * (gelu_linear + 3 * gelu_cubic * square(x)));
        })
        .expand([](In x) {
          const Array tame = maximum(x, -100);  // -inf over inf would be NaN
          return tame / (1 + exp(tame * (-gelu_linear - gelu_cubic * square(tame))));
        });

Array sum_along(In x, const Params& params) { return reduce(Reduction::sum, x, params.ints, true); }

// What to subtract so that exponentials do not overflow. An infinite maximum would make NaNs.
Array safe_peak(const Application& op) {
  const Array peak = reduce(Reduction::max, op[0], op.params.ints, true);
  return where(isfinite(peak), peak, 0);
}

Specs same_type(const OperandSpecs& in, const Params& /*axes*/) { return {*in[0]}; }

Array batch_along(const Batching& op) { return batch_along_axes(op, op.params.ints.size()); }

const Primitive softmax_p{
    .name = "softmax",
    .infer = same_type,
    .jvp =
        [](const Tangents& op) {
          return scale(op.tangents[0] - sum_along(scale(op.tangents[0], op.result), op.params),
                       op.result);
        },
    .batch = batch_along,
    .expand = [](const Application& op) -> Arrays {
      const Array weights = exp(op[0] - safe_peak(op));
      return {weights * (1 / sum_along(weights, op.params))};
    },
};

const Primitive log_softmax_p{
    .name = "log_softmax",
    .infer = same_type,
    .jvp =
        [](const Tangents& op) {
          return op.tangents[0] -
                 sum_along(scale(op.tangents[0], bind_one(softmax_p, op.operands, op.params)),
                           op.params);
        },
    .batch = batch_along,
    .expand = [](const Application& op) -> Arrays {
      const Array shifted = op[0] - safe_peak(op);
      return {shifted - log(sum_along(exp(shifted), op.params))};
    },
};

// It keeps the reduced axes.
const Primitive logsumexp_p{
    .name = "logsumexp",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      return {{in[0]->dtype, reduced_shape(in[0]->shape, params.ints, true), in[0]->weak}};
    },
    .jvp =
        [](const Tangents& op) {
          const Array weights =
              where(op.result == -INFINITY, 0, bind_one(softmax_p, op.operands, op.params));
          return sum_along(scale(op.tangents[0], weights), op.params);
        },
    .batch = batch_along,
    .expand = [](const Application& op) -> Arrays {
      const Array peak = safe_peak(op);
      return {log(sum_along(exp(op[0] - peak), op.params)) + peak};
    },
};

const Savable activations_primitives{&relu_p, &sigmoid_slope_p, &sigmoid_p,     &softplus_p,
                                     &gelu_p, &softmax_p,       &log_softmax_p, &logsumexp_p};

Array bind_along(const Primitive& primitive, Operand& x, const Axes& axes) {
  const CallSite site(x.location);
  promote(primitive.name, Domain::floats, {&x.array, 1});
  return bind_one(primitive, {x.array}, {sorted_axes(primitive.name, axes, x.array)});
}

Array on_floats(Operand& x, FunctionRef<Array(In)> f) {
  const CallSite site(x.location);
  promote("an activation", Domain::floats, {&x.array, 1});
  return f(x.array);
}

// `x` times a gate that vanishes faster than `x` falls, so that the limit at -inf is 0.
Array gated(Operand& x, Array (*gate)(In)) {
  return on_floats(x, [&](In input) { return scale(input, gate(input)); });
}

}  // namespace
}  // namespace detail

using namespace detail;

Array relu(Operand x) { return promote_and_bind(relu_p, Domain::counting, x); }
Array sigmoid(Operand x) { return promote_and_bind(sigmoid_p, Domain::floats, x); }
Array softplus(Operand x) { return promote_and_bind(softplus_p, Domain::floats, x); }
Array silu(Operand x) {
  return gated(x, [](In input) { return sigmoid(input); });
}

Array leaky_relu(Operand x, double negative_slope) {
  return on_floats(
      x, [&](In v) { return where(v > 0, v, scale(v, constant_like(negative_slope, v))); });
}
Array elu(Operand x, double alpha) {
  return on_floats(x, [&](In v) { return where(v > 0, v, alpha * expm1(v)); });
}
Array selu(Operand x) {
  return on_floats(x, [](In v) { return 1.0507009873554805 * elu(v, 1.6732632423543772); });
}
Array relu6(Operand x) {
  return on_floats(x, [](In v) { return where(v >= 6, 6, relu(v)); });
}
Array hard_tanh(Operand x) {
  return on_floats(x, [](In v) { return where(abs(v) >= 1, sign(v), v); });
}
Array hard_sigmoid(Operand x) {
  return on_floats(x, [](In v) { return relu6(v + 3) / 6; });
}
Array hard_silu(Operand x) {
  return gated(x, [](In input) { return hard_sigmoid(input); });
}
Array mish(Operand x) {
  return gated(x, [](In input) { return tanh(softplus(input)); });
}
Array soft_sign(Operand x) {
  return on_floats(x, [](In v) { return where(isinf(v), sign(v), v / (1 + abs(v))); });
}

Array glu(Operand x, std::int64_t axis) {
  return on_floats(x, [&](In v) {
    const std::size_t along = resolve_axis("glu", axis, spec_of(v));
    const Dim size = shape_of(v)[along], half = size / 2;
    if (2 * half != size) fail("glu needs an even size along axis {} of {}", axis, spec_of(v));
    return slice_along(v, along, 0, half) * sigmoid(slice_along(v, along, half, half));
  });
}

Array log_sigmoid(Operand x) {
  const CallSite site(x.location);
  promote("log_sigmoid", Domain::floats, {&x.array, 1});
  return -softplus(-x.array);
}

Array gelu(Operand x, const GeluOptions& options) {
  if (options.approximate) return promote_and_bind(gelu_p, Domain::floats, x);
  return gated(x, [](In input) { return 0.5 * erfc(input * (-std::numbers::sqrt2 / 2)); });
}

Array softmax(Operand x, const Axes& axes) { return bind_along(softmax_p, x, axes); }
Array log_softmax(Operand x, const Axes& axes) { return bind_along(log_softmax_p, x, axes); }

Array logsumexp(Operand x, const Axes& axes, KeepDims keep) {
  const CallSite site(x.location);
  const Array kept = bind_along(logsumexp_p, x, axes);
  return keep.keep ? kept : squeeze(kept, Axes(sorted_axes("logsumexp", axes, kept)));
}

}  // namespace cotan
