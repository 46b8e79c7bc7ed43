// Chooses which loops run in vector lanes, and how many.
#pragma once

#include "compile/target.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

struct VectorWidth {
  int lanes = 1;   // of one register; 1 leaves the loop scalar
  int unroll = 1;  // registers side by side, so that one's latency hides behind the others
};

/// A width for each loop. No loop inside a vector loop has one.
loops::ValueTable<VectorWidth> choose_vector_loops(const loops::Function& kernel,
                                                   const Target& target);

}  // namespace cotan::detail
