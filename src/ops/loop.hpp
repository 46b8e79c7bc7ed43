// The one loop primitive, of which `scan`, `fori_loop`, `while_loop` and `map` are all uses.
//
//   operands: count, carries, sequences, constants
//   body:     index, carries, a slice of each sequence, constants -> carries, slices to stack
//   results:  the number of steps taken, carries, the stacked slices
//
// A loop of fixed length slices and stacks along a first axis. Any other reads and writes tapes.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

struct LoopForm {
  std::optional<Dim> length = {};  // if it is fixed
  bool is_reverse = false;         // the index counts down, and slices keep their places
  bool is_conditional = false;  // it also ends once its first carry, a bool, is false; no `length`
  std::size_t carries = 0, sequences = 0;

  static LoopForm of(const Params& params);
};

/// The type of a loop's index, which counts from 0, and of its count.
inline const Spec index_spec{i64, {}, true};

struct Loop {
  LoopForm form;     // `bind_loop` fills in its numbers of carries and sequences
  Array count = {};  // of `index_spec`, if the length is not fixed; a negative one means 0
  Arrays carries = {}, sequences = {};
  std::vector<Spec> slices = {};  // their types; by default, the sequences' without the first axis
};

struct LoopResults {
  Array steps;
  Arrays carries, stacked;  // a weak slice is stacked at 64 bits
};

/// Gives new carries, of exactly the old ones' types, and then the slices to stack.
using LoopBody = FunctionRef<Arrays(const Array& index, std::span<const Array> carries,
                                    std::span<const Array> slices)>;

/// Traces `body` once. What it captures becomes the constants, and work on those alone is hoisted.
LoopResults bind_loop(Loop loop, LoopBody body);

/// Applies the op to each lane in turn.
Batch map_over_lanes(const Batching& op);

}  // namespace cotan::detail
