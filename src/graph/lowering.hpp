// How a primitive says what it computes, without saying where its operands or its result live.
// That is left to fusion.
#pragma once

#include "graph/graph.hpp"
#include "loops/builder.hpp"
#include "loops/call_frame.hpp"

#include <functional>

namespace cotan::detail {

/// An index along each axis of an array.
using Position = SmallVector<loops::Affine, 4>;

/// The element of an array of `shape` that broadcasting puts at `position`.
Position broadcast_position(const Position& position, const Shape& shape);
/// Where `position` lies in a dense array of `shape`.
loops::Affine flat_index(const Position& position, const Shape& shape);

/// One node being lowered.
class Lowering {
 public:
  Lowering(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  [[nodiscard]] const Params& params() const { return graph_.params_of(node_); }
  [[nodiscard]] std::size_t operand_count() const { return node_.operands.size(); }
  [[nodiscard]] const Spec& operand(std::size_t i) const { return graph_.spec(node_.operands[i]); }
  [[nodiscard]] const Spec& result() const { return graph_.spec(node_.result); }
  [[nodiscard]] Location location() const { return node_.location; }

  virtual loops::Builder& out() = 0;
  /// An element of an operand: loaded, or computed on the spot.
  virtual loops::Value read(std::size_t i, const Position& position) = 0;
  loops::Value read_broadcast(std::size_t i, const Position& position) {
    return read(i, broadcast_position(position, operand(i).shape));
  }

  // For `kernel` rules.
  virtual void for_each(loops::LoopKind kind, const Shape& shape,
                        FunctionRef<void(const Position&)> body) = 0;
  virtual void write(const Position& position, loops::Value value) = 0;
  /// The result's memory, for rules that read it back.
  virtual loops::Value result_buffer() = 0;

 protected:
  ~Lowering() = default;

  const Graph& graph_;
  const Node& node_;
};

/// Gets the memory of each operand and then of each result. What it throws reaches the caller.
using HostFunction = std::function<void(loops::CallFrame&, std::span<void* const>)>;

enum class Control : std::uint8_t { none, loop, branch };

/// One way to lower is set, unless the primitive expands.
struct LoweringRule {
  /// The result's element at a position.
  std::function<loops::Value(Lowering&, const Position&)> element = {};
  /// Roughly, the instructions that it takes. Only cheap elements are ever computed twice.
  int cost = 0;

  /// The position in the only operand that the result's element is a copy of.
  std::function<Position(const Lowering&, const Position&)> view = {};
  /// Whether an operand must be in memory, as for a view that runs past the end of the last axis.
  std::function<bool(const Shape& operand, const Shape& result)> needs_dense_operand = {};

  /// Reduces the only operand over the axes in `params.ints`.
  std::optional<loops::Reduction> reduction = {};

  /// Multiplies the last two axes, with each operand transposed if its entry of `params.ints` says
  /// so.
  bool is_product = false;

  /// Writes its own loops.
  std::function<void(Lowering&)> kernel = {};
  /// The same result from the same operands, where `kernel` has too few parallel loops for a GPU.
  std::function<void(Lowering&)> gpu_kernel = {};
  /// The result of the kernel starts as a copy of the first operand.
  bool updates_first_operand = false;

  /// C++ that the program calls, made from the node's params and its operands' and results' types.
  std::function<HostFunction(const Params&, std::span<const Spec> operands,
                             std::span<const Spec> results, Location)>
      host_call = {};
  /// On a GPU it gets the device's own addresses, and not copies on the host.
  bool takes_device_memory = false;

  /// Runs its regions, as `ops/loop.hpp` and `ops/branch.hpp` describe.
  Control control = Control::none;

  /// Whether the host runs it on whole arrays, so that nothing fuses with it.
  [[nodiscard]] bool is_opaque() const { return host_call || control != Control::none; }
};

}  // namespace cotan::detail
