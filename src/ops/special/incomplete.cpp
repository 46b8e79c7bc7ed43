// The incomplete gamma and beta functions. Each primitive gives a derivative of any order in the
// shapes `a` and `b`, by running the function's own algorithm on Jets, in f64. A derivative in `x`
// is one of the density, which has a closed form.
#include "ops/named_sizes.hpp"
#include "ops/special/gamma.hpp"
#include "ops/special/jet.hpp"

#include <cotan/special.hpp>

namespace cotan::detail::special {
namespace {

// At the mean, a fraction takes steps like the cube root of the shape, and far fewer elsewhere.
constexpr std::int64_t most_steps = 1 << 17;

Jet exp_of(const Jet& x) {
  return x.through([&](std::int64_t) { return exp(x.value()); });
}

Jet log1p_of(const Jet& x) {
  return x.through([&](std::int64_t order) {
    if (order == 0) return log1p(x.value());
    const Value inverse = 1 / (1 + x.value());
    Value derivative = inverse;
    for (std::int64_t k = 1; k < order; ++k) derivative = derivative * inverse * -k;
    return derivative;
  });
}

// lgamma without its value, which each caller gets from a formula that cancels less.
Jet lgamma_slopes(const Jet& x) {
  return x.through([&](std::int64_t order) {
    return order == 0 ? x.value().like(0) : positive_polygamma(order - 1, x.value());
  });
}

struct Level {
  Jet above, below;
};

// 1 / (first + above(1) / (below(1) + above(2) / ...)), or NaN if that does not settle. Steed's
// method makes it a sum, whose terms keep shrinking where differences would stall at rounding.
Jet continued_fraction(const Jet& first, FunctionRef<Level(Value)> level_at, Orders orders,
                       Value is_wanted, DType result) {
  const Value one = first.value().like(1);
  const Jet start = one / first;
  const JetVariable ratio(orders, start), term(orders, start), total(orders, start);
  const auto is_moving = [&] {
    const Jet change = term.get(), sum = total.get();
    Value moves = is_wanted.like(false);
    for (std::size_t i = 0; i < sum.terms().size(); ++i)
      moves = moves | (abs(change.terms()[i]) > negligible(result) * abs(sum.terms()[i]));
    return moves;
  };
  iterate(one, most_steps, [&](Value n) {
    stop_unless(is_wanted & is_moving());
    const auto [above, below] = level_at(n);
    const Jet carried = above * ratio.get(), next_ratio = one / (below + carried);
    const Jet next_term = carried * next_ratio * term.get() * -one;
    ratio.set(next_ratio);
    term.set(next_term);
    total.set(total.get() + next_term);
  });
  return total.get() * select(is_moving(), not_a_number, one);
}

// The sum over n from 1 of (-x)^n / (n! (a + n)), for x below 1.
Jet gamma_series(const Jet& a, Value x, Value is_wanted, DType result) {
  const Variable power(x.like(1));
  const JetVariable total(a.orders(), x.like(0));
  iterate(x, 24, [&](Value n) {
    const Value last = power.get(), next = last * -x / n;
    stop_unless(is_wanted & (abs(last) > negligible(result) * x));
    power.set(next);
    total.set(total.get() + next / (a + n));
  });
  return total.get();
}

// Params: the order in a, and 1 for the upper function. Above the mean it takes Legendre's
// fraction, and below it the limit of that of `incomplete_beta`. Where both a and x are below 1,
// the logarithm of the lower function gives either one all its digits.
Value incomplete_gamma(std::span<const Value> in, const Ints& params) {
  const DType result = in[0].dtype();
  const Orders orders{params[0], 0};
  const bool gives_upper = params[1] != 0, is_value = orders.a == 0;
  const Value shape = convert(in[0], f64), x = convert(in[1], f64), one = x.like(1);
  const Jet a = Jet::variable(shape, {1, 0}, orders), gap = a - x;
  const Value is_empty = (x == 0) | (shape == infinity), is_full = x == infinity;
  const Value is_valid = (shape >= 0) & (x >= 0) & (shape + x > 0) & (min(shape, x) < infinity);
  const Value is_inside = is_valid & !is_empty & !is_full;
  const Value is_small = max(shape, x) < 1, is_upper = (x >= shape) & !is_small;

  const auto level_at = [&](Value n) -> Level {
    const Jet share = x / (a + (2 * n - 1));
    return {select(is_upper, a - n, (a + (n - 1)) * share * share) * n,
            select(is_upper, (2 * n + 1) - gap,
                   n + n * share + (a + n) / (a + (2 * n + 1)) * (gap + (2 * n + 1)))};
  };
  const Jet fraction = continued_fraction(select(is_upper, one - gap, a / (a + one) * (gap + one)),
                                          level_at, orders, is_inside & !is_small, result);
  const Jet series = gamma_series(a, x, is_inside & is_small, result);

  const Jet log_power = a * log(x) - lgamma_slopes(a + one);
  const Jet log_front = select(
      is_small, log_power.with_value(log_power.value() - lgamma1p(shape)) + log1p_of(a * series),
      log_power.with_value(log_poisson(shape, x, x - shape)));
  const Value own = (exp_of(log_front) * select(is_small, one, a * fraction)).derivative(orders);
  const Value other = is_value ? select(is_small, -expm1(log_front.value()), 1 - own) : -own;

  const Value inside = gives_upper ? select(is_upper, own, other) : select(is_upper, other, own);
  const Value edge = is_value ? convert(gives_upper ? is_empty : is_full, f64) : x.like(0);
  return convert(select(is_inside, inside, select(is_valid, edge, not_a_number)), result);
}

// log(x^a y^b / (a B(a, b))), for y = 1 - x.
Value log_beta_front(Value a, Value b, Value x, Value y) {
  const Value sum = a + b, gap = a * y - b * x;
  return log_poisson(a, sum * x, -gap) + log_poisson(b, sum * y, gap) -
         log_poisson(sum, sum, sum.like(0)) + log(b / sum);
}

// Params: the orders in a and b. It takes the fraction of DiDonato and Morris, "Significant digit
// computation of the incomplete beta function ratios" (1992), for the tail on the side of x.
Value incomplete_beta(std::span<const Value> in, const Ints& params) {
  const DType result = in[0].dtype();
  const Orders orders{params[0], params[1]};
  const Value first = convert(in[0], f64), second = convert(in[1], f64);
  const Value point = convert(in[2], f64), one = point.like(1);
  const Value all_at_zero = (first == 0) | (second == infinity);
  const Value all_at_one = (second == 0) | (first == infinity);
  const Value is_valid =
      (min(first, second) >= 0) & (point >= 0) & (point <= 1) & !(all_at_zero & all_at_one);
  const Value is_inside = is_valid & (point > 0) & (point < 1) & !all_at_zero & !all_at_one;

  const Value is_mirrored = (first + 1) * (1 - point) < (second + 1) * point;
  const Jet of_first = Jet::variable(first, {1, 0}, orders);
  const Jet of_second = Jet::variable(second, {0, 1}, orders);
  const Jet a = select(is_mirrored, of_second, of_first);
  const Jet b = select(is_mirrored, of_first, of_second);
  const Value x = select(is_mirrored, 1 - point, point), y = select(is_mirrored, point, 1 - point);
  const Jet gap = a * y - b * x + one, sum = of_first + of_second;

  // The first level is divided by a, which would otherwise cancel in derivatives where it is tiny.
  const auto level_at = [&](Value n) -> Level {
    const Jet share = x / (a + (2 * n - 1)), part = (b - n) * share * n;
    return {select(n == 1, one, a + (n - 1)) * ((sum + (n - 1)) * share) * part,
            n + part + (a + n) / (a + (2 * n + 1)) * (gap + n * (1 + y))};
  };
  const Jet fraction = continued_fraction(gap / (a + one), level_at, orders, is_inside, result);
  const Jet log_front = of_first * log(point) + of_second * log1p(-point) +
                        (lgamma_slopes(sum) - lgamma_slopes(a + one) - lgamma_slopes(b));
  const Value own =
      (exp_of(log_front.with_value(log_beta_front(a.value(), b.value(), x, y))) * fraction)
          .derivative(orders);

  const bool is_value = orders.a + orders.b == 0;
  const Value inside =
      is_value ? select(is_mirrored, 1 - min(own, 1), min(own, 1)) : select(is_mirrored, -own, own);
  const Value edge =
      is_value ? convert((point == 1) | (all_at_zero & (point > 0)), f64) : point.like(0);
  return convert(select(is_inside, inside, select(is_valid, edge, not_a_number)), result);
}

// A log density at the end of its support, where it goes as the power `shape - 1` of the distance.
Value at_end(Value shape, Value if_flat) {
  return select(shape == 1, if_flat, (1 - shape) * infinity);
}

Value log_gamma_density(Value narrow_a, Value narrow_x) {
  const Value a = convert(narrow_a, f64), x = convert(narrow_x, f64);
  const Value inside = log_poisson(a, x, x - a) + (log(a) - log(x));
  return convert(select(x == 0, at_end(a, x), select(x == infinity, -x, inside)), narrow_a.dtype());
}

Value log_beta_density(std::span<const Value> in) {
  const Value a = convert(in[0], f64), b = convert(in[1], f64), x = convert(in[2], f64);
  const Value inside = log_beta_front(a, b, x, 1 - x) + (log(a) - log(x * (1 - x)));
  return convert(select(x == 0, at_end(a, log(b)), select(x == 1, at_end(b, log(a)), inside)),
                 in[0].dtype());
}

// The derivatives of the log densities in their shapes.
using LogSlope = Array (*)(const Application&, Orders);

Array gamma_log_slope(const Application& op, Orders orders) {
  const Array of_constant = -cotan::polygamma(orders.a - 1, op[0]);
  return orders.a == 1 ? log(op[1]) + of_constant : of_constant;
}

Array beta_log_slope(const Application& op, Orders orders) {
  const Array &a = op[0], &b = op[1], &x = op[2];
  const std::int64_t order = orders.a + orders.b;
  if (order == 1)
    return orders.a == 1 ? log(x) + digamma_rise(a, b) : log1p(-x) + digamma_rise(b, a);
  const Array of_sum = cotan::polygamma(order - 1, a + b);
  if (orders.a > 0 && orders.b > 0) return of_sum;
  return of_sum - cotan::polygamma(order - 1, orders.a > 0 ? a : b);
}

double choose(std::int64_t n, std::int64_t k) {
  return k == 0 ? 1 : choose(n - 1, k - 1) * static_cast<double>(n) / static_cast<double>(k);
}

// A derivative of a density. One step gives the density times a slope of its logarithm, and
// Leibniz's rule takes that through the other steps.
Array density_slope(const Application& op, In density, LogSlope log_slope, Orders orders) {
  if (orders.a + orders.b == 0) return density;
  const Orders step = orders.a > 0 ? Orders{1, 0} : Orders{0, 1};
  const Orders rest{orders.a - step.a, orders.b - step.b};
  Array total;
  for (std::int64_t i = 0; i <= rest.a; ++i)
    for (std::int64_t j = 0; j <= rest.b; ++j) {
      const Array term = scale(log_slope(op, {step.a + i, step.b + j}),
                               density_slope(op, density, log_slope, {rest.a - i, rest.b - j}));
      total = add_tangents(total, choose(rest.a, i) * choose(rest.b, j) * term);
    }
  return total;
}

const Primitive log_gamma_density_p =
    elementwise("log_gamma_density")
        .jvp([](const Tangents& op) {
          return chain(op, [&](std::size_t i) {
            return i == 0 ? gamma_log_slope(op, {1, 0}) : scale(op[0] - 1, 1 / op[1]) - 1;
          });
        })
        .lower(log_gamma_density, 180);

const Primitive log_beta_density_p =
    elementwise("log_beta_density")
        .jvp([](const Tangents& op) {
          return chain(op, [&](std::size_t i) {
            if (i < 2) return beta_log_slope(op, i == 0 ? Orders{1, 0} : Orders{0, 1});
            return scale(op[0] - 1, 1 / op[2]) - scale(op[1] - 1, 1 / (1 - op[2]));
          });
        })
        .lower(log_beta_density, 390);

Array one_order_higher(const Application& op, std::size_t shape) {
  Params params = op.params;
  ++params.ints[shape];
  return bind_one(op.primitive, op.operands, params);
}

Array gammainc_slope(const Application& op, std::size_t operand) {
  if (operand == 0) return one_order_higher(op, 0);
  const Array lower = density_slope(op, exp(bind_one(log_gamma_density_p, op.operands)),
                                    gamma_log_slope, {op.params.ints[0], 0});
  return op.params.ints[1] != 0 ? -lower : lower;
}

Array betainc_slope(const Application& op, std::size_t operand) {
  if (operand < 2) return one_order_higher(op, operand);
  return density_slope(op, exp(bind_one(log_beta_density_p, op.operands)), beta_log_slope,
                       {op.params.ints[0], op.params.ints[1]});
}

const Primitive gammainc_p = with_code(elementwise("gammainc").jvp([](const Tangents& op) {
  return chain(op, [&](std::size_t i) { return gammainc_slope(op, i); });
}),
                                       1000, incomplete_gamma);
const Primitive betainc_p = with_code(elementwise("betainc").jvp([](const Tangents& op) {
  return chain(op, [&](std::size_t i) { return betainc_slope(op, i); });
}),
                                      1000, incomplete_beta);

const Savable incomplete_primitives{&log_gamma_density_p, &log_beta_density_p, &gammainc_p,
                                    &betainc_p};

Array bind_floats(std::string_view name, const Primitive& primitive, Arrays operands,
                  const Params& params) {
  promote(name, Domain::floats, operands);
  unify_sizes(name, operands);
  return bind_one(primitive, operands, params);
}

}  // namespace

Array gamma_quantile_slope(In a, In x) {
  return -bind_one(gammainc_p, {a, x}, {{1, 0}}) * exp(-bind_one(log_gamma_density_p, {a, x}));
}

}  // namespace cotan::detail::special

namespace cotan {

using namespace detail;

Array gammainc(Operand a, Operand x) {
  const CallSite site(a.location);
  return special::bind_floats("gammainc", special::gammainc_p, {a.array, x.array}, {{0, 0}});
}

Array gammaincc(Operand a, Operand x) {
  const CallSite site(a.location);
  return special::bind_floats("gammaincc", special::gammainc_p, {a.array, x.array}, {{0, 1}});
}

Array betainc(Operand a, Operand b, Operand x) {
  const CallSite site(a.location);
  return special::bind_floats("betainc", special::betainc_p, {a.array, b.array, x.array}, {{0, 0}});
}

}  // namespace cotan
