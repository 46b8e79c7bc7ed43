// The Primitive record: all the rules of one op. Those that make arrays are written with Array.
#pragma once

#include "graph/array.hpp"
#include "graph/lowering.hpp"

#include <functional>

namespace cotan::detail {

using OperandSpecs = SmallVector<const Spec*, 4>;
using Flags = std::vector<bool>;

/// One use of a primitive.
struct Application {
  const Primitive& primitive;
  std::span<const Array> operands;
  const Params& params;

  const Array& operator[](std::size_t i) const { return operands[i]; }
};

/// What a derivative rule sees. A tangent that is zero is an empty handle, and one at least is not.
struct Tangents : Application {
  std::span<const Array> tangents;
  const Array& result;
};

/// What a transpose rule sees. Each linear operand is an empty handle, and has an accumulator.
class Transposition : public Application {
 public:
  Transposition(const Application& application, std::span<const Array> result_cotangents)
      : Application(application), cotangents(result_cotangents) {}

  std::span<const Array> cotangents;  // zero ones are empty, and one at least is not

  [[nodiscard]] const Array& cotangent() const { return cotangents[0]; }
  [[nodiscard]] bool is_linear(std::size_t i) const { return !operands[i].has_value(); }
  [[nodiscard]] virtual const Spec& spec(std::size_t i) const = 0;

  /// Adds to the cotangent of operand `i`, summed over the axes along which it was broadcast.
  virtual void add(std::size_t i, Array contribution) = 0;
  /// Replaces that cotangent with a function of it, so that adding to a few elements is cheap.
  virtual void update(std::size_t i, FunctionRef<Array(Array)> change) = 0;

 protected:
  ~Transposition() = default;
};

/// A region split into its nonlinear and linear parts.
struct Linearized {
  Region forward;     // inputs -> outputs, then residuals
  Region linear;      // the non-zero input tangents, then residuals -> the non-zero output tangents
  Flags has_tangent;  // for each output
};

/// The transforms that a region's rules apply to it. They come as an argument, from a higher layer.
struct RegionTransforms {
  Linearized (*linearize)(const Graph& graph, const Flags& has_tangent);
  /// Gives: the other inputs, then the non-zero cotangents -> a cotangent for each linear input.
  Region (*transpose)(const Graph& graph, const Flags& is_linear, const Flags& has_cotangent);
};

struct Dual {
  Arrays primals, tangents;
};

struct Primitive {
  std::string_view name;
  /// The results' types. Public functions check users' arguments before they get here.
  std::function<Specs(const OperandSpecs&, const Params&)> infer;

  /// The result's tangent: empty for zero, and it may still need broadcasting. With no rule of
  /// either kind, every tangent is zero.
  std::function<Array(const Tangents&)> jvp = {};
  /// For a primitive with regions, which computes its results along with their tangents.
  std::function<Dual(const Application&, std::span<const Array> tangents, const RegionTransforms&)>
      region_jvp = {};
  /// Only for linear primitives.
  std::function<void(Transposition&, const RegionTransforms&)> transpose = {};

  /// The body of a composition. It survives every transform, and is inlined only when compiling.
  std::function<Arrays(const Application&)> expand = {};
  /// A cheaper way to the same values, or an empty handle. It runs only when compiling.
  std::function<Array(const Application&)> simplify = {};
  LoweringRule lowering = {};

  bool is_elementwise = false;  // its operands broadcast against each other
  bool keeps_bytes = false;     // its result is its operand's memory, under another type
  bool can_fail = false;        // it holds a check, which lives only while its result does
  bool is_effect = false;       // it keeps its order, and is never removed, merged or recomputed
};

/// Whether the primitive, or anything in its regions, is an effect.
bool has_effects(const Primitive& primitive, const Params& params);

/// A scalar that is part of the program.
extern const Primitive literal_p;
Params literal_params(Scalar value, const Spec& spec);
Scalar literal_value(const Params& params);

}  // namespace cotan::detail
