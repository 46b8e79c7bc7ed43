// Finding, as a program runs, where each NaN in its results came from.
#pragma once

#include "graph/graph.hpp"

namespace cotan::detail {

/// A graph that computes the same, and then fails if an output holds a NaN that one of its own ops
/// made. A NaN that is masked on the way, or that came in with an input, is no error.
Graph trapping_nans(const Graph& graph);

/// The error for an op that made a NaN. It blames the current line.
[[noreturn]] void fail_on_nan(std::string_view op);

}  // namespace cotan::detail
