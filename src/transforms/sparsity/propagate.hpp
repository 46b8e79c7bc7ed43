// Runs a simplified Graph on facts in place of arrays.
#pragma once

#include "transforms/sparsity/elements.hpp"

namespace cotan::detail::sparsity {

/// A fact for each output, from one for each input. No set lacks an unknown that its element
/// depends on, whatever the values of the inputs that are not constants.
std::vector<Fact> propagate(Sets& sets, const Graph& graph, std::vector<Fact> inputs);

}  // namespace cotan::detail::sparsity
