// Polynomials with coefficients for each float type.
#pragma once

#include "loops/builder.hpp"

namespace cotan::detail::loops {

/// The coefficients of a polynomial from the constant up, or a constant as a sum of parts.
struct Table {
  std::initializer_list<double> for_f32 = {}, for_f64 = {};

  [[nodiscard]] std::span<const double> like(Value x) const {
    return x.dtype() == f32 ? for_f32 : for_f64;
  }
};

Value polynomial(Value x, const Table& coefficients);

}  // namespace cotan::detail::loops
