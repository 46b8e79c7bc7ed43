// Hyperbolic functions, by their addition formulas about a multiple of log(2).
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {

Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);

}  // namespace cotan::detail::vector_math
