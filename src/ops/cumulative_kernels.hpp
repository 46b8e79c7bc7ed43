// The loops of running totals.
#pragma once

#include "graph/lowering.hpp"

namespace cotan::detail {

/// For a primitive whose params are a Direction. With no reduction, it is the `recurrence`.
LoweringRule running_total_rule(std::optional<loops::Reduction> reduction);

}  // namespace cotan::detail
