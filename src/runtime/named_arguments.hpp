// How one trace of a jitted function serves every size that its Tensors give a name.
#pragma once

#include "graph/graph.hpp"
#include "runtime/size_solver.hpp"

#include <cotan/detail/transforms.hpp>

namespace cotan::detail {

/// While it lives, each such Tensor among the leaves is a placeholder with those names for sizes.
class WithNamedSizes {
 public:
  /// An Error if a name has two sizes.
  WithNamedSizes(JitArguments& arguments, LeafNames names);
  WithNamedSizes(const WithNamedSizes&) = delete;
  WithNamedSizes& operator=(const WithNamedSizes&) = delete;
  ~WithNamedSizes() { exchange(); }

 private:
  void exchange();

  JitArguments& arguments_;
  Arrays others_;
};

/// The inputs of a graph that was traced so.
class NamedInputs {
 public:
  NamedInputs(const Graph& graph, std::vector<SizeCondition> conditions);

  /// An Error unless the sizes meet the conditions.
  [[nodiscard]] SizeValues sizes_of(std::span<const Array> inputs) const;

 private:
  struct Axis {
    std::size_t input, axis;
    SizeFormula size;
  };

  std::vector<Symbol> symbols_;
  std::vector<Axis> named_axes_;
  EntryChecks checks_;
};

}  // namespace cotan::detail
