#pragma once

#include <cotan/cotan.hpp>

inline constexpr double layernorm_epsilon = 1e-5;

inline cotan::Array layernorm(const cotan::Array& x, const cotan::Array& gain,
                              const cotan::Array& bias) {
  const cotan::Array centred = x - cotan::mean(x, -1, cotan::keepdims);
  const cotan::Array variance = cotan::mean(cotan::square(centred), -1, cotan::keepdims);
  return gain * centred * cotan::rsqrt(variance + layernorm_epsilon) + bias;
}
