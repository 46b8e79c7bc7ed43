// Elementary functions as inline vector arithmetic.
#pragma once

#include "compile/target.hpp"
#include "loops/builder.hpp"

namespace cotan::detail {

/// Emits `function` of f32 or f64 vectors, within 3 ulp over its whole domain. A lane's result
/// depends on that lane alone. What has no inline form stays an Op::math: a call for each lane.
loops::Value emit_vector_math(loops::Math function, std::span<const loops::Value> operands,
                              const Target& target);

}  // namespace cotan::detail
