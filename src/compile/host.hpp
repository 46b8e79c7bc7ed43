// The host function as lowering writes it: where each root lives, and the scalar work on tiny ones.
#pragma once

#include "compile/inliner.hpp"
#include "compile/statements.hpp"

namespace cotan::detail {

class Host final : public Inliner {
 public:
  /// Declares a parameter for each input and each output.
  Host(const Graph& source, const PerValue<bool>& is_root, loops::Builder& builder);

  void unroll(const Statement& statement);
  /// Gives an update's result the contents of the array that it updates.
  void start_update(const Node& node);
  /// Fills the outputs that repeat an input or another output.
  void finish();

  /// A root's memory. For one that is held as scalars, it is filled when first asked for.
  loops::Value buffer_of(ValueId root) override;
  /// The element, if it is held as a scalar.
  [[nodiscard]] loops::Value scalar_of(const Element& element) const;

 private:
  struct Home {
    loops::Value buffer;
    SmallVector<loops::Value, 1> scalars;
  };

  loops::Value load(const Element& element) override;
  void store(const Element& element, loops::Value value) override;
  void repeat(loops::LoopKind kind, Dim extent, FunctionRef<void(loops::Value)> body) override;
  void unroll_reduction(const Node& node);

  PerValue<Home> homes_;
  loops::Values outputs_;
};

}  // namespace cotan::detail
