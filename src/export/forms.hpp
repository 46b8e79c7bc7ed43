// The operands and params that each primitive of a saved program may have.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail {

/// Whether the primitive's types can be inferred from these. Values are not looked at, so this does
/// not show that the node is safe to run.
bool is_well_formed(const Primitive& primitive, const OperandSpecs& operands, const Params& params);

}  // namespace cotan::detail
