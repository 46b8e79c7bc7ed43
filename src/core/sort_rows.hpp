// Sorting on the host. Whatever is to be sorted has first become one of these items.
#pragma once

#include <cstdint>

namespace cotan::detail {

/// An item holds an unsigned key. Positions rise along each row, so ties in order of position are
/// ties in their first order.
enum class SortItem : std::uint8_t {
  key32,
  key64,
  key32_above_position,  // in one word of 64 bits
  key64_then_position,   // in two
};

struct SortJob {
  SortItem item;
  void* items;    // row after row
  void* scratch;  // as large
  std::int64_t rows, length;
  std::int64_t wanted;  // only this many at the start of each row need be right
};

/// Sorts each row in place, with threads where they pay. It allocates nothing.
void sort_rows(const SortJob& job);

}  // namespace cotan::detail
