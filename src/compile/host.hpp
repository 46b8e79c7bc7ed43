// One graph's share of the host function: where each root lives, and the scalar work on tiny ones.
#pragma once

#include "compile/control.hpp"
#include "compile/inliner.hpp"
#include "compile/statements.hpp"

namespace cotan::detail {

class Host final : public Inliner {
 public:
  /// `reads` counts each root's reads by statements, and one more for an output.
  Host(const Graph& source, const PerValue<bool>& is_root, PerValue<int> reads,
       loops::Builder& builder, std::span<const Home> inputs);

  void unroll(const Statement& statement);
  /// Gives an update's result the array that it updates: that memory itself if it can, or a copy.
  void start_update(const Node& node);
  /// Lowers a loop, a branch or a host call.
  void run_opaque(const Node& node, RegionLowerer lower_region);
  /// Notes that a statement has run.
  void retire(const Statement& statement);
  [[nodiscard]] std::vector<Home> outputs() const;

  /// A root's memory. For one that is held as scalars, it is filled when first asked for.
  loops::Value buffer_of(ValueId root) override;
  /// The element, if it is held as a scalar.
  [[nodiscard]] loops::Value scalar_of(const Element& element) const;

 private:
  /// The root's home, owned only if the statement being lowered is the last to read it, and reads
  /// it once.
  [[nodiscard]] Home claim(ValueId root) const;
  void call_host(const Node& node);
  loops::Value load(const Element& element) override;
  void store(const Element& element, loops::Value value) override;
  void repeat(loops::LoopKind kind, Dim extent, FunctionRef<void(loops::Value)> body) override;
  void unroll_reduction(const Node& node);
  void unroll_run(std::span<const Node> nodes);

  mutable std::unordered_map<ValueId, Home> homes_;
  PerValue<loops::Id> within_runs_;  // the scalars that no other statement reads have no home
  PerValue<int> reads_left_;
};

}  // namespace cotan::detail
