// The normal distribution function with its inverses, and the logarithms that log densities use.
#include "ops/special/coefficients.hpp"
#include "ops/special/scalar_code.hpp"

#include <cotan/special.hpp>

#include <numbers>

namespace cotan::detail::special {
namespace {

using std::numbers::ln2;

constexpr double peak_density = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

// The square of the leading digits is exact. Rounding x^2 would cost x^2 / 2 ulp.
Value density(Value x) {
  const Value size = min(abs(x), 40), leading = rint(size * 64) * (1.0 / 64);
  return peak_density * exp(-0.5 * (size - leading) * (size + leading)) *
         exp(-0.5 * leading * leading);
}

// The tail beyond a point at or above 0. All of it follows from its mean, with no cancellation.
struct Tail {
  explicit Tail(Value from) : start(from) {
    const Value scale = 1 / (start + 4);
    excess = scale * polynomial(multiply_add(scale, -8, 1), mean_excess_fit);
  }

  [[nodiscard]] Value mean() const { return start + excess; }
  [[nodiscard]] Value mass() const { return density(start) / mean(); }

  Value start, excess;
};

Value ndtr(Value x) {
  const Value mass = Tail(abs(x)).mass();
  return select(x == 0, 0.5, select(x < 0, mass, 1 - mass));
}

// Both sides share one logarithm. Above 0, adding what 1 - mass rounds off makes it a log1p.
Value log_ndtr(Value x) {
  const Tail tail(abs(x));
  const Value mass = tail.mass(), rest = 1 - mass;
  return log(select(x < 0, peak_density / tail.mean(), rest)) +
         select(x < 0, -0.5 * x * x, (1 - rest) - mass);
}

// density(x) / ndtr(x), which is the slope of log_ndtr, and x more than that.
Value hazard(Value x) {
  const Tail tail(abs(x));
  return select(x < 0, tail.mean(), density(x) / (1 - tail.mass()));
}
Value hazard_excess(Value x) { return select(x < 0, Tail(abs(x)).excess, x + hazard(x)); }

// From p - 1/2, and the logarithm of the smaller of p and 1 - p. The estimate for a tail has four
// digits, and each of Halley's steps triples them.
Value quantile(Value offset, Value log_mass) {
  const Value root = std::numbers::sqrt2 * sqrt(-log_mass);
  Value start = root + polynomial(1 / root, ndtri_estimate_fit);
  for (int steps = offset.dtype() == f32 ? 1 : 2; steps > 0; --steps) {
    const Tail tail(start);
    const Value miss = multiply_add(0.5 * start, start, log_mass) + log(tail.mean() / peak_density);
    start = start - miss / multiply_add(-0.5 * miss, tail.excess, tail.mean());
  }
  start = select(root > 1e10, root, start);
  return select(abs(offset) <= 0.25, offset * polynomial(offset * offset, ndtri_fit),
                select(offset < 0, -start, start));
}

Value ndtri(Value p) { return quantile(p - 0.5, log(min(p, 1 - p))); }

Value ndtri_exp(Value log_p) {
  const double ln2_rest =
      log_p.dtype() == f32 ? ln2 - static_cast<float>(ln2) : 0x1.abc9e3b39803fp-56;
  const Value offset = 0.5 * expm1(log_p + ln2 + ln2_rest);
  return quantile(offset, select(offset < 0, log_p, log(-expm1(log_p))));
}

extern const Primitive hazard_p;

const Primitive density_p =
    elementwise("normal_density").slope([](In x, In y) { return scale(-x, y); }).lower(density, 50);
const Primitive hazard_excess_p =
    elementwise("normal_hazard_excess")
        .slope([](In x, In y) { return 1 - scale(y, bind_one(hazard_p, {x})); })
        .lower(hazard_excess, 100);
const Primitive hazard_p =
    elementwise("normal_hazard")
        .slope([](In x, In y) { return -scale(bind_one(hazard_excess_p, {x}), y); })
        .lower(hazard, 100);

const Primitive ndtr_p =
    elementwise("ndtr").slope([](In x, In) { return bind_one(density_p, {x}); }).lower(ndtr, 100);
const Primitive log_ndtr_p = elementwise("log_ndtr")
                                 .slope([](In x, In) { return bind_one(hazard_p, {x}); })
                                 .lower(log_ndtr, 120);
const Primitive ndtri_p = elementwise("ndtri")
                              .slope([](In, In y) { return 1 / bind_one(density_p, {y}); })
                              .lower(ndtri, 200);
const Primitive ndtri_exp_p = elementwise("ndtri_exp")
                                  .slope([](In, In y) { return 1 / bind_one(hazard_p, {y}); })
                                  .lower(ndtri_exp, 240);

// A slope is NaN wherever its function is.
Array or_nan(In slope, In y) { return slope * where(isnan(y), y, 1); }

const Primitive logit_p =
    elementwise("logit")
        .slope([](In p, In y) { return or_nan(1 / (p * (1 - p)), y); })
        .expand(
            [](In p) { return where(p < 0.25, log(p / (1 - p)), log1p((2 * p - 1) / (1 - p))); });

Array times_unless_zero(In x, In y, In log_y) { return where(x == 0 && y == y, 0, x * log_y); }

const Primitive xlogy_p = elementwise("xlogy")
                              .slopes([](In, In y, In) { return log(y); },
                                      [](In x, In y, In z) { return or_nan(scale(x, 1 / y), z); })
                              .expand([](In x, In y) { return times_unless_zero(x, y, log(y)); });
const Primitive xlog1py_p =
    elementwise("xlog1py")
        .slopes([](In, In y, In) { return log1p(y); },
                [](In x, In y, In z) { return or_nan(scale(x, 1 / (1 + y)), z); })
        .expand([](In x, In y) { return times_unless_zero(x, y, log1p(y)); });

const Savable probability_primitives{&density_p, &hazard_excess_p, &hazard_p, &ndtr_p,  &log_ndtr_p,
                                     &ndtri_p,   &ndtri_exp_p,     &logit_p,  &xlogy_p, &xlog1py_p};

}  // namespace
}  // namespace cotan::detail::special

namespace cotan {

using namespace detail;

Array ndtr(Operand x) { return promote_and_bind(special::ndtr_p, Domain::floats, x); }
Array log_ndtr(Operand x) { return promote_and_bind(special::log_ndtr_p, Domain::floats, x); }
Array ndtri(Operand p) { return promote_and_bind(special::ndtri_p, Domain::floats, p); }
Array ndtri_exp(Operand log_p) {
  return promote_and_bind(special::ndtri_exp_p, Domain::floats, log_p);
}
Array logit(Operand p) { return promote_and_bind(special::logit_p, Domain::floats, p); }
Array xlogy(Operand x, Operand y) {
  return promote_and_bind(special::xlogy_p, Domain::floats, x, y);
}
Array xlog1py(Operand x, Operand y) {
  return promote_and_bind(special::xlog1py_p, Domain::floats, x, y);
}

}  // namespace cotan
