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

// |x| = n pi / 2 + r. The Builder shares this between the functions of one argument.
struct Angle {
  Value quadrant;      // n, in the low bits
  Value sine, cosine;  // of r
  Value is_too_large;  // for the few parts of pi that are subtracted
};

Angle reduce(Value x, bool has_fma) {
  const Value size = abs(x);
  const Whole n = nearest_whole(size, 2 / std::numbers::pi, 0);
  const Value r = subtract_quarter_turns(size, n.value, has_fma), square = r * r;
  return {n.word, odd_polynomial(r, sin_fit), multiply_add(square, polynomial(square, cos_fit), 1),
          size > by_dtype(x, 0x1p17, 0x1p20)};
}

Value at_top(Value word, int bit) { return word << (format_of(word).width - 1 - bit); }

// A blend reads the top bit, so this needs no comparison.
Value is_odd(Value word) { return bitcast(at_top(word, 0), word.dtype() == u32 ? i32 : i64) < 0; }

}  // namespace

Value sin(Value x, bool has_fma) {
  const auto [quadrant, sine, cosine, is_too_large] = reduce(x, has_fma);
  const Value y = select(is_odd(quadrant), cosine, sine);
  return patch(flip_sign(y, at_top(quadrant, 1) ^ bits_of(x)), is_too_large, loops::Math::sin, x);
}

Value cos(Value x, bool has_fma) {
  const auto [quadrant, sine, cosine, is_too_large] = reduce(x, has_fma);
  const Value y = select(is_odd(quadrant), sine, cosine);
  return patch(flip_sign(y, at_top(quadrant + 1, 1)), is_too_large, loops::Math::cos, x);
}

// Above 1, atan(x) = pi / 2 - atan(1 / x).
Value atan(Value x) {
  const std::span<const double> half_pi = half_pi_parts.like(x);
  const Value size = abs(x), is_large = size > 1;
  const Value angle = odd_polynomial(select(is_large, 1 / size, size), atan_fit);
  return flip_sign(select(is_large, half_pi[0] - (angle - half_pi[1]), angle), bits_of(x));
}

}  // namespace cotan::detail::vector_math
