// The one function of CUDA's maths that the C library lacks.
#pragma once

#include <cmath>

namespace stand_in {

inline double erfinv(double x) {
  const double size = std::fabs(x);
  if (!(size < 1)) return size == 1 ? x * INFINITY : NAN;
  if (size < 1e-9) return double(x * 0.886226925452758013649L);  // x sqrt(pi) / 2

  // Winitzki's approximation is good to 0.4%, and each of Halley's steps triples the digits.
  const double log = std::log1p(-size) + std::log1p(size);
  const double b = 4.33 + log / 2, c = -log / 0.147;
  const double root = std::sqrt(b * b + c);
  double y = std::sqrt(b > 0 ? c / (root + b) : root - b);
  const auto step = [&](auto at) {
    const auto error = size < 0.5 ? std::erf(at) - size : (1 - size) - std::erfc(at);
    const auto newton = error / (1.1283791670955126 * std::exp(-y * y));
    y = double(at - newton / (1 + at * newton));
  };
  for (int i = 0; i < 3; ++i) step(y);
  step(static_cast<long double>(y));
  return std::copysign(y, x);
}

}  // namespace stand_in
