// The second step of fusion: the loops that each root would run alone, and how it reads the others.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail {

using StatementId = std::uint32_t;
inline constexpr StatementId no_statement = ~0U;

/// A 3 by 3 matrix is tiny.
inline constexpr std::int64_t most_tiny_elements = 9;

struct Statement {
  struct Loop {
    Dim extent;
    std::size_t axis;  // of the result, or for a reduction, of the operand
    bool reduces;
    Dim stride = 0;  // in the result
  };
  struct Read {
    ValueId root;
    StatementId producer;  // `no_statement` for an input
    std::size_t
        shareable;     // in this many outer loops, an iteration reads only what the same one wrote
    bool is_whole;     // the root has an element for each iteration
    bool is_indirect;  // where it reads depends on data
  };

  const Node* node;
  SmallVector<Loop, 2> loops =
      {};  // outermost first; none for an axis of size 1, or a `kernel` rule
  SmallVector<Read, 2> reads = {};
  bool is_tiny = false;                   // it is better unrolled into scalars than run as a loop
  std::span<const ValueId> updated = {};  // see `updated_operands`
  StatementId after = no_statement;       // for an effect, the one before it
  int weight = 0;                         // of its code, by `weight_of`
  std::uint32_t node_count = 1;           // a long run of scalar ops is one statement

  [[nodiscard]] const LoweringRule& rule() const { return node->primitive->lowering; }
  [[nodiscard]] bool is_elementwise() const { return rule().element || rule().view; }
  /// The number of loops outside the first one that reduces. Each of their iterations is final.
  [[nodiscard]] std::size_t outer_loops() const;
  /// The number of results in one iteration of the outer `depth` loops.
  [[nodiscard]] Dim results_within(std::size_t depth) const;
  /// The position in the result, or in a reduction's operand, at these values of the outer loops.
  [[nodiscard]] Position position(const Graph& graph, std::span<const loops::Value> counters) const;
};

/// One for each root that is not an input, in program order.
std::vector<Statement> make_statements(const Graph& graph, const PerValue<bool>& is_root);

}  // namespace cotan::detail
