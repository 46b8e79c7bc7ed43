// Short rows are merged without branches, and long ones sorted by one byte of the key at a time.
// There is only one right result, so the work may be cut to suit the number of threads.
#include "core/sort_rows.hpp"

#include "core/thread_pool.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cotan::detail {
namespace {

using std::int64_t;
using std::uint32_t;
using std::uint64_t;

constexpr int64_t first_run = 8;
constexpr int64_t least_task_items = 1 << 13;
// The pieces of one row hand their items to each other in every pass, so they must be longer.
constexpr int64_t least_piece = 1 << 15, most_pieces = 16;
// A heap of the wanted items beats sorting where the row is this many times as long.
constexpr int64_t least_ratio_for_heap = 64;

struct WideItem {
  uint64_t key, position;

  friend bool operator<(const WideItem& a, const WideItem& b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.position < b.position));
  }
};

uint64_t word_of(uint64_t item) { return item; }
uint64_t word_of(const WideItem& item) { return item.key; }

// Each item passes through all those before it, which costs less than guessing where it stops.
template <class Item>
void sort_run(Item* items, int64_t count) {
  for (int64_t next = 1; next < count; ++next) {
    Item held = items[next];
    for (int64_t i = 0; i < next; ++i) {
      const Item other = items[i];
      const bool swaps = held < other;
      items[i] = swaps ? held : other;
      held = swaps ? other : held;
    }
    items[next] = held;
  }
}

template <class Item>
void merge_runs(const Item* left, const Item* middle, const Item* end, Item* to) {
  const Item* right = middle;
  while (left != middle && right != end) {
    const bool takes_right = *right < *left;
    *to++ = takes_right ? *right : *left;
    right += takes_right;
    left += !takes_right;
  }
  std::copy(right, end, std::copy(left, middle, to));
}

// This and the next give whichever of the two buffers the row ends up in.
template <class Item>
Item* merge_sort(Item* from, Item* to, int64_t length) {
  for (int64_t start = 0; start < length; start += first_run)
    sort_run(from + start, std::min(first_run, length - start));
  for (int64_t run = first_run; run < length; run *= 2, std::swap(from, to))
    for (int64_t start = 0; start < length; start += 2 * run)
      merge_runs(from + start, from + std::min(start + run, length),
                 from + std::min(start + 2 * run, length), to + start);
  return from;
}

// The key is the bits of each item's word from `lowest_bit` up.
template <class Item>
Item* radix_sort(Item* from, Item* to, int64_t length, int lowest_bit, int64_t pieces) {
  uint64_t varying = 0;
  for (int64_t i = 0; i < length; ++i) varying |= word_of(from[i]) ^ word_of(from[0]);

  using Counts = std::array<int64_t, 256>;
  std::array<Counts, most_pieces> places;  // of each piece's first item with each byte
  const auto for_each_piece = [&](auto body) {
    parallel_for(pieces, [&](int64_t first, int64_t last) {
      for (int64_t piece = first; piece < last; ++piece)
        body(places[piece], from + length * piece / pieces, from + length * (piece + 1) / pieces);
    });
  };
  for (int shift = lowest_bit; shift < 64; shift += 8) {
    if ((varying >> shift & 0xFF) == 0) continue;
    for_each_piece([shift](Counts& counts, const Item* item, const Item* end) {
      counts.fill(0);
      for (; item != end; ++item) ++counts[word_of(*item) >> shift & 0xFF];
    });
    int64_t place = 0;
    for (std::size_t byte = 0; byte < 256; ++byte)
      for (int64_t piece = 0; piece < pieces; ++piece)
        place += std::exchange(places[piece][byte], place);
    for_each_piece([shift, to](Counts& next, const Item* item, const Item* end) {
      for (; item != end; ++item) to[next[word_of(*item) >> shift & 0xFF]++] = *item;
    });
    std::swap(from, to);
  }
  return from;
}

template <class Item>
void sort_each_row(const SortJob& job, int lowest_bit, int64_t longest_merged) {
  const int64_t length = job.length, threads = usable_threads();
  const bool uses_heap = job.wanted <= length / least_ratio_for_heap;
  const int64_t pieces =
      job.rows >= threads || uses_heap
          ? 1
          : std::clamp<int64_t>(length / least_piece, 1, std::min(threads, most_pieces));

  const auto sort_range = [&](int64_t first, int64_t last) {
    Item* const scratch = static_cast<Item*>(job.scratch) + first * length;
    for (int64_t r = first; r < last; ++r) {
      Item* const row = static_cast<Item*>(job.items) + r * length;
      if (uses_heap) {
        std::partial_sort(row, row + job.wanted, row + length);
        continue;
      }
      const Item* sorted = length <= longest_merged
                               ? merge_sort(row, scratch, length)
                               : radix_sort(row, scratch, length, lowest_bit, pieces);
      if (sorted != row) std::copy_n(sorted, job.wanted, row);
    }
  };
  if (pieces > job.rows) return sort_range(0, job.rows);
  const int64_t per_task = least_task_items / length + 1;
  parallel_for((job.rows - 1) / per_task + 1, [&](int64_t first, int64_t last) {
    sort_range(first * per_task, std::min(last * per_task, job.rows));
  });
}

}  // namespace

void sort_rows(const SortJob& job) {
  if (job.rows == 0 || job.wanted == 0) return;
  // A radix sort pays for 256 counters with each byte of the key.
  switch (job.item) {
    case SortItem::key32: return sort_each_row<uint32_t>(job, 0, 96);
    case SortItem::key64: return sort_each_row<uint64_t>(job, 0, 384);
    case SortItem::key32_above_position: return sort_each_row<uint64_t>(job, 32, 96);
    case SortItem::key64_then_position: return sort_each_row<WideItem>(job, 0, 64);
  }
}

}  // namespace cotan::detail
