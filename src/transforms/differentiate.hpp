// Forward mode, and reverse mode in two steps: linearise, then transpose.
// Throughout, a tangent or cotangent that is zero is an empty handle.
#pragma once

#include "graph/trace.hpp"

namespace cotan::detail {

/// Applies `graph` to `primals`, and pushes `tangents` through it. Missing ones are zero.
Dual bind_jvp(const Graph& graph, std::span<const Array> primals, std::span<const Array> tangents);

Linearized linearize_region(const Graph& graph, const Flags& has_tangent);

/// Pulls `cotangents` back through a graph that is linear in the inputs that are empty handles.
/// Returns a cotangent for each input. Each is added into its entry of `totals`, if there is one.
Arrays bind_transpose(const Graph& graph, std::span<const Array> inputs,
                      std::span<const Array> cotangents, std::span<const Array> totals = {});

using TracedFunction = FunctionRef<Arrays(std::span<const Array>)>;

/// Calls `f` once, with tangents of exactly the primals' types. Unless a program is being staged,
/// each op runs as `f` applies it, so `f` may look at its values.
Dual push_forward(TracedFunction f, std::span<const Array> primals,
                  std::span<const Array> tangents);

/// The results of a function, and the linear part of its derivative, which holds its residuals.
class Linearization {
 public:
  /// Calls `f` as `push_forward` does. All of `primals` are floats.
  Linearization(TracedFunction f, std::span<const Array> primals);

  /// Takes cotangents of exactly the results' types, with missing ones zero. None that it gives is
  /// empty.
  [[nodiscard]] Arrays pull_back(std::span<const Array> cotangents) const;

  Arrays results;

 private:
  ClosedGraph linear_;
  Flags has_tangent_;
  SmallVector<Device, 8> devices_;  // of the primals
};

}  // namespace cotan::detail
