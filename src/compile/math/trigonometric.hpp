// Trigonometric functions. The sine and cosine of one argument share nearly all of their work.
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {

Value sin(Value x, bool has_fma);
Value cos(Value x, bool has_fma);
Value atan(Value x);

}  // namespace cotan::detail::vector_math
