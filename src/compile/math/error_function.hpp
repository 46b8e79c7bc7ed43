// The error function, its complement and its inverse.
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {

Value erf(Value x);
Value erfc(Value x, bool has_fma);
Value erfinv(Value x, bool has_fma);

}  // namespace cotan::detail::vector_math
