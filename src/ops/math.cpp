// The elementary and error functions of <cmath>.
#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"

#include <cotan/activations.hpp>

#include <cmath>
#include <numbers>

namespace cotan {
namespace detail {
namespace {

using loops::Math;
using loops::Value;
using std::numbers::ln10, std::numbers::ln2;

constexpr double two_over_root_pi = 2 * std::numbers::inv_sqrtpi;

// A slope that is NaN wherever the function is, though its formula would give a number there.
Array within_domain(In slope, In y) { return slope * where(isnan(y), y, 1); }
// Keeps its digits near ±1, where 1 - x * x would lose them.
Array one_less_square(In x) { return (1 - x) * (1 + x); }

const Primitive sqrt_p =
    elementwise("sqrt").slope([](In, In y) { return 0.5 / y; }).lower(loops::Op::sqrt, 8);
const Primitive rsqrt_p = elementwise("rsqrt")
                              .slope([](In x, In y) { return -0.5 * y / x; })
                              .lower([](Value x) { return 1 / sqrt(x); }, 16);
const Primitive cbrt_p =
    elementwise("cbrt").slope([](In, In y) { return 1 / (3 * y * y); }).lower(Math::cbrt);
const Primitive hypot_p = elementwise("hypot")
                              .slopes([](In a, In, In y) { return scale(a, 1 / y); },
                                      [](In, In b, In y) { return scale(b, 1 / y); })
                              .lower(Math::hypot);

const Primitive exp_p = elementwise("exp").slope([](In, In y) { return y; }).lower(Math::exp);
const Primitive exp2_p =
    elementwise("exp2").slope([](In, In y) { return ln2 * y; }).lower(Math::exp2);
const Primitive expm1_p =
    elementwise("expm1").slope([](In x, In) { return exp(x); }).lower(Math::expm1);
const Primitive log_p =
    elementwise("log").slope([](In x, In y) { return within_domain(1 / x, y); }).lower(Math::log);
const Primitive log2_p = elementwise("log2")
                             .slope([](In x, In y) { return within_domain((1 / ln2) / x, y); })
                             .lower(Math::log2);
const Primitive log10_p = elementwise("log10")
                              .slope([](In x, In y) { return within_domain((1 / ln10) / x, y); })
                              .lower(Math::log10);
const Primitive log1p_p = elementwise("log1p")
                              .slope([](In x, In y) { return within_domain(1 / (1 + x), y); })
                              .lower(Math::log1p);

const Primitive sin_p = elementwise("sin").slope([](In x, In) { return cos(x); }).lower(Math::sin);
const Primitive cos_p = elementwise("cos").slope([](In x, In) { return -sin(x); }).lower(Math::cos);
const Primitive tan_p =
    elementwise("tan").slope([](In, In y) { return 1 + y * y; }).lower(Math::tan);
const Primitive asin_p =
    elementwise("asin").slope([](In x, In) { return rsqrt(one_less_square(x)); }).lower(Math::asin);
const Primitive acos_p = elementwise("acos")
                             .slope([](In x, In) { return -rsqrt(one_less_square(x)); })
                             .lower(Math::acos);
const Primitive atan_p =
    elementwise("atan").slope([](In x, In) { return 1 / (1 + x * x); }).lower(Math::atan);

// x / (x * x + y * y), without overflow or underflow in the squares.
Array over_squared_length(In x, In y) {
  const Array larger = stop_gradient(maximum(abs(x), abs(y)));
  return x / larger / (square(x / larger) + square(y / larger)) / larger;
}
const Primitive atan2_p = elementwise("atan2")
                              .slopes([](In y, In x, In) { return over_squared_length(x, y); },
                                      [](In y, In x, In) { return -over_squared_length(y, x); })
                              .lower(Math::atan2);

// The slope of tanh. In the tails, 1 - tanh(x)^2 would be 0 long before it is.
const Primitive sech_squared_p =
    elementwise("sech_squared").slope([](In x, In y) { return -2 * y * tanh(x); }).expand([](In x) {
      const Array decay = exp(-2 * abs(x));
      return 4 * decay / square(1 + decay);
    });

const Primitive sinh_p =
    elementwise("sinh").slope([](In x, In) { return cosh(x); }).lower(Math::sinh);
const Primitive cosh_p =
    elementwise("cosh").slope([](In x, In) { return sinh(x); }).lower(Math::cosh);
const Primitive tanh_p = elementwise("tanh")
                             .slope([](In x, In) { return bind_one(sech_squared_p, {x}); })
                             .lower(Math::tanh);
const Primitive asinh_p =
    elementwise("asinh").slope([](In x, In) { return 1 / hypot(x, 1); }).lower(Math::asinh);
const Primitive acosh_p = elementwise("acosh")
                              .slope([](In x, In) { return rsqrt(x - 1) * rsqrt(x + 1); })
                              .lower(Math::acosh);
const Primitive atanh_p =
    elementwise("atanh")
        .slope([](In x, In y) { return within_domain(1 / one_less_square(x), y); })
        .lower(Math::atanh);

const Primitive erf_p = elementwise("erf")
                            .slope([](In x, In) { return two_over_root_pi * exp(-x * x); })
                            .lower(Math::erf);
const Primitive erfc_p = elementwise("erfc")
                             .slope([](In x, In) { return -two_over_root_pi * exp(-x * x); })
                             .lower(Math::erfc);
const Primitive erfinv_p = elementwise("erfinv")
                               .slope([](In, In y) { return exp(y * y) / two_over_root_pi; })
                               .lower(Math::erfinv);

const Primitive pow_p =
    elementwise("pow")
        .slopes([](In base, In power, In) { return scale(power, pow(base, power - 1)); },
                [](In base, In, In y) { return scale(y, log(base)); })
        .lower(Math::pow);

// A power of 2, 3 or 4, by multiplying. Higher ones would stray more than 3 ulp.
const Primitive small_power_p{
    .name = "small_power",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
    .jvp =
        [](const Tangents& op) {
          return scale(op.tangents[0], op.params.ints[0] * pow(op[0], op.params.ints[0] - 1));
        },
    .expand = [](const Application& op) -> Arrays {
      const Array squared = square(op[0]);
      return {op.params.ints[0] == 2 ? squared
                                     : squared * (op.params.ints[0] == 3 ? op[0] : squared)};
    },
    .is_elementwise = true,
};

// Square and multiply, for each bit of the exponent.
Value lower_integer_pow(Lowering& at, const Position& position) {
  loops::Builder& out = at.out();
  const Value base = at.read_broadcast(0, position), power = at.read_broadcast(1, position);
  out.check(
      power >= 0, convert(power, i64), out.size(0),
      {"pow cannot raise an integer to the negative power {}. Convert it to a float with astype",
       at.location()});
  const loops::Address result{out.allocate(base.dtype(), 1)};
  out.store(result, base.like(1));
  const int bits = 8 * static_cast<int>(itemsize(base.dtype()));
  out.loop(loops::LoopKind::serial, bits, [&](Value step) {
    const Value so_far = out.load(result),
                bit = (power >> convert(bits - 1 - step, power.dtype())) & 1;
    out.store(result, so_far * so_far * select(bit == 0, 1, base));
  });
  return out.load(result);
}

const Primitive integer_pow_p = [] {
  Primitive primitive = elementwise("pow");
  primitive.name = "integer_pow";
  primitive.lowering = {.element = lower_integer_pow, .cost = 100};
  primitive.can_fail = true;
  return primitive;
}();

Array logaddexp_share(In own, In other, In y) {
  return where(y == -INFINITY, 0, sigmoid(own - other));
}

const Primitive logaddexp_p =
    elementwise("logaddexp")
        .slopes(logaddexp_share, [](In a, In b, In y) { return logaddexp_share(b, a, y); })
        .expand(
            [](In a, In b) { return maximum(a, b) + log1p(exp(-abs(where(a == b, 0, a - b)))); });

const Savable math_primitives{
    &sqrt_p, &rsqrt_p,       &cbrt_p,        &hypot_p,    &exp_p,          &exp2_p, &expm1_p,
    &log_p,  &log2_p,        &log10_p,       &log1p_p,    &sin_p,          &cos_p,  &tan_p,
    &asin_p, &acos_p,        &atan_p,        &atan2_p,    &sech_squared_p, &sinh_p, &cosh_p,
    &tanh_p, &asinh_p,       &acosh_p,       &atanh_p,    &erf_p,          &erfc_p, &erfinv_p,
    &pow_p,  &small_power_p, &integer_pow_p, &logaddexp_p};

}  // namespace
}  // namespace detail

using namespace detail;

Array pow(Operand base, Operand exponent) {
  const CallSite site(base.location);
  Array operands[] = {std::move(base.array), std::move(exponent.array)};
  promote("pow", Domain::counting, operands);
  unify_sizes("pow", operands);
  const double power = known_value(operands[1]);
  if (power == 1) return operands[0];
  if (power == 2 || power == 3 || power == 4)
    return bind_one(small_power_p, {operands[0]}, {{static_cast<std::int64_t>(power)}});
  return bind_one(is_floating(spec_of(operands[0]).dtype) ? pow_p : integer_pow_p, operands);
}

Array sqrt(Operand x) { return promote_and_bind(sqrt_p, Domain::floats, x); }
Array rsqrt(Operand x) { return promote_and_bind(rsqrt_p, Domain::floats, x); }
Array cbrt(Operand x) { return promote_and_bind(cbrt_p, Domain::floats, x); }
Array exp(Operand x) { return promote_and_bind(exp_p, Domain::floats, x); }
Array exp2(Operand x) { return promote_and_bind(exp2_p, Domain::floats, x); }
Array expm1(Operand x) { return promote_and_bind(expm1_p, Domain::floats, x); }
Array log(Operand x) { return promote_and_bind(log_p, Domain::floats, x); }
Array log2(Operand x) { return promote_and_bind(log2_p, Domain::floats, x); }
Array log10(Operand x) { return promote_and_bind(log10_p, Domain::floats, x); }
Array log1p(Operand x) { return promote_and_bind(log1p_p, Domain::floats, x); }
Array sin(Operand x) { return promote_and_bind(sin_p, Domain::floats, x); }
Array cos(Operand x) { return promote_and_bind(cos_p, Domain::floats, x); }
Array tan(Operand x) { return promote_and_bind(tan_p, Domain::floats, x); }
Array asin(Operand x) { return promote_and_bind(asin_p, Domain::floats, x); }
Array acos(Operand x) { return promote_and_bind(acos_p, Domain::floats, x); }
Array atan(Operand x) { return promote_and_bind(atan_p, Domain::floats, x); }
Array sinh(Operand x) { return promote_and_bind(sinh_p, Domain::floats, x); }
Array cosh(Operand x) { return promote_and_bind(cosh_p, Domain::floats, x); }
Array tanh(Operand x) { return promote_and_bind(tanh_p, Domain::floats, x); }
Array asinh(Operand x) { return promote_and_bind(asinh_p, Domain::floats, x); }
Array acosh(Operand x) { return promote_and_bind(acosh_p, Domain::floats, x); }
Array atanh(Operand x) { return promote_and_bind(atanh_p, Domain::floats, x); }
Array erf(Operand x) { return promote_and_bind(erf_p, Domain::floats, x); }
Array erfc(Operand x) { return promote_and_bind(erfc_p, Domain::floats, x); }
Array erfinv(Operand x) { return promote_and_bind(erfinv_p, Domain::floats, x); }
Array hypot(Operand a, Operand b) { return promote_and_bind(hypot_p, Domain::floats, a, b); }
Array atan2(Operand y, Operand x) { return promote_and_bind(atan2_p, Domain::floats, y, x); }
Array logaddexp(Operand a, Operand b) {
  return promote_and_bind(logaddexp_p, Domain::floats, a, b);
}

}  // namespace cotan
