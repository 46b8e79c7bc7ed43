// Finds strided vector stores that together fill a span of memory, as the columns of short rows do.
// A back end can shuffle their values, and store them at once where the last one stands.
#pragma once

#include "loops/loops.hpp"

#include <map>

namespace cotan::detail {

inline constexpr std::int64_t most_interleaved_stores = 8;

/// For the last store of each group, all of it in the order of memory. For the others, nothing.
std::map<loops::Id, std::vector<loops::Id>> find_interleaved_stores(const loops::Function& kernel);

}  // namespace cotan::detail
