// The draws that need a loop. Each element has a stream of its own, so they are elementwise.
#include "ops/named_sizes.hpp"
#include "ops/special/gamma.hpp"
#include "ops/threefry.hpp"

#include <cotan/detail/draws.hpp>
#include <cotan/special.hpp>

#include <numbers>

namespace cotan::detail::special {
namespace {

// Each try succeeds more often than not, so this is never reached.
constexpr std::int64_t most_tries = 200;
// A count with a smaller mean comes from a search, and others by rejection.
constexpr double search_below = 10;

// Number `position` of a stream: the middle of one of 2^23 or 2^52 cells between 0 and 1.
Value uniform(Value seed, Value position) {
  const Value bits = threefry(seed, convert(convert(position, i64), u64));
  if (position.dtype() == f32)
    return bitcast(convert(bits >> 41, u32) | 0x3F800000, f32) - (1 - 0x1p-24);
  return bitcast(bits >> 12 | 0x3FF0000000000000, f64) - (1 - 0x1p-53);
}

// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000). A shape below 1
// takes a draw for the shape 1 greater, times a power of a uniform draw.
Value gamma_draw(std::span<const Value> in, const Ints& params) {
  const Value seed = in[0], a = in[1];
  const Value mode = a + select(a < 1, a.like(2.0 / 3), -1.0 / 3), spread = 1 / (3 * sqrt(mode));
  const Variable accepted(a.like(0));
  iterate(a, most_tries, [&](Value n) {
    stop_unless((a > 0) & (a < infinity));
    const Value centred = 2 * uniform(seed, 2 * n) - 1;
    const Value z = std::numbers::sqrt2 * loops::math(Math::erfinv, {&centred, 1}), t = spread * z;
    const Value log_chance = z * z * (1.0 / 6) + mode * (3 * log1p_excess(t, log1p(t)) - t * t * t);
    accepted.set(t);
    stop_unless(!(log(uniform(seed, 2 * n + 1)) < log_chance));
  });
  const Value t = accepted.get(), draw = multiply_add(mode, t * (3 + t * (3 + t)), mode);
  const Value cube = select(t < -0.25, mode * (1 + t) * (1 + t) * (1 + t), draw);
  const Value finite = select(a == infinity, a, cube);
  const Value log_power = select(a < 1, log(uniform(seed, a.like(0))) / abs(a), 0);
  const bool gives_log = params[0] != 0;
  return select(a >= 0, gives_log ? log(finite) + log_power : finite * exp(log_power),
                not_a_number);
}

// The slope in `a` of the logarithm of a draw `x`, which stays at its quantile. Where x may
// underflow, and where the shape is huge (by Wilson and Hilferty), that has a closed form.
Array log_draw_slope(In a, In x, In log_x) {
  const Array is_tiny = log_x < -40, is_huge = a > 1e7, is_closed = is_tiny || is_huge;
  const Array tame_x = where(is_closed, 1, x), root = exp((log_x - log(a)) / 3);
  return where(is_tiny, (cotan::digamma(a + 1) - log_x) / a,
               where(is_huge, (1 + (1 / (6 * a) - 1.5 * (root - 1)) / root) / a,
                     gamma_quantile_slope(where(is_closed, 1, a), tame_x) / tame_x));
}

// The least count whose cumulative mass passes a uniform draw. `ratio(k)` is mass(k) / mass(k - 1).
Value search(Value seed, Value is_wanted, Value mass_at_zero, FunctionRef<Value(Value)> ratio) {
  const Value zero = mass_at_zero.like(0);
  const Variable left(uniform(seed, zero)), mass(mass_at_zero), count(zero);
  iterate(zero, most_tries, [&](Value k) {
    const Value last = mass.get(), rest = left.get() - last;
    stop_unless(is_wanted & (rest > 0) & (last > 0x1p-70));
    left.set(rest);
    mass.set(last * ratio(k));
    count.set(k);
  });
  return count.get();
}

// Hörmann, "The transformed rejection method for generating Poisson random variables" and "The
// generation of binomial random variates" (1993). The hats' constants are his.
struct Hat {
  Value a, b, centre, height;
};
Value transformed_rejection(Value seed, Value is_wanted, const Hat& hat, Value most,
                            FunctionRef<Value(Value)> log_mass) {
  const Variable count(most.like(0));
  iterate(most, most_tries, [&](Value n) {
    stop_unless(is_wanted);
    const Value u = uniform(seed, 2 * n) - 0.5, steepness = 1 / (0.5 - abs(u));
    const Value k = floor((2 * hat.a * steepness + hat.b) * u + hat.centre);
    const Value level =
        uniform(seed, 2 * n + 1) * hat.height / (hat.a * steepness * steepness + hat.b);
    count.set(k);
    stop_unless((k < 0) | (k > most) | (log(level) > log_mass(k)));
  });
  return count.get();
}

Value poisson_draw(Value seed, Value rate) {
  const Value is_valid = (rate >= 0) & (rate < infinity), is_small = rate < search_below;
  const Value small =
      search(seed, is_valid & is_small, exp(-rate), [&](Value k) { return rate / k; });
  const Value b = 0.931 + 2.53 * sqrt(rate);
  const Hat hat{-0.059 + 0.02483 * b, b, rate + 0.43, 1.1239 + 1.1328 / (b - 3.4)};
  const Value large =
      transformed_rejection(seed, is_valid & !is_small, hat, rate.like(infinity),
                            [&](Value k) { return log_poisson(k, rate, rate - k); });
  return select(is_valid, select(is_small, small, large), not_a_number);
}

// It counts the rarer outcome. The mass is in proportion to a Poisson mass for each outcome.
Value binomial_draw(std::span<const Value> in) {
  const Value seed = in[0], n = floor(in[1]), p = min(in[2], 1 - in[2]), q = 1 - p, mean = n * p;
  const Value is_valid = (n >= 0) & (n < infinity) & (p >= 0), is_small = mean < search_below;
  const Value small = search(seed, is_valid & is_small, exp(n * log1p(-p)),
                             [&](Value k) { return (n - k + 1) * (p / q) / k; });

  const auto log_mass = [&](Value k) {
    return log_poisson(k, mean, mean - k) + log_poisson(n - k, n * q, k - mean);
  };
  const Value deviation = sqrt(mean * q), b = 1.15 + 2.53 * deviation;
  const Hat hat{-0.0873 + 0.0248 * b + 0.01 * p, b, mean + 0.5, (2.83 + 5.1 / b) * deviation};
  const Value at_mode = log_mass(floor(mean + p));
  const Value large = transformed_rejection(seed, is_valid & !is_small, hat, n,
                                            [&](Value k) { return log_mass(k) - at_mode; });
  const Value rarer = select(is_small, min(small, n), large);
  return select(is_valid, select(in[2] > 0.5, n - rarer, rarer), not_a_number);
}

// Its param is 1 for the logarithm of the draw.
const Primitive gamma_p = with_code(elementwise("draw_gamma").jvp([](const Tangents& op) {
  const Array &a = op[1], &y = op.result;
  return scale(op.tangents[1], op.params.ints[0] != 0 ? log_draw_slope(a, exp(y), y)
                                                      : scale(y, log_draw_slope(a, y, log(y))));
}),
                                    600, gamma_draw);
const Primitive poisson_p = elementwise("draw_poisson").lower(poisson_draw, 800);
const Primitive binomial_p = elementwise("draw_binomial").lower(binomial_draw, 1000);

const char* message_of(Requirement requirement) {
  switch (requirement) {
    case Requirement::rate:
      return "poisson needs rates that are not negative or NaN, and whose draws fit its dtype";
    case Requirement::logits:
      return "categorical needs logits with no NaN, and one above -inf in each distribution";
    case Requirement::weights:
      return "choice needs finite weights that are not negative. One must be above 0, or "
             "without replacement one for each draw";
  }
  bug("an unknown requirement");
}

const Primitive required_p = [] {
  Primitive primitive = elementwise("required");
  primitive.lowering = {.element =
                            [](Lowering& at, const Position& position) {
                              const auto which = static_cast<Requirement>(at.params().ints[0]);
                              const Value unused = at.out().size(0);
                              at.out().check(at.read_broadcast(0, position), unused, unused,
                                             {message_of(which), at.location()});
                              return at.read_broadcast(1, position);
                            },
                        .cost = 5};
  primitive.can_fail = true;
  return primitive;
}();

const Savable draws_primitives{&gamma_p, &poisson_p, &binomial_p, &required_p};

Array bind_draw(const Primitive& primitive, Arrays operands, const Params& params = no_params) {
  unify_sizes(primitive.name, operands);
  return bind_one(primitive, operands, params);
}

}  // namespace
}  // namespace cotan::detail::special

namespace cotan::detail {

using namespace special;

Array draw_gamma(In seeds, In a) { return bind_draw(gamma_p, {seeds, a}, {{0}}); }
Array draw_log_gamma(In seeds, In a) { return bind_draw(gamma_p, {seeds, a}, {{1}}); }
Array draw_poisson(In seeds, In rate) { return bind_draw(poisson_p, {seeds, cast(rate, f64)}); }
Array draw_binomial(In seeds, In n, In p) {
  return bind_draw(binomial_p, {seeds, cast(n, f64), cast(p, f64)});
}

Array required(Requirement requirement, In holds, In integers) {
  return bind_draw(required_p, {holds, integers}, {{static_cast<std::int64_t>(requirement)}});
}

}  // namespace cotan::detail
