// What the special functions are written with. Each is Loops code for one element, so it fuses,
// takes vector lanes and runs on every back end.
#pragma once

#include "loops/polynomial.hpp"
#include "ops/elementwise.hpp"

#include <limits>

namespace cotan::detail::special {

using loops::Math;
using loops::Value;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double log_root_two_pi = 0.91893853320467274178;

inline Value exp(Value x) { return loops::math(Math::exp, {&x, 1}); }
inline Value expm1(Value x) { return loops::math(Math::expm1, {&x, 1}); }
inline Value log(Value x) { return loops::math(Math::log, {&x, 1}); }
inline Value log1p(Value x) { return loops::math(Math::log1p, {&x, 1}); }
inline Value pow(Value x, Value y) { return loops::math(Math::pow, loops::Values{x, y}); }
inline Value floor(Value x) { return loops::apply(loops::Op::floor, {x}); }
inline Value rint(Value x) { return loops::apply(loops::Op::rint, {x}); }

/// A term this much smaller than its sum no longer changes a result of `dtype`.
inline double negligible(DType dtype) { return dtype == f32 ? 0x1p-29 : 0x1p-56; }

/// A number that changes from step to step of `iterate`.
class Variable {
 public:
  explicit Variable(Value initial) : place_{initial.builder->allocate(initial.dtype(), 1)} {
    set(initial);
  }

  [[nodiscard]] Value get() const { return place_.buffer.builder->load(place_); }
  void set(Value value) const { place_.buffer.builder->store(place_, value); }

 private:
  loops::Address place_;
};

/// Runs `step(n)` for n = 1, 2, ... `most`, or until it calls `stop_unless` with false. `n` has the
/// dtype of `like`.
inline void iterate(Value like, std::int64_t most, FunctionRef<void(Value)> step) {
  loops::Builder& out = *like.builder;
  out.loop(loops::LoopKind::open, out.size(1), out.size(most + 1), 1,
           [&](Value n) { step(convert(n, like.dtype())); });
}
inline void stop_unless(Value goes_on) { goes_on.builder->leave_if(!goes_on); }

/// `primitive`, lowered by code that reads its params as well as its operands.
inline Primitive with_code(Primitive primitive, int cost,
                           Value (*code)(std::span<const Value>, const Ints&)) {
  primitive.lowering.cost = cost;
  primitive.lowering.element = [code](Lowering& at, const Position& position) {
    loops::Values operands;
    for (std::size_t i = 0; i < at.operand_count(); ++i)
      operands.push_back(at.read_broadcast(i, position));
    return code(operands, at.params().ints);
  };
  return primitive;
}

/// The tangent of a result, from its slope in each operand that has a tangent.
inline Array chain(const Tangents& op, FunctionRef<Array(std::size_t)> slope) {
  Array total;
  for (std::size_t i = 0; i < op.tangents.size(); ++i)
    if (op.tangents[i].has_value()) total = add_tangents(total, scale(op.tangents[i], slope(i)));
  return total;
}

}  // namespace cotan::detail::special
