// The networks of the training steps, which peers/workloads.py defines.
#pragma once

#include "inputs.hpp"

#include <cotan/convolution.hpp>

struct Dense {
  cotan::Array w, b;

  cotan::Array operator()(const cotan::Array& x) const { return matmul(x, w) + b; }
};

struct Mlp {
  Dense first, second, last;
};

inline Dense next_dense(Inputs& inputs, int from, int to, double scale) {
  return {inputs.next({from, to}, scale), inputs.next({to}, scale)};
}

inline cotan::Array xent(const cotan::Array& logits, const cotan::Array& labels) {
  return -mean(take_along_axis(log_softmax(logits), labels(cotan::all, cotan::none), 1));
}

inline cotan::Array mlp_loss(const Mlp& net, cotan::Array x, cotan::Array labels) {
  return xent(net.last(relu(net.second(relu(net.first(x))))), labels);
}

inline Mlp next_cnn(Inputs& inputs) {
  return {{inputs.next({3, 3, 1, 16}, 0.1), inputs.next({16}, 0.1)},
          {inputs.next({3, 3, 16, 32}, 0.1), inputs.next({32}, 0.1)},
          next_dense(inputs, 1568, 10, 0.1)};
}

inline cotan::Array cnn_loss(const Mlp& net, cotan::Array x, cotan::Array labels) {
  const auto block = [](const Dense& layer, const cotan::Array& in) {
    const cotan::Array y = conv(in, layer.w, {.padding = "SAME", .layout = "NHWC,HWIO,NHWC"});
    return max_pool(relu(y + layer.b), 2, {.layout = "NHWC"});
  };
  return xent(net.last(block(net.second, block(net.first, x)).reshape({x.shape(0), -1})), labels);
}

inline Mlp descended(const Mlp& net, const Mlp& slopes) {
  return cotan::tree_map([](cotan::Array p, cotan::Array g) { return p - 0.1 * g; }, net, slopes);
}
