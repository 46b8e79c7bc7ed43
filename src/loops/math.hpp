// The functions of Op::math, and the scalar code that defines each.
#pragma once

#include <cstdint>
#include <string_view>

namespace cotan::detail::loops {

// clang-format off
enum class Math : std::uint8_t {
  exp, exp2, expm1, log, log2, log10, log1p, cbrt,
  sin, cos, tan, asin, acos, atan,
  sinh, cosh, tanh, asinh, acosh, atanh,
  erf, erfc, erfinv,
  pow, atan2, hypot, fmod,  // these take two operands
};
// clang-format on

struct MathFunction {
  std::string_view name;
  /// Unary functions ignore `y`. For f32, the result is rounded from this.
  double (*evaluate)(double x, double y);
};

const MathFunction& definition_of(Math function);

}  // namespace cotan::detail::loops
