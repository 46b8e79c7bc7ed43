#include "compile/vector_math.hpp"

#include "compile/math/error_function.hpp"
#include "compile/math/exponential.hpp"
#include "compile/math/hyperbolic.hpp"
#include "compile/math/logarithm.hpp"
#include "compile/math/power.hpp"
#include "compile/math/trigonometric.hpp"

namespace cotan::detail {

loops::Value emit_vector_math(loops::Math function, std::span<const loops::Value> operands,
                              const Target& target) {
  using loops::Math;
  const loops::Value x = operands[0];
  const bool has_fma = target.has_fma();
  switch (function) {
    case Math::exp: return vector_math::exp(x, target.has_ldexp(x.dtype(), x.type().lanes));
    case Math::exp2: return vector_math::exp2(x);
    case Math::expm1: return vector_math::expm1(x);
    case Math::log: return vector_math::log(x);
    case Math::log2: return vector_math::log2(x, has_fma);
    case Math::log10: return vector_math::log10(x, has_fma);
    case Math::log1p: return vector_math::log1p(x);
    case Math::sin: return vector_math::sin(x, has_fma);
    case Math::cos: return vector_math::cos(x, has_fma);
    case Math::atan: return vector_math::atan(x);
    case Math::sinh: return vector_math::sinh(x);
    case Math::cosh: return vector_math::cosh(x);
    case Math::tanh: return vector_math::tanh(x);
    case Math::erf: return vector_math::erf(x);
    case Math::erfc: return vector_math::erfc(x, has_fma);
    case Math::erfinv: return vector_math::erfinv(x, has_fma);
    case Math::pow: return vector_math::pow(x, operands[1], has_fma);
    default: return loops::math(function, operands);
  }
}

}  // namespace cotan::detail
