// Rough measures of how long Loops take, for choosing a schedule or an engine.
#pragma once

#include "loops/loops.hpp"

namespace cotan::detail {

/// About how many simple instructions one instruction is worth, its body apart.
int weight_of(const loops::Instr& instr);

/// The weight of everything that a block executes. A loop whose length is not a Dim counts as
/// short.
Dim work_of(const loops::Function& function, loops::BlockId block);
Dim work_of(const loops::Program& program);

/// Whether every engine gives the same bits: no maths library, fused or reordered arithmetic.
bool is_exact(const loops::Program& program);

}  // namespace cotan::detail
