#include "ops/elementwise.hpp"

#include "ops/named_sizes.hpp"

#include <algorithm>

namespace cotan::detail {

using loops::Value;
using Self = ElementwiseBuilder;

Shape broadcast_operands(std::string_view op, std::span<const Spec* const> operands) {
  Shape shape;
  for (const Spec* operand : operands) {
    if (std::optional<Shape> common = try_broadcast(shape, operand->shape)) {
      shape = std::move(*common);
      continue;
    }
    const auto clashes = [&](const Spec* other) {
      return !try_broadcast(other->shape, operand->shape);
    };
    fail("{} cannot broadcast {} with {}: counting from the last axis, sizes must be equal or 1",
         op, **std::ranges::find_if(operands, clashes), *operand);
  }
  return shape;
}

ElementwiseBuilder::ElementwiseBuilder(std::string_view name) {
  primitive_.name = name;
  primitive_.is_elementwise = true;
  primitive_.infer = [name](const OperandSpecs& in, const Params&) -> Specs {
    Shape shape = broadcast_operands(name, in);
    const bool weak = in.back()->weak && shape.empty();
    return {{in.back()->dtype, std::move(shape), weak}};
  };
}

Self& Self::takes_halves() {
  primitive_.takes_halves = true;
  return *this;
}

Self& Self::gives(DType dtype) {
  primitive_.infer = [dtype, name = primitive_.name](const OperandSpecs& in,
                                                     const Params&) -> Specs {
    return {{dtype, broadcast_operands(name, in)}};
  };
  return *this;
}

Self& Self::slope(UnarySlope rule) {
  primitive_.jvp = [rule](const Tangents& op) {
    return scale(op.tangents[0], rule(op[0], op.result));
  };
  return *this;
}

Self& Self::slopes(BinarySlope first, BinarySlope second) {
  primitive_.jvp = [first, second](const Tangents& op) {
    const auto term = [&](In tangent, BinarySlope rule) {
      return tangent.has_value() ? scale(tangent, rule(op[0], op[1], op.result)) : Array();
    };
    const Array from_first = term(op.tangents[0], first);
    return add_tangents(from_first, term(op.tangents[1], second));
  };
  return *this;
}

Self& Self::jvp(Array (*rule)(const Tangents&)) {
  primitive_.jvp = rule;
  return *this;
}

Self& Self::transpose(void (*rule)(Transposition&)) {
  primitive_.transpose = [rule](Transposition& op, const RegionTransforms&) { rule(op); };
  return *this;
}

Self& Self::simplify(Array (*rule)(const Application&)) {
  primitive_.simplify = rule;
  return *this;
}

Self& Self::lower(Code code, int cost) {
  primitive_.lowering.cost = cost;
  primitive_.lowering.element = [code = std::move(code)](Lowering& at, const Position& position) {
    loops::Values operands;
    for (std::size_t i = 0; i < at.operand_count(); ++i)
      operands.push_back(at.read_broadcast(i, position));
    return code(operands);
  };
  return *this;
}

Self& Self::lower(loops::Op op, int cost) {
  return lower(
      [op](std::span<const Value> in) {
        return in.size() == 1 ? loops::apply(op, {in[0]}) : loops::apply(op, {in[0], in[1]});
      },
      cost);
}

Self& Self::lower(loops::Math function) {
  return lower([function](std::span<const Value> in) { return loops::math(function, in); }, 20);
}

Self& Self::lower(Value (*code)(Value), int cost) {
  return lower([code](std::span<const Value> in) { return code(in[0]); }, cost);
}

Self& Self::lower(Value (*code)(Value, Value), int cost) {
  return lower([code](std::span<const Value> in) { return code(in[0], in[1]); }, cost);
}

Self& Self::expand(Array (*body)(In)) {
  primitive_.expand = [body](const Application& op) { return Arrays{body(op[0])}; };
  return *this;
}

Self& Self::expand(Array (*body)(In, In)) {
  primitive_.expand = [body](const Application& op) { return Arrays{body(op[0], op[1])}; };
  return *this;
}

Array promote_and_bind(const Primitive& primitive, Domain domain, Operand& x) {
  const CallSite site(x.location);
  promote(primitive.name, domain, {&x.array, 1});
  return bind_one(primitive, {&x.array, 1});
}

Array promote_and_bind(const Primitive& primitive, Domain domain, Operand& a, Operand& b) {
  const CallSite site(a.location);
  Array operands[] = {std::move(a.array), std::move(b.array)};
  promote(primitive.name, domain, operands);
  unify_sizes(primitive.name, operands);
  return bind_one(primitive, operands);
}

double known_value(const Array& x) {
  const std::optional<Scalar> value = scalar_value(x);
  return value ? as<double>(*value) : __builtin_nan("");
}

}  // namespace cotan::detail
