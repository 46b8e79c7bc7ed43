// The loops of sorting. Each sorts along the last axis, and its first param says whether downwards.
#pragma once

#include "graph/lowering.hpp"

namespace cotan::detail {

LoweringRule sort_rule();
/// The result's rows may be shorter than the operand's, and then hold the first positions.
LoweringRule argsort_rule();

}  // namespace cotan::detail
