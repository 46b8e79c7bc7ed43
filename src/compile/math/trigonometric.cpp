#include "compile/math/trigonometric.hpp"

#include "compile/math/coefficients.hpp"

#include <numbers>

namespace cotan::detail::vector_math {
namespace {

// x - n pi / 2, to full precision however near x is to that multiple. Each product has to be exact
// until the cancellation is over, so without FMA the parts are short, and f32 goes through f64.
Value subtract_quarter_turns(Value x, Value n, bool has_fma) {
  if (has_fma) return subtract_multiple(x, n, half_pi_parts);
  const Value wide = convert(x, f64);
  return convert(subtract_multiple(wide, convert(n, f64), short_half_pi_parts), x.dtype());
}

Value sin_or_cos(loops::Math function, Value x, bool has_fma) {
  const int width = format_of(x).width;
  const Value size = abs(x);
  const Whole n = nearest_whole(size, 2 / std::numbers::pi, 0);
  const Value r = subtract_quarter_turns(size, n.value, has_fma), square = r * r;
  const Value sine = odd_polynomial(r, sin_fit);
  const Value cosine = multiply_add(square, polynomial(square, cos_fit), 1);

  const bool is_sin = function == loops::Math::sin;
  const Value quadrant = is_sin ? n.word : n.word + 1;
  const Value is_odd = bitcast(quadrant << (width - 1), width == 32 ? i32 : i64) < 0;
  const Value sign = quadrant << (width - 2);
  const Value y = flip_sign(select(is_odd, cosine, sine), is_sin ? sign ^ bits_of(x) : sign);
  return patch(y, size > by_dtype(x, 0x1p17, 0x1p20), function, x);
}

}  // namespace

Value sin(Value x, bool has_fma) { return sin_or_cos(loops::Math::sin, x, has_fma); }
Value cos(Value x, bool has_fma) { return sin_or_cos(loops::Math::cos, x, has_fma); }

// Above 1, atan(x) = pi / 2 - atan(1 / x).
Value atan(Value x) {
  const std::span<const double> half_pi = half_pi_parts.like(x);
  const Value size = abs(x), is_large = size > 1;
  const Value angle = odd_polynomial(select(is_large, 1 / size, size), atan_fit);
  return flip_sign(select(is_large, half_pi[0] - (angle - half_pi[1]), angle), bits_of(x));
}

}  // namespace cotan::detail::vector_math
