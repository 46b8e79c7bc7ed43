// The CPU schedule: passes over one kernel, in the order that they run. None changes a result,
// beyond rounding and the order of a reduction, and that order depends on shapes alone.
#pragma once

#include "compile/target.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

/// Merges loops that walk memory as one, and unrolls inner loops of two to four iterations.
loops::Function flatten_loops(const loops::Function& kernel);

/// Cuts a nest that reads across the direction in which it writes into squares, and copies what
/// each reads to the stack first, so that every cache line is fetched once.
loops::Function block_transposes(const loops::Function& kernel);

/// Cuts each large outermost parallel loop into tasks, each with its own partial reductions.
/// Where it has only a few iterations, the loops inside it are cut instead.
loops::Function distribute_over_threads(const loops::Function& kernel);

/// Where rows are added into one row in memory, adds four of them together first.
loops::Function sum_rows_in_groups(const loops::Function& kernel);

/// Turns each `product` into a `tiled_product`, whose body loops over a finished block.
loops::Function tile_products(const loops::Function& kernel);

/// Runs one loop of each nest in vector lanes, with a masked tail and inlined maths.
loops::Function vectorize(const loops::Function& kernel, const Target& target);

/// Gives a register to each sum in memory whose place is the same throughout a loop.
loops::Function hold_sums_in_registers(const loops::Function& kernel);

/// For the host function: inlines the maths in its loops, where a call would spill every register.
loops::Function inline_loop_math(const loops::Function& host, const Target& target);

}  // namespace cotan::detail
