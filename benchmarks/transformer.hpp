// The gradient of one transformer block. peers/workloads.py defines it.
#pragma once

#include "inputs.hpp"
#include "layernorm.hpp"
#include "measure.hpp"

#include <cotan/nn/attention.hpp>

inline Measurement transformer_step() {
  using namespace cotan;
  struct Block {
    Array g1, b1, g2, b2, wqkv, wo, w1, w2;
  };
  const auto loss = [](const Block& p, const Array& x) {
    const auto qkv =
        unstack(matmul(layernorm(x, p.g1, p.b1), p.wqkv).reshape({8, 128, 3, 4, 64}), 2);
    const Array mixed = nn::dot_product_attention(qkv[0], qkv[1], qkv[2], {.is_causal = true});
    const Array h = x + matmul(mixed.reshape(x.shape()), p.wo);
    return mean(square(h + matmul(gelu(matmul(layernorm(h, p.g2, p.b2), p.w1)), p.w2)));
  };
  Inputs inputs;
  const Array x = inputs.next({8 * 128, 256});
  const Block block{inputs.next({256}),
                    inputs.next({256}),
                    inputs.next({256}),
                    inputs.next({256}),
                    inputs.next({256, 768}, 0.05),
                    inputs.next({256, 256}, 0.05),
                    inputs.next({256, 1024}, 0.05),
                    inputs.next({1024, 256}, 0.05)};
  return measure(jit(grad(loss)), block, x);
}

inline Measurement attention_grad() {
  using namespace cotan;
  const auto loss = [](const Array& q, const Array& k, const Array& v) {
    return sum(square(nn::dot_product_attention(q, k, v, {.is_causal = true})));
  };
  Inputs inputs;
  const Shape shape{1, 2048, 4, 64};
  const Array q = inputs.next(shape), k = inputs.next(shape), v = inputs.next(shape);
  return measure(jit(grad<0, 1, 2>(loss)), q, k, v);
}
