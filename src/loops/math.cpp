#include "loops/math.hpp"

#include <cmath>
#include <numbers>

namespace cotan::detail::loops {
namespace {

// Winitzki's estimate is good to 2e-3, and each of Halley's steps triples the digits.
double inverse_erf(double x) {
  const double size = std::abs(x);
  if (size == 1) return x * INFINITY;
  const long double half_root_pi = 1 / (2 * std::numbers::inv_sqrtpi_v<long double>);
  if (size < 1e-9) return static_cast<double>(x * half_root_pi);
  constexpr double a = 0.147;
  const double log_gap = std::log1p(-size) + std::log1p(size);
  const double middle = 2 / (std::numbers::pi * a) + log_gap / 2;
  double y = size < 1e-3 ? size : std::sqrt(std::sqrt(middle * middle - log_gap / a) - middle);
  for (int i = 0; i < 4; ++i) {
    const double error = size < 0.5 ? std::erf(y) - size : (1 - size) - std::erfc(y);
    const double step = error * std::exp(y * y) * static_cast<double>(half_root_pi);
    y -= step / (1 + y * step);
  }
  return std::copysign(y, x);
}

template <double (*F)(double)>
double unary(double x, double /*unused*/) {
  return F(x);
}

}  // namespace

const MathFunction& definition_of(Math function) {
  static constexpr MathFunction table[] = {{"exp", unary<::exp>},
                                           {"exp2", unary<::exp2>},
                                           {"expm1", unary<::expm1>},
                                           {"log", unary<::log>},
                                           {"log2", unary<::log2>},
                                           {"log10", unary<::log10>},
                                           {"log1p", unary<::log1p>},
                                           {"cbrt", unary<::cbrt>},
                                           {"sin", unary<::sin>},
                                           {"cos", unary<::cos>},
                                           {"tan", unary<::tan>},
                                           {"asin", unary<::asin>},
                                           {"acos", unary<::acos>},
                                           {"atan", unary<::atan>},
                                           {"sinh", unary<::sinh>},
                                           {"cosh", unary<::cosh>},
                                           {"tanh", unary<::tanh>},
                                           {"asinh", unary<::asinh>},
                                           {"acosh", unary<::acosh>},
                                           {"atanh", unary<::atanh>},
                                           {"erf", unary<::erf>},
                                           {"erfc", unary<::erfc>},
                                           {"erfinv", unary<inverse_erf>},
                                           {"pow", ::pow},
                                           {"atan2", ::atan2},
                                           {"hypot", ::hypot},
                                           {"fmod", ::fmod}};
  return table[static_cast<std::size_t>(function)];
}

}  // namespace cotan::detail::loops
