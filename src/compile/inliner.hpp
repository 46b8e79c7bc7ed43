// Runs primitives' lowering rules. It computes inlined operands on the spot, and leaves it to a
// subclass to say where roots live.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail {

/// An element of a root.
struct Element {
  ValueId root;
  loops::Affine index;
};

class Inliner {
 public:
  Inliner(const Graph& source, const PerValue<bool>& is_root, loops::Builder& builder)
      : graph(source), out(builder), is_root_(is_root) {}
  Inliner(const Inliner&) = delete;
  Inliner& operator=(const Inliner&) = delete;
  virtual ~Inliner() = default;

  /// An element of any value.
  loops::Value read(ValueId value, const Position& position);
  /// An element of a node with an `element` or `view` rule, whether or not it is a root.
  loops::Value compute(const Node& node, const Position& position);
  /// Where an element lies, for a root or a view of one.
  Element locate(ValueId value, const Position& position);
  /// Runs a `kernel` rule.
  void run_kernel(const Node& node, bool is_for_gpu = false);

 protected:
  virtual loops::Value load(const Element& element) = 0;
  virtual void store(const Element& element, loops::Value value) = 0;
  virtual loops::Value buffer_of(ValueId root) = 0;
  /// Runs `body` for each index below `extent`. By default, in a loop.
  virtual void repeat(loops::LoopKind kind, Dim extent, FunctionRef<void(loops::Value)> body);

  void for_each(loops::LoopKind kind, const Shape& shape, FunctionRef<void(const Position&)> body);

  const Graph& graph;
  loops::Builder& out;

 private:
  class NodeLowering;

  const PerValue<bool>& is_root_;
};

}  // namespace cotan::detail
