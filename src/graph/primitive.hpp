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
  /// Takes that cotangent so far, which may be empty, for the rule to add into and give back with
  /// `add`. Adding to a few of its elements then costs no more than those.
  virtual Array take(std::size_t i) = 0;

 protected:
  ~Transposition() = default;
};

/// A region split into its nonlinear and linear parts.
struct Linearized {
  Region forward;     // inputs, then captures -> outputs, then residuals
  Region linear;      // the non-zero input tangents, then residuals -> the non-zero output tangents
  Flags has_tangent;  // for each output
  std::vector<Array> captures;  // what users' rules captured
};

struct Dual {
  Arrays primals, tangents;
};

/// Arrays, some of which have a batch as a new first axis. Those are never weak.
struct Batch {
  Arrays values;
  Flags is_batched;
};

/// What a batching rule sees. One operand at least is batched.
struct Batching : Application {
  const Flags& is_batched;
  const OperandSpecs& specs;  // of one lane's operands
  Dim size;

  /// Operand `i`, with the batch axis even if it had none.
  [[nodiscard]] Array spread(std::size_t i) const;
};

/// The transforms that a region's rules apply to it. They come as an argument, from a higher layer,
/// whose headers describe them.
struct RegionTransforms {
  Dual (*jvp)(const Graph& graph, std::span<const Array> primals, std::span<const Array> tangents);
  Linearized (*linearize)(const Graph& graph, const Flags& has_tangent);
  Arrays (*transpose)(const Graph& graph, std::span<const Array> inputs,
                      std::span<const Array> cotangents, std::span<const Array> totals);
  Batch (*batch)(const Graph& graph, const Batch& inputs, Dim size);
};

/// Computes a primitive's results along with their tangents.
using JointRule = std::function<Dual(const Application&, std::span<const Array> tangents,
                                     const RegionTransforms&)>;

struct Primitive {
  std::string_view name;
  /// The results' types. Public functions check users' arguments before they get here.
  std::function<Specs(const OperandSpecs&, const Params&)> infer;

  /// The result's tangent: empty for zero, and it may still need broadcasting. With no rule of
  /// either kind, every tangent is zero.
  std::function<Array(const Tangents&)> jvp = {};
  /// In place of `jvp`, for a primitive that runs a function: one rule for forward mode, and one
  /// that keeps the ops on tangents apart from the rest, so that they can be transposed.
  JointRule joint_jvp = {}, linearize = {};
  /// Only for linear primitives.
  std::function<void(Transposition&, const RegionTransforms&)> transpose = {};

  /// The result, with the batch as its first axis. An elementwise primitive needs no rule, and any
  /// other that has none runs once for each lane.
  std::function<Array(const Batching&)> batch = {};
  /// In place of `batch`, for a primitive that runs a function.
  std::function<Batch(const Batching&, const RegionTransforms&)> joint_batch = {};

  /// The body of a composition. It survives every transform, and is inlined only when compiling.
  std::function<Arrays(const Application&)> expand = {};
  /// A cheaper way to the same values, or an empty handle. It runs only when compiling.
  std::function<Array(const Application&)> simplify = {};
  LoweringRule lowering = {};

  bool is_elementwise = false;  // its operands broadcast against each other
  bool keeps_bytes = false;     // its result is its operand's memory, under another type
  bool takes_halves = false;    // else `bind` widens f16 and bf16 for it, unless it only moves data
  bool can_fail = false;        // it holds a check, which lives only while its result does
  bool is_effect = false;       // it keeps its order, and is never removed, merged or recomputed
  bool starts_early = false;    // for an effect: it runs ahead of the work that it does not need
};

/// Each file of ops has a constant of this type, which lets a saved program name its primitives.
struct Savable {
  Savable(std::initializer_list<const Primitive*> primitives);

  static std::span<const Primitive* const> all();
  /// Null if none has that name.
  static const Primitive* find(std::string_view name);
};

/// Whether the primitive, or anything in its regions, is an effect.
bool has_effects(const Primitive& primitive, const Params& params);

/// It grows whenever this thread runs or records a foreign call that is an effect.
inline constinit thread_local std::uint64_t foreign_effects_bound = 0;

/// A scalar that is part of the program.
extern const Primitive literal_p;
Params literal_params(Scalar value, const Spec& spec);
Scalar literal_value(const Params& params);

}  // namespace cotan::detail
