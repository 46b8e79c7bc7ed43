// pow, as exp(y log(x)). The exponential magnifies any error, so the logarithm has extra bits.
#pragma once

#include "compile/math/arithmetic.hpp"

namespace cotan::detail::vector_math {

Value pow(Value x, Value y, bool has_fma);

}  // namespace cotan::detail::vector_math
