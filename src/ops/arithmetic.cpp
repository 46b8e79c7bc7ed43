// The four operations and their relatives: remainders, signs, extremes and rounding.
#include "ops/elementwise.hpp"
#include "ops/tape.hpp"

#include <cmath>

namespace cotan {
namespace detail {
namespace {

using loops::Op;
using loops::Value;

Array negated(In tangent) { return tangent.has_value() ? -tangent : Array(); }

// Adding -0 changes nothing, while adding +0 turns -0 into +0.
bool is_additive_identity(In x, bool negated_first = false) {
  const double value = known_value(x);
  return value == 0 && (!is_floating(spec_of(x).dtype) || std::signbit(value) != negated_first);
}

const Primitive negative_p =
    elementwise("negative")
        .jvp(linear_jvp)
        .transpose([](Transposition& op) { op.add(0, -op.cotangent()); })
        .simplify([](const Application& op) {
          const Trace::Origin origin = Trace::origin_of(op[0]);
          return origin.primitive == &op.primitive ? origin.operands[0] : Array();
        })
        .lower(Op::negate);

const Primitive scale_p =
    elementwise("scale")
        .slopes([](In, In b, In) { return b; }, [](In a, In, In) { return a; })
        .transpose([](Transposition& op) { op.add(0, scale(op.cotangent(), op[1])); })
        .simplify([](const Application& op) {
          const auto is_ordinary = [](In x) {
            return std::isfinite(known_value(x)) && known_value(x) != 0;
          };
          return is_ordinary(op[0]) || is_ordinary(op[1]) ? op[0] * op[1] : Array();
        })
        .lower(Op::scale, 4);

// Multiplying by the reciprocal of a power of two is exact, and much faster.
Array simplify_quotient(const Application& op) {
  const double divisor = known_value(op[1]);
  int exponent = 0;
  const bool is_power_of_two =
      std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < 100;
  return is_power_of_two ? op[0] * (1 / divisor) : Array();
}

const Primitive divide_p =
    elementwise("divide")
        .slopes([](In, In b, In) { return 1 / b; }, [](In, In b, In y) { return -y / b; })
        .simplify(simplify_quotient)
        .lower(Op::divide, 8);

Value with_sign_of(Value magnitude, Value sign) {
  const DType bits = magnitude.dtype() == f32 ? u32 : u64;
  const Value sign_bit = bitcast(sign, bits) & bitcast(sign.like(-0.0), bits);
  return bitcast(bitcast(abs(magnitude), bits) | sign_bit, magnitude.dtype());
}

Value truncated_remainder(Value a, Value b) {
  return is_floating(a.dtype()) ? math(loops::Math::fmod, loops::Values{a, b}) : a % b;
}

// Whether truncation rounded the quotient up, so that flooring must step down.
Value overshoots(Value remainder, Value b) {
  return (remainder != 0) & ((remainder < 0) ^ (b < 0));
}

Value floored_remainder(Value a, Value b) {
  const Value remainder = truncated_remainder(a, b);
  const Value floored = select(overshoots(remainder, b), remainder + b, remainder);
  return is_floating(a.dtype()) ? with_sign_of(floored, b) : floored;
}

// Floats go through the remainder, as floor(a / b) is wrong where the quotient rounds to a whole
// number.
Value floored_quotient(Value a, Value b) {
  const Value remainder = truncated_remainder(a, b);
  const Value step = convert(overshoots(remainder, b), a.dtype());
  if (!is_floating(a.dtype())) return a / b - step;
  const Value quotient = loops::apply(Op::rint, {(a - remainder) / b - step});
  return select(b == 0, a / b, select(quotient == 0, with_sign_of(quotient, a / b), quotient));
}

Array one(In a, In /*b*/, In /*y*/) { return constant_like(1, a); }

const Primitive floor_divide_p = elementwise("floor_divide").lower(floored_quotient, 30);
const Primitive mod_p = elementwise("mod")
                            .slopes(one, [](In a, In b, In) { return -floor_divide(a, b); })
                            .lower(floored_remainder, 30);
const Primitive fmod_p = elementwise("fmod")
                             .slopes(one, [](In a, In b, In y) { return rint((y - a) / b); })
                             .lower(truncated_remainder, 30);

const Primitive abs_p = elementwise("abs")
                            .slope([](In x, In) { return sign(x); })
                            .simplify([](const Application& op) {
                              const Trace::Origin origin = Trace::origin_of(op[0]);
                              const bool drops_sign = origin.primitive == &negative_p &&
                                                      is_floating(spec_of(op[0]).dtype);
                              return drops_sign ? abs(origin.operands[0]) : Array();
                            })
                            .lower(Op::abs);
const Primitive sign_p =
    elementwise("sign").lower([](Value x) { return select(x > 0, 1, select(x < 0, -1, x)); }, 4);
const Primitive copysign_p = elementwise("copysign")
                                 .jvp([](const Tangents& op) {
                                   return scale(op.tangents[0], sign(op[0]) * sign(op.result));
                                 })
                                 .lower(with_sign_of, 2);

Array share_of(In own, In other, In y) {
  return where(own == y, where(other == y, constant_like(0.5, y), 1), 0);
}
Array first_share(In a, In b, In y) { return share_of(a, b, y); }
Array second_share(In a, In b, In y) { return share_of(b, a, y); }

const Primitive maximum_p = elementwise("maximum").slopes(first_share, second_share).lower(Op::max);
const Primitive minimum_p = elementwise("minimum").slopes(first_share, second_share).lower(Op::min);

Value rounded_away_from_zero(Value x) {
  const Value whole = loops::apply(Op::trunc, {x});
  return select(abs(x - whole) >= 0.5, whole + with_sign_of(x.like(1), x), whole);
}

const Primitive floor_p = elementwise("floor").lower(Op::floor);
const Primitive ceil_p = elementwise("ceil").lower(Op::ceil);
const Primitive trunc_p = elementwise("trunc").lower(Op::trunc);
const Primitive rint_p = elementwise("rint").lower(Op::rint);
const Primitive round_p = elementwise("round").lower(rounded_away_from_zero, 6);

Array rounding(const Primitive& primitive, Operand& x) {
  return is_floating(x.array.dtype(x.location)) ? promote_and_bind(primitive, Domain::floats, x)
                                                : std::move(x.array);
}

bool is_bool(const Operand& x) { return x.array.has_value() && spec_of(x.array).dtype == bool_; }

}  // namespace

const Primitive add_p =
    elementwise("add")
        .jvp([](const Tangents& op) { return add_tangents(op.tangents[0], op.tangents[1]); })
        .transpose([](Transposition& op) {
          op.add(0, op.cotangent());
          op.add(1, op.cotangent());
        })
        .simplify([](const Application& op) {
          return is_additive_identity(op[1])   ? op[0]
                 : is_additive_identity(op[0]) ? op[1]
                                               : Array();
        })
        .lower(Op::add);

const Primitive subtract_p = elementwise("subtract")
                                 .jvp([](const Tangents& op) {
                                   return add_tangents(op.tangents[0], negated(op.tangents[1]));
                                 })
                                 .transpose([](Transposition& op) {
                                   op.add(0, op.cotangent());
                                   op.add(1, -sum_to_shape(op.cotangent(), op.spec(1).shape));
                                 })
                                 .simplify([](const Application& op) {
                                   return is_additive_identity(op[1], true) ? op[0] : Array();
                                 })
                                 .lower(Op::subtract);

const Primitive multiply_p =
    elementwise("multiply")
        .jvp([](const Tangents& op) {
          const bool is_square =
              ArrayAccess::node(op[0]) == ArrayAccess::node(op[1]) &&
              ArrayAccess::node(op.tangents[0]) == ArrayAccess::node(op.tangents[1]);
          if (is_square) return scale(op.tangents[0], op[0] + op[0]);
          const Array from_first = scale(op.tangents[0], op[1]);
          return add_tangents(from_first, scale(op.tangents[1], op[0]));
        })
        .simplify([](const Application& op) {
          return known_value(op[1]) == 1 ? op[0] : known_value(op[0]) == 1 ? op[1] : Array();
        })
        .lower(Op::multiply);

// Only the last pass before lowering makes it. Its two params are the signs of its two terms.
const Primitive multiply_add_p = [] {
  Primitive primitive = elementwise("multiply_add");
  primitive.lowering.cost = 1;
  primitive.lowering.element = [](Lowering& at, const Position& position) {
    const Value a = at.read_broadcast(0, position), b = at.read_broadcast(1, position),
                c = at.read_broadcast(2, position);
    return multiply_add(at.params().ints[0] < 0 ? -a : a, b, at.params().ints[1] < 0 ? -c : c);
  };
  return primitive;
}();

const Savable arithmetic_primitives{&negative_p, &scale_p, &divide_p,   &floor_divide_p, &mod_p,
                                    &fmod_p,     &abs_p,   &sign_p,     &copysign_p,     &maximum_p,
                                    &minimum_p,  &floor_p, &ceil_p,     &trunc_p,        &rint_p,
                                    &round_p,    &add_p,   &subtract_p, &multiply_p};

Array scale(const Array& tangent, const Array& slope) {
  if (!tangent.has_value()) return {};
  Operand a(tangent), b(slope);
  return promote_and_bind(scale_p, Domain::floats, a, b);
}

Array add_tangents(const Array& a, const Array& b) {
  if (!a.has_value() || !b.has_value()) return a.has_value() ? a : b;
  return spec_of(a).dtype == tape_dtype ? add_tapes(a, b) : a + b;
}

Array linear_jvp(const Tangents& op) {
  Arrays operands(op.operands);
  operands[0] = op.tangents[0];
  return bind_one(op.primitive, operands, op.params);
}

}  // namespace detail

using namespace detail;

Array add(Operand a, Operand b) {
  if (is_bool(a) && is_bool(b)) return bitwise_or(std::move(a), std::move(b));
  return promote_and_bind(add_p, Domain::numbers, a, b);
}

Array multiply(Operand a, Operand b) {
  if (is_bool(a) && is_bool(b)) return bitwise_and(std::move(a), std::move(b));
  return promote_and_bind(multiply_p, Domain::numbers, a, b);
}

Array subtract(Operand a, Operand b) { return promote_and_bind(subtract_p, Domain::numbers, a, b); }
Array divide(Operand a, Operand b) { return promote_and_bind(divide_p, Domain::floats, a, b); }
Array floor_divide(Operand a, Operand b) {
  return promote_and_bind(floor_divide_p, Domain::counting, a, b);
}
Array mod(Operand a, Operand b) { return promote_and_bind(mod_p, Domain::counting, a, b); }
Array fmod(Operand a, Operand b) { return promote_and_bind(fmod_p, Domain::counting, a, b); }
Array negative(Operand x) { return promote_and_bind(negative_p, Domain::numbers, x); }
Array reciprocal(Operand x) { return divide({1, x.location}, std::move(x.array)); }
Array abs(Operand x) {
  return is_bool(x) ? std::move(x.array) : promote_and_bind(abs_p, Domain::numbers, x);
}
Array fabs(Operand x) { return promote_and_bind(abs_p, Domain::floats, x); }
Array sign(Operand x) { return promote_and_bind(sign_p, Domain::numbers, x); }
Array copysign(Operand magnitude, Operand sign) {
  return promote_and_bind(copysign_p, Domain::floats, magnitude, sign);
}
Array maximum(Operand a, Operand b) { return promote_and_bind(maximum_p, Domain::any, a, b); }
Array minimum(Operand a, Operand b) { return promote_and_bind(minimum_p, Domain::any, a, b); }
Array floor(Operand x) { return rounding(floor_p, x); }
Array ceil(Operand x) { return rounding(ceil_p, x); }
Array trunc(Operand x) { return rounding(trunc_p, x); }
Array round(Operand x) { return rounding(round_p, x); }
Array rint(Operand x) { return rounding(rint_p, x); }

Array square(Operand x) {
  Operand same = x;
  return promote_and_bind(multiply_p, Domain::counting, x, same);
}

Array fmax(Operand a, Operand b) {
  const CallSite site(a.location);
  return where(isnan(a), b, where(isnan(b), a, maximum(a, b)));
}

Array fmin(Operand a, Operand b) {
  const CallSite site(a.location);
  return where(isnan(a), b, where(isnan(b), a, minimum(a, b)));
}

Array clip(Operand x, Operand low, Operand high) {
  const CallSite site(x.location);
  Array all_three[] = {std::move(x.array), std::move(low.array), std::move(high.array)};
  promote("clip", Domain::any, all_three);
  return minimum(maximum(all_three[0], all_three[1]), all_three[2]);
}

Array& Array::operator+=(Operand other) & {
  return *this = add({*this, other.location}, std::move(other.array));
}
Array& Array::operator-=(Operand other) & {
  return *this = subtract({*this, other.location}, std::move(other.array));
}
Array& Array::operator*=(Operand other) & {
  return *this = multiply({*this, other.location}, std::move(other.array));
}
Array& Array::operator/=(Operand other) & {
  return *this = divide({*this, other.location}, std::move(other.array));
}

}  // namespace cotan
