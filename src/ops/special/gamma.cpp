// The gamma function and its relatives: a polynomial below 8, Stirling's series above, and
// reflection below 0. Those that log densities use are straight-line code.
#include "ops/special/gamma.hpp"

#include "ops/special/coefficients.hpp"

#include <cotan/special.hpp>

#include <cmath>

namespace cotan::detail::special {
namespace {

constexpr int stirling_from = 8;
constexpr std::int64_t highest_order = 1000;

// The variable of the fits from 1 to 9.
Value ratio_of(Value x) { return (x - 3) / (x + 3); }

// What lgamma has beyond Stirling's formula, and digamma beyond log(x) - 1 / (2 x).
Value stirling_rest(Value x) {
  const Value inverse = 1 / x;
  return inverse * polynomial(inverse * inverse, stirling_fit);
}
Value digamma_rest(Value x) {
  const Value inverse = 1 / x, square = inverse * inverse;
  return square * polynomial(square, digamma_tail_fit);
}

// sin(pi x) / pi, up to 1/2.
Value sinpi_over_pi(Value x) { return multiply_add(x * (x * x), polynomial(x * x, sinpi_fit), x); }

Value lgamma(Value x) {
  const Value size = abs(x), log_size = log(size), is_small = size < 1;
  const Value near = (size - 1) * select(is_small, size, size - 2) *
                     polynomial(ratio_of(select(is_small, size + 1, size)), lgamma_fit);
  const Value far =
      multiply_add(size - 0.5, log_size - 1, stirling_rest(size) + (log_root_two_pi - 0.5));
  const Value above_one = select(size < stirling_from, near, far);
  const Value positive = above_one - select(is_small, log_size, 0) + 0.0;  // and never -0
  const Value reflected =
      -log(abs(sinpi_over_pi(x - rint(x)))) - (above_one + select(is_small, 0, log_size));
  return select(size == infinity, size, select(x < 0, reflected, positive));
}

// Up to 24 it is a product, which is exact wherever a factorial can be. Beyond, it is two factors,
// as the power in Stirling's formula overflows before the result does.
Value tgamma(Value x) {
  constexpr int product_below = 24;
  const Value is_reflected = x < -0.5, y = min(select(is_reflected, -x, x), 200);
  const Value whole = rint(y), fraction = y - whole;
  Value product = exp(fraction * (fraction + 1) * polynomial(ratio_of(fraction + 2), lgamma_fit));
  for (int k = 2; k < product_below; ++k) product = product * select(whole > k, fraction + k, 1);
  product = product / select(whole < 1, y * (y + 1), select(whole < 2, y, 1));

  const Value is_near = y < product_below, last = min(y, x.dtype() == f32 ? 45 : 200);
  const Value root = pow(last, 0.5 * last - 0.25);
  const Value first =
      select(is_near, product, root * exp(-last) * exp(stirling_rest(last) + log_root_two_pi));
  const Value second = select(is_near, 1, root);

  const Value nearest = rint(x), is_odd = nearest != 2 * rint(0.5 * nearest);
  const Value sine = sinpi_over_pi(select(is_odd, nearest - x, x - nearest));
  const Value reflected = select(x == nearest, not_a_number, 1 / (sine * y * first) / second);
  return select(is_reflected, reflected, first * second);
}

Value positive_digamma(Value x) {
  const std::span<const double> root = digamma_root_parts.like(x);
  const Value is_small = x < 1, inverse = 1 / x, shifted = select(is_small, x + 1, x);
  const Value scale = 1 / (shifted + 3);
  const Value near =
      (shifted - root[0] - root[1]) * scale * polynomial((shifted - 3) * scale, digamma_fit);
  const Value far = log(x) - multiply_add(inverse, 0.5, -digamma_rest(x));
  return select(x < stirling_from, near - select(is_small, inverse, 0), far);
}

Value digamma(Value x) {
  const Value offset = x - rint(x), square = offset * offset;
  const Value cosine =
      (1 - 2 * offset) * (1 + 2 * offset) * multiply_add(square, polynomial(square, cospi_fit), 1);
  const Value poles = select(offset == 0, not_a_number, cosine / sinpi_over_pi(offset));
  return positive_digamma(select(x < 0, 1 - x, x)) - select(x < 0, poles, 0);
}

Value integer_power(Value x, std::int64_t power) {
  if (power == 1) return x;
  const Value root = integer_power(x, power / 2);
  return power % 2 == 0 ? root * root : root * root * x;
}

// It is a sum over the poles at 0, -1, -2, ... Below 0, that is the sum over those to the left of
// x, and over all integers to its right less the positive ones.
Value polygamma(std::span<const Value> in, const Ints& params) {
  const std::int64_t order = params[0];
  const Value x = in[0] + 0.0, below = floor(x);
  const double mirror = order % 2 == 0 ? -1 : 1;
  const Variable total(x.like(0));
  iterate(x, 3, [&](Value part) {
    const Value start =
        select(part == 1, select(x < 0, x - below, x), select(part == 2, below + 1 - x, 1 - x));
    const Value sign = select(part == 1, 1, select(part == 2, x.like(mirror), -mirror));
    total.set(multiply_add(sign, positive_polygamma(order, start), total.get()));
    stop_unless(x < 0);
  });
  return total.get();
}

// Stirling's formula for each large argument, with the terms that cancel taken out by hand.
Value betaln(Value a, Value b) {
  const Value small = min(a, b), large = max(a, b), sum = a + b, log_sum = log(abs(sum));
  const Value of_small = lgamma(small);
  const Value from_large =
      stirling_rest(large) - stirling_rest(sum) - (large - 0.5) * log1p(small / large);
  const Value from_small = select(
      small < stirling_from, multiply_add(small, 1 - log_sum, of_small),
      (small - 0.5) * log(small / sum) - 0.5 * log_sum + (stirling_rest(small) + log_root_two_pi));
  const Value finite = select(min(large, sum) < stirling_from,
                              of_small + (lgamma(large) - lgamma(sum)), from_small + from_large);
  return select(small == 0, infinity, select((large == infinity) & (small > 0), -infinity, finite));
}

Value rise_of_digamma(Value a, Value b) {
  const Value sum = a + b;
  const Value far = log1p(b / a) + 0.5 * (b / sum) / a + (digamma_rest(sum) - digamma_rest(a));
  return select(min(a, sum) < stirling_from, digamma(sum) - digamma(a), far);
}

const Primitive lgamma_p =
    elementwise("lgamma").slope([](In x, In) { return cotan::digamma(x); }).lower(lgamma, 100);
const Primitive tgamma_p = elementwise("tgamma")
                               .slope([](In x, In y) { return y * cotan::digamma(x); })
                               .lower(tgamma, 250);
const Primitive digamma_p = elementwise("digamma")
                                .slope([](In x, In) { return cotan::polygamma(1, x); })
                                .lower(digamma, 100);
const Primitive polygamma_p = with_code(elementwise("polygamma").jvp([](const Tangents& op) {
  return scale(op.tangents[0], bind_one(op.primitive, op.operands, {{op.params.ints[0] + 1}}));
}),
                                        150, polygamma);
const Primitive betaln_p = elementwise("betaln")
                               .slopes([](In a, In b, In) { return -special::digamma_rise(a, b); },
                                       [](In a, In b, In) { return -special::digamma_rise(b, a); })
                               .lower(betaln, 350);
const Primitive digamma_rise_p =
    elementwise("digamma_rise")
        .slopes([](In a, In b, In) { return cotan::polygamma(1, a + b) - cotan::polygamma(1, a); },
                [](In a, In b, In) { return cotan::polygamma(1, a + b); })
        .lower(rise_of_digamma, 230);

const Savable gamma_primitives{&lgamma_p,    &tgamma_p, &digamma_p,
                               &polygamma_p, &betaln_p, &digamma_rise_p};

}  // namespace

Value lgamma1p(Value x) { return x * (x - 1) * polynomial(ratio_of(x + 1), lgamma_fit); }

// The sum of order! / (x + k)^(order + 1): its first terms, and Euler and Maclaurin's series for
// the rest. The factorial goes inside the power, where it cannot overflow on its own.
Value positive_polygamma(std::int64_t order, Value x) {
  if (order == 0) return positive_digamma(x);
  constexpr double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                  5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  const int first_terms = x.dtype() == f32 ? 5 : 10, corrections = x.dtype() == f32 ? 4 : 8;
  const auto n = static_cast<double>(order);
  long double log_factorial = 0;
  for (std::int64_t k = 2; k <= order; ++k) log_factorial += std::log(static_cast<long double>(k));
  const auto unit = static_cast<double>(std::exp(log_factorial / (n + 1)));

  const Value inverse = 1 / (x + first_terms), square = inverse * inverse;
  Value series = x.like(0);
  for (int j = corrections; j > 0; --j) {
    double coefficient = bernoulli[j - 1];
    for (int k = 1; k < 2 * j; ++k) coefficient *= (n + k) / (k + 1);
    series = multiply_add(series, square, coefficient);
  }
  Value total = integer_power(unit * inverse, order) * unit *
                multiply_add(multiply_add(series, inverse, 0.5), inverse, 1 / n);
  for (int k = first_terms; k-- > 0;) total = total + integer_power(unit / (x + k), order + 1);
  return order % 2 == 0 ? -total : total;
}

// log1p(x) is 2 atanh(s), for s = x / (2 + x).
Value log1p_excess(Value x, Value log1p_x) {
  const Value s = x / (2 + x), square = s * s;
  return select(abs(x) < 0.5, s * multiply_add(2 * square, polynomial(square, atanh_fit), -x),
                log1p_x - x);
}

// Loader, "Fast and accurate computation of binomial probabilities" (2000).
Value log_poisson(Value count, Value rate, Value gap) {
  const Value is_near = count < stirling_from;
  const Value log_rate = log(select(is_near, rate, rate / count));
  const Value far = count * log1p_excess(gap / count, log_rate) -
                    (0.5 * log(count) + (stirling_rest(count) + log_root_two_pi));
  return select(is_near, count * log_rate - rate - lgamma1p(count), far);
}

Array digamma_rise(In a, In b) { return bind_one(digamma_rise_p, {a, b}); }

}  // namespace cotan::detail::special

namespace cotan {

using namespace detail;

Array lgamma(Operand x) { return promote_and_bind(special::lgamma_p, Domain::floats, x); }
Array gammaln(Operand x) { return lgamma(std::move(x)); }
Array tgamma(Operand x) { return promote_and_bind(special::tgamma_p, Domain::floats, x); }
Array digamma(Operand x) { return promote_and_bind(special::digamma_p, Domain::floats, x); }
Array betaln(Operand a, Operand b) {
  return promote_and_bind(special::betaln_p, Domain::floats, a, b);
}

Array polygamma(std::int64_t order, Operand x) {
  const CallSite site(x.location);
  if (order < 0 || order > special::highest_order)
    fail("polygamma needs an order from 0 to {}, not {}", special::highest_order, order);
  if (order == 0) return digamma(std::move(x));
  promote("polygamma", Domain::floats, {&x.array, 1});
  return bind_one(special::polygamma_p, {x.array}, {{order}});
}

}  // namespace cotan
