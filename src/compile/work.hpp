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

/// How often a loop runs, or for one that ends at the lesser of a Dim and a value, that Dim.
std::optional<Dim> most_trips(const loops::Function& function, const loops::Instr& loop);

}  // namespace cotan::detail
