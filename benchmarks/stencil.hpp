// A nonlinear 2-D stencil. peers/stencil.py defines it.
#pragma once

#include <cotan/cotan.hpp>

inline constexpr int stencil_side = 100;

inline cotan::Array stencil_residual(const cotan::Array& u) {
  using cotan::none, cotan::slice;
  const cotan::Slice before = slice(none, -2), inner = slice(1, -1), after = slice(2, none);
  const cotan::Array padded =
      cotan::zeros({stencil_side + 2, stencil_side + 2}, cotan::f64).at(inner, inner).set(u);
  const auto flux = [&](const cotan::Array& v) { return (1 + u * u + v * v) * (v - u); };
  return flux(padded(before, inner)) + flux(padded(after, inner)) + flux(padded(inner, before)) +
         flux(padded(inner, after)) + exp(u);
}
