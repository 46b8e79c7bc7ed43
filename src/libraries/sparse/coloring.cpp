#include "libraries/sparse/coloring.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace cotan::detail {
namespace {

// In colours, roughly: the cost of a pass in the second mode, whatever it carries.
constexpr std::int64_t second_pass_cost = 2;

std::span<const std::int64_t> row_of(const SparsityPattern& pattern, std::int64_t row) {
  const std::int64_t start = pattern.row_starts[row];
  return std::span(pattern.column_indices).subspan(start, pattern.row_starts[row + 1] - start);
}

// Gives each of these rows the first colour that no other row has in a column that counts. Colours
// are tried 64 at a time, so a dense column costs its length and not the square of that.
template <class Counts>
Coloring color_rows(const SparsityPattern& pattern, std::vector<std::int64_t> rows, Counts counts) {
  Coloring coloring{std::vector<std::int32_t>(pattern.rows, -1)};
  for (std::int32_t first = 0; !rows.empty(); first += 64) {
    std::vector<std::uint64_t> taken(pattern.columns);
    std::vector<std::int64_t> left;
    for (const std::int64_t row : rows) {
      std::uint64_t near = 0;
      bool is_needed = false;
      for (const std::int64_t column : row_of(pattern, row)) {
        near |= taken[column];
        is_needed |= counts(column);
      }
      const int color = std::countr_one(near);
      if (color == 64) left.push_back(row);
      if (color == 64 || !is_needed) continue;
      for (const std::int64_t column : row_of(pattern, row))
        if (counts(column)) taken[column] |= std::uint64_t{1} << color;
      coloring.colors[row] = first + color;
      coloring.count = std::max(coloring.count, first + color + 1);
    }
    rows = std::move(left);
  }
  return coloring;
}

// Colours the same rows again, always taking next the one with the most colours around it (DSATUR).
// On meshes that often reaches the least possible. Nothing unless it needs fewer than `old`.
template <class Counts>
std::optional<Coloring> recolor_rows(const SparsityPattern& pattern,
                                     const SparsityPattern& transpose, const Coloring& old,
                                     Counts counts) {
  Coloring coloring{std::vector<std::int32_t>(pattern.rows, -1)};
  std::vector<std::uint64_t> near(pattern.rows);
  std::vector<std::uint8_t> saturation(pattern.rows);
  std::vector<std::vector<std::int64_t>> waiting(old.count);  // by saturation, present or past
  for (std::int64_t row = pattern.rows; row-- > 0;)
    if (old.colors[row] >= 0) waiting[0].push_back(row);

  for (int most = 0; most >= 0;) {
    if (waiting[most].empty()) {
      --most;
      continue;
    }
    const std::int64_t row = waiting[most].back();
    waiting[most].pop_back();
    if (coloring.colors[row] >= 0) continue;
    const int color = coloring.colors[row] = std::countr_one(near[row]);
    coloring.count = std::max(coloring.count, color + 1);
    if (coloring.count == old.count) return {};

    const std::uint64_t bit = std::uint64_t{1} << color;
    near[row] = ~std::uint64_t{0};
    for (const std::int64_t column : row_of(pattern, row)) {
      if (!counts(column)) continue;
      for (const std::int64_t other : row_of(transpose, column)) {
        if ((near[other] & bit) != 0) continue;
        near[other] |= bit;
        waiting[++saturation[other]].push_back(other);
        most = std::max<int>(most, saturation[other]);
      }
    }
  }
  return coloring;
}

// Forward mode on `pattern`, but for its rows that are longer than `longest`, which go in reverse.
// For the opposite, the pattern is the transpose.
struct Split {
  const SparsityPattern &pattern, &transpose;
  bool is_transposed;
  std::int64_t longest;
  std::int64_t least_cost;

  [[nodiscard]] Compression compress() const {
    const auto is_short = [&](std::int64_t row) {
      return pattern.row_starts[row + 1] - pattern.row_starts[row] <= longest;
    };
    std::vector<std::int64_t> columns(pattern.columns), long_rows;
    std::iota(columns.begin(), columns.end(), 0);
    for (std::int64_t row = 0; row < pattern.rows; ++row)
      if (!is_short(row)) long_rows.push_back(row);
    Compression result{color_rows(transpose, std::move(columns), is_short),
                       color_rows(pattern, std::move(long_rows), [](std::int64_t) { return true; }),
                       !is_transposed};
    if (longest < result.forward.count && result.forward.count <= 64)
      if (auto fewer = recolor_rows(transpose, pattern, result.forward, is_short))
        result.forward = std::move(*fewer);
    if (is_transposed) std::swap(result.forward, result.reverse);
    return result;
  }
};

// A row takes as many colours as it has entries. So long rows are set aside, each time down to
// half the length, which finds a few dense rows and also many that share a few colours.
void add_splits(std::vector<Split>& splits, const SparsityPattern& pattern,
                const SparsityPattern& transpose, bool is_transposed, bool may_mix) {
  std::int64_t longest_of_width[64] = {};
  for (std::int64_t row = 0; row < pattern.rows; ++row) {
    const std::span<const std::int64_t> entries = row_of(pattern, row);
    std::int64_t& longest = longest_of_width[std::bit_width(entries.size())];
    longest = std::max(longest, std::ssize(entries));
  }
  std::vector<std::int64_t> set_aside(pattern.columns);  // entries, in each column
  std::int64_t most_set_aside = 0;
  for (std::size_t width = 64; width-- > 1;) {
    const std::int64_t longest = longest_of_width[width];
    if (longest == 0) continue;
    splits.push_back({pattern, transpose, is_transposed, longest,
                      longest + most_set_aside + (most_set_aside > 0 ? second_pass_cost : 0)});
    if (!may_mix) return;
    for (std::int64_t row = 0; row < pattern.rows; ++row)
      if (const auto entries = row_of(pattern, row); std::bit_width(entries.size()) == width)
        for (const std::int64_t column : entries)
          most_set_aside = std::max(most_set_aside, ++set_aside[column]);
  }
}

std::int64_t cost_of(const Compression& compression) {
  const bool mixes = compression.forward.count > 0 && compression.reverse.count > 0;
  return compression.count() + (mixes ? second_pass_cost : 0);
}

}  // namespace

SparsityPattern transposed(const SparsityPattern& pattern) {
  SparsityPattern result{pattern.columns, pattern.rows, std::vector<std::int64_t>(pattern.size()),
                         std::vector<std::int64_t>(pattern.size()),
                         std::vector<std::int64_t>(pattern.columns + 1)};
  for (const std::int64_t column : pattern.column_indices) ++result.row_starts[column];
  std::partial_sum(result.row_starts.begin(), result.row_starts.end(), result.row_starts.begin());
  for (std::int64_t entry = pattern.size(); entry-- > 0;) {
    const std::int64_t column = pattern.column_indices[entry], place = --result.row_starts[column];
    result.row_indices[place] = column;
    result.column_indices[place] = pattern.row_indices[entry];
  }
  return result;
}

Compression compress(const SparsityPattern& pattern, Modes modes) {
  const SparsityPattern transpose = transposed(pattern);
  std::vector<Split> splits;
  if (modes != Modes::reverse) add_splits(splits, pattern, transpose, false, modes == Modes::both);
  if (modes != Modes::forward) add_splits(splits, transpose, pattern, true, modes == Modes::both);

  // The most promising go first, so that a hopeless one, which is slow to colour, is never tried.
  std::vector<const Split*> order;
  for (const Split& split : splits) order.push_back(&split);
  std::ranges::sort(order, {}, [](const Split* at) { return std::pair(at->least_cost, at); });
  std::optional<Compression> best;
  for (const Split* split : order) {
    if (best && split->least_cost >= cost_of(*best)) break;
    Compression compression = split->compress();
    if (!best || cost_of(compression) < cost_of(*best)) best = std::move(compression);
  }
  return std::move(best).value_or(Compression());
}

}  // namespace cotan::detail
