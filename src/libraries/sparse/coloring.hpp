// Grouping the columns and rows of a pattern so that one directional derivative serves each group.
#pragma once

#include <cotan/sparse.hpp>

namespace cotan::detail {

/// A colour for each column, or for each row. One that is not needed has -1.
struct Coloring {
  std::vector<std::int32_t> colors = {};
  std::int32_t count = 0;
};

/// How to get each entry: from its column's colour in forward mode, or its row's in reverse.
struct Compression {
  Coloring forward, reverse;
  /// Whether an entry that has both colours takes that of its row.
  bool prefers_reverse = false;

  [[nodiscard]] std::int64_t count() const { return forward.count + reverse.count; }
  [[nodiscard]] bool is_reverse(std::int64_t row, std::int64_t column) const {
    return prefers_reverse ? reverse.colors[row] >= 0 : forward.colors[column] < 0;
  }
};

enum class Modes : std::uint8_t { forward, reverse, both };

/// With both modes, it takes the one with fewer colours, or gives the densest lines to the other.
Compression compress(const SparsityPattern& pattern, Modes modes);

SparsityPattern transposed(const SparsityPattern& pattern);

}  // namespace cotan::detail
