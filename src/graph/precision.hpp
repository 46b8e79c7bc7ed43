// How the mark of a default f32 travels. Whatever f32 is computed from a marked array would have
// been f64 under the other default, so it has the mark too.
#pragma once

#include "graph/array.hpp"

#include <cotan/detail/precision.hpp>

namespace cotan::detail {

inline bool has_mark(const Array& x) { return node_of(x).default_mark.has_value(); }

/// `x` with this mark, or with none. Other handles keep theirs.
Array with_mark(Array x, const DefaultMark& mark);
/// `x`, which stands for `original` in a trace.
Array marked_like(Array x, const Array& original);

/// From an op's operands to its results. A region may keep its operands apart, so an op that has
/// one passes the mark on only if all its f32 operands have it.
void pass_on_mark(std::span<const Array> operands, bool has_regions, std::span<Array> results);

}  // namespace cotan::detail
