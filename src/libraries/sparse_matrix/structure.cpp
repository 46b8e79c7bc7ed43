#include "libraries/sparse_matrix/structure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace cotan::detail {
namespace {

// A bijection in which each bit of the input affects every bit of the output.
std::uint64_t scrambled(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

MatrixStructure::Digest digest_of(const SparsityPattern& pattern) {
  std::uint64_t first = 1, second = 2;
  const auto absorb = [&](std::int64_t row, std::int64_t column) {
    first = scrambled(first ^ static_cast<std::uint64_t>(row << 32 | column)) + second;
    second = scrambled(second + first);
  };
  absorb(pattern.rows, pattern.columns);
  for (std::size_t k = 0; k < pattern.row_indices.size(); ++k)
    absorb(pattern.row_indices[k], pattern.column_indices[k]);
  return {first, second};
}

void require_triplets(const Positions& rows, const Positions& columns, const Shape& shape) {
  const auto is_size = [](Dim size) {
    return size.is_constant() && size >= 0 && size <= INT32_MAX;
  };
  if (shape.size() != 2 || !std::ranges::all_of(shape, is_size))
    throw Error(
        fmt::format("a sparse matrix needs a shape of two numbers from 0 to 2^31 - 1, not {}",
                    to_string(shape)));
  if (rows.size() != columns.size() || rows.size() > INT32_MAX)
    throw Error(
        fmt::format("a sparse matrix needs as many row indices as column indices, and under 2^31, "
                    "not {} and {}",
                    rows.size(), columns.size()));
  const std::int64_t height = shape[0], width = shape[1];
  for (std::size_t k = 0; k < rows.size(); ++k)
    if (rows[k] < 0 || rows[k] >= height || columns[k] < 0 || columns[k] >= width)
      throw Error(fmt::format(
          "triplet {} is at row {} and column {}, which is outside a sparse matrix of shape {}", k,
          rows[k], columns[k], to_string(shape)));
}

Array as_array(const Positions& positions) {
  return array(std::vector<std::int32_t>(positions.begin(), positions.end()));
}

}  // namespace

Placement MatrixStructure::place(const Positions& rows, const Positions& columns,
                                 const Shape& shape) {
  require_triplets(rows, columns, shape);
  // Triplets go into a bucket for each row, which is then short to sort.
  Positions ends(shape[0].value() + 1);
  for (const std::int64_t row : rows) ++ends[row + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::int32_t> order(rows.size()), entries(rows.size());
  for (std::size_t k = 0; k < rows.size(); ++k)
    order[ends[rows[k]]++] = static_cast<std::int32_t>(k);

  SparsityPattern pattern{shape[0], shape[1]};
  for (std::int64_t row = 0, begin = 0; row < pattern.rows; begin = ends[row++]) {
    const std::span bucket(order.begin() + begin, order.begin() + ends[row]);
    std::ranges::sort(bucket, {}, [&](std::int32_t k) { return columns[k]; });
    for (const std::int32_t k : bucket) {
      if (k == bucket.front() || columns[k] != pattern.column_indices.back()) {
        pattern.row_indices.push_back(row);
        pattern.column_indices.push_back(columns[k]);
      }
      entries[k] = static_cast<std::int32_t>(pattern.size() - 1);
    }
    pattern.row_starts.push_back(pattern.size());
  }
  return {std::make_shared<const MatrixStructure>(std::move(pattern)), std::move(entries)};
}

MatrixStructure::MatrixStructure(SparsityPattern sorted)
    : pattern(std::move(sorted)), digest(digest_of(pattern)) {}

const MatrixStructure::Indices& MatrixStructure::indices() const {
  const std::scoped_lock lock(mutex_);
  Indices& here = indices_[default_device()];
  if (!here.rows.has_value())
    here = {as_array(pattern.row_indices), as_array(pattern.column_indices)};
  return here;
}

const Placement& MatrixStructure::transposed() const {
  const std::scoped_lock lock(mutex_);
  if (!transposed_.structure)
    transposed_ =
        place(pattern.column_indices, pattern.row_indices, {pattern.columns, pattern.rows});
  return transposed_;
}

}  // namespace cotan::detail
