// Where a sparse matrix has its entries. All of this is worked out on the host, while tracing.
#pragma once

#include <cotan/sparse.hpp>

#include <map>
#include <mutex>

namespace cotan::detail {

using Positions = std::vector<std::int64_t>;

class MatrixStructure;

/// A structure, and which of its entries each of some triplets falls on.
struct Placement {
  std::shared_ptr<const MatrixStructure> structure;
  std::vector<std::int32_t> entries;
};

/// Copies of a matrix share one, and any thread may use it.
class MatrixStructure {
 public:
  using Digest = std::pair<std::uint64_t, std::uint64_t>;
  struct Indices {
    Array rows, columns;
  };

  /// Sorts triplets, and merges those at one place. An index out of range is an error.
  static Placement place(const Positions& rows, const Positions& columns, const Shape& shape);

  explicit MatrixStructure(SparsityPattern sorted);

  /// The row and the column of each entry, on the default device.
  [[nodiscard]] const Indices& indices() const;
  /// The structure of the transpose, and where each entry goes in it.
  [[nodiscard]] const Placement& transposed() const;

  const SparsityPattern pattern;
  const Digest digest;

 private:
  mutable std::mutex mutex_;
  mutable std::map<Device, Indices> indices_;
  mutable Placement transposed_;
};

}  // namespace cotan::detail
