// Where the host function keeps an array.
#pragma once

#include "graph/graph.hpp"
#include "loops/builder.hpp"

namespace cotan::detail {

/// In memory, as scalars, or both.
struct Home {
  loops::Value buffer = {};
  SmallVector<loops::Value, 1> scalars = {};
  bool is_owned = false;  // its memory may be overwritten once its last reader has run
};

/// Whether an array is better held as scalars.
bool is_tiny(const Spec& spec);

/// The same array as scalars, loaded here if need be.
Home as_scalars(const Home& home, const Spec& spec);
/// Copies the array into `buffer`, unless that is where it is.
void write_to(loops::Value buffer, const Home& home, const Spec& spec);

}  // namespace cotan::detail
