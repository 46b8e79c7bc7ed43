// Comparisons, logic and `where`.
#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"

#include <cmath>

namespace cotan {
namespace detail {
namespace {

using loops::Op;
using loops::Value;

const Primitive equal_p = elementwise("equal").gives(bool_).lower(Op::equal);
const Primitive not_equal_p = elementwise("not_equal").gives(bool_).lower(Op::not_equal);
const Primitive less_p = elementwise("less").gives(bool_).lower(Op::less);
const Primitive less_equal_p = elementwise("less_equal").gives(bool_).lower(Op::less_equal);
const Primitive signbit_p = elementwise("signbit").gives(bool_).lower(
    [](Value x) { return bitcast(x, x.dtype() == f32 ? i32 : i64) < 0; }, 1);

const Primitive where_p =
    elementwise("where")
        .takes_halves()
        .jvp([](const Tangents& op) {
          const auto side = [&](std::size_t i) {
            return op.tangents[i].has_value() ? op.tangents[i] : constant_like(0, op.result);
          };
          return where(op[0], side(1), side(2));
        })
        .transpose([](Transposition& op) {
          if (op.is_linear(1)) op.add(1, where(op[0], op.cotangent(), 0));
          if (op.is_linear(2)) op.add(2, where(op[0], 0, op.cotangent()));
        })
        .simplify([](const Application& op) {
          const double condition = known_value(op[0]);
          if (std::isnan(condition)) return Array();
          return broadcast_to(op[condition != 0 ? 1 : 2],
                              broadcast_shapes(shape_of(op[1]), shape_of(op[2])));
        })
        .lower([](std::span<const Value> in) { return select(in[0], in[1], in[2]); }, 1);

const Savable logic_primitives{&equal_p,      &not_equal_p, &less_p,
                               &less_equal_p, &signbit_p,   &where_p};

Operand truth_of(Operand x) {
  const Location location = x.location;
  return {astype(std::move(x), bool_), location};
}

}  // namespace
}  // namespace detail

using namespace detail;

Array equal(Operand a, Operand b) { return promote_and_bind(equal_p, Domain::any, a, b); }
Array not_equal(Operand a, Operand b) { return promote_and_bind(not_equal_p, Domain::any, a, b); }
Array less(Operand a, Operand b) { return promote_and_bind(less_p, Domain::any, a, b); }
Array less_equal(Operand a, Operand b) { return promote_and_bind(less_equal_p, Domain::any, a, b); }
Array greater(Operand a, Operand b) { return less(std::move(b), std::move(a)); }
Array greater_equal(Operand a, Operand b) { return less_equal(std::move(b), std::move(a)); }

Array isnan(Operand x) { return not_equal(x, x); }
Array signbit(Operand x) { return promote_and_bind(signbit_p, Domain::floats, x); }

Array isinf(Operand x) {
  const CallSite site(x.location);
  return fabs(std::move(x)) == INFINITY;
}

Array isfinite(Operand x) {
  const CallSite site(x.location);
  return fabs(std::move(x)) < INFINITY;
}

Array logical_and(Operand a, Operand b) {
  return bitwise_and(truth_of(std::move(a)), truth_of(std::move(b)));
}
Array logical_or(Operand a, Operand b) {
  return bitwise_or(truth_of(std::move(a)), truth_of(std::move(b)));
}
Array logical_xor(Operand a, Operand b) {
  return bitwise_xor(truth_of(std::move(a)), truth_of(std::move(b)));
}
Array logical_not(Operand x) { return bitwise_not(truth_of(std::move(x))); }

Array where(Operand condition, Operand a, Operand b) {
  const CallSite site(condition.location);
  Array operands[] = {cast(std::move(condition.array), bool_), std::move(a.array),
                      std::move(b.array)};
  const std::span<Array> sides = std::span(operands).subspan(1);
  promote("where", Domain::any, sides);
  if (!shape_of(operands[0]).empty())
    for (Array& side : sides) side = strengthen(std::move(side));
  unify_sizes("where", operands);
  return bind_one(where_p, operands);
}

Array isclose(Operand a, Operand b, const Tolerance& tolerance) {
  const CallSite site(a.location);
  Array both[] = {std::move(a.array), std::move(b.array)};
  promote("isclose", Domain::any, both);
  if (!is_floating(spec_of(both[0]).dtype))
    for (Array& side : both) side = cast(std::move(side), f64);
  const auto& [x, y] = both;
  const Array close =
      (x == y) | ((abs(x - y) <= tolerance.atol + tolerance.rtol * abs(y)) & isfinite(y));
  return tolerance.equal_nan ? close | (isnan(x) & isnan(y)) : close;
}

bool allclose(Operand a, Operand b, const Tolerance& tolerance) {
  const CallSite site(a.location);
  return all(isclose(std::move(a), std::move(b), tolerance)).item<bool>();
}

bool array_equal(Operand a, Operand b) {
  const CallSite site(a.location);
  return shape_of(a.array) == shape_of(b.array) && all(a == b).item<bool>();
}

}  // namespace cotan
