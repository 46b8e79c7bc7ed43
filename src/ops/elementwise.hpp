// A short way to define an elementwise primitive:
//
//   const Primitive log1p_p = elementwise("log1p")
//       .slope([](In x, In /*y*/) { return 1 / (1 + x); })
//       .lower(Math::log1p);
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

using In = const Array&;

class ElementwiseBuilder {
 public:
  using UnarySlope = Array (*)(In x, In result);
  using BinarySlope = Array (*)(In a, In b, In result);
  using Code = std::function<loops::Value(std::span<const loops::Value>)>;

  explicit ElementwiseBuilder(std::string_view name);
  operator Primitive() const { return primitive_; }

  /// Without this, the result has the dtype of the last operand.
  ElementwiseBuilder& gives(DType dtype);

  /// For one that only picks among its operands.
  ElementwiseBuilder& takes_halves();

  ElementwiseBuilder& slope(UnarySlope rule);
  ElementwiseBuilder& slopes(BinarySlope first, BinarySlope second);
  ElementwiseBuilder& jvp(Array (*rule)(const Tangents&));
  ElementwiseBuilder& transpose(void (*rule)(Transposition&));
  ElementwiseBuilder& simplify(Array (*rule)(const Application&));

  ElementwiseBuilder& lower(loops::Op op, int cost = 1);
  ElementwiseBuilder& lower(loops::Math function);
  ElementwiseBuilder& lower(loops::Value (*code)(loops::Value), int cost);
  ElementwiseBuilder& lower(loops::Value (*code)(loops::Value, loops::Value), int cost);
  ElementwiseBuilder& lower(Code code, int cost);
  ElementwiseBuilder& expand(Array (*body)(In));
  ElementwiseBuilder& expand(Array (*body)(In, In));

 private:
  Primitive primitive_;
};

inline ElementwiseBuilder elementwise(std::string_view name) { return ElementwiseBuilder(name); }

/// The shape that operands broadcast to, or an error that names `op`.
Shape broadcast_operands(std::string_view op, std::span<const Spec* const> operands);

/// Promotes the operands, and applies the primitive on behalf of their caller.
Array promote_and_bind(const Primitive& primitive, Domain domain, Operand& x);
Array promote_and_bind(const Primitive& primitive, Domain domain, Operand& a, Operand& b);

/// The value of a scalar that is known now, or NaN.
double known_value(const Array& x);

}  // namespace cotan::detail
