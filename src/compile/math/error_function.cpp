#include "compile/math/error_function.hpp"

#include "compile/math/coefficients.hpp"
#include "compile/math/exponential.hpp"
#include "compile/math/logarithm.hpp"

#include <numbers>

namespace cotan::detail::vector_math {

// Above 1, erf(x) = 1 - 2^P(x), and the subtraction hides most of the error of the power.
Value erf(Value x) {
  const Value size = at_most(abs(x), by_dtype(x, 4, 6));  // beyond that it rounds to 1
  const Value near = multiply_add(size, polynomial(size * size, erf_fit), size);
  const Value far = 1 - normal_exp2(polynomial(size - 1, erf_tail_fit), exp2_fit);
  return flip_sign(select(size < 1, near, far), bits_of(x));
}

// erfc(x) = exp(-x^2) (1 + g) / (1 + 2 x), where g is below 0.3. Each factor is kept as a leading
// term and a small correction, or their roundings would add up to too much.
Value erfc(Value x, bool has_fma) {
  const Value size = at_most(abs(x), by_dtype(x, 10.1, 27.3));  // beyond that it rounds to 0
  const Pair divisor = exact_sum(1, size + size);
  const Value quotient = 1 / divisor.high;
  const Pair back = exact_product(quotient, divisor.high, has_fma);
  const Value shortfall = multiply_add(-quotient, divisor.low, 1 - back.high - back.low);

  const std::span<const double> parts = ln2_parts.like(x);
  const Pair square = exact_product(size, size, has_fma);
  const Whole n = nearest_exponent(square.high, -std::numbers::log2e);
  const Value r_high = multiply_add(n.value, -parts[0], -square.high);
  const Value e =
      expm1_near_zero(r_high + multiply_add(n.value, -parts[1], shortfall - square.low));

  const Value t = size / (size + 3);
  const Value g = t * polynomial(t - 0.5, erfc_fit);
  const Value y = scale(multiply_add(quotient, multiply_add(g, e, e) + g, quotient), n);
  return select(x < 0, 2 - y, y);
}

// With w = -log(1 - x^2), erfinv(x) / x is nearly linear in w, until in the tails it nears sqrt(w).
Value erfinv(Value x, bool has_fma) {
  constexpr double slope_minus_one = -0.11377307454724198635;  // sqrt(pi) / 2 - 1
  const Pair square = exact_product(x, x, has_fma);
  const Value gap = 1 - square.high - square.low;
  const std::span<const double> parts = ln2_parts.like(x);
  const auto [n, f] = decompose_normal(gap);
  const Value w = multiply_add(n, -parts[0], multiply_add(n, -parts[1], -log1p_near_zero(f)));
  const Value excess = multiply_add(w, polynomial(w - 2.5, erfinv_fit), slope_minus_one);
  const Value size = abs(x);
  const Value y = patch(multiply_add(size, excess, size), size > 0.9966253, [&] {  // w is above 5
    const Value root = sqrt(w);
    const Value tail = root + polynomial(1 / root - 0.3125, erfinv_tail_fit);
    return select(size < 1, tail, select(size == 1, x.like(infinity), not_a_number));
  });
  return flip_sign(y, bits_of(x));
}

}  // namespace cotan::detail::vector_math
