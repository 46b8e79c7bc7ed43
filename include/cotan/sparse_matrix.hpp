// Sparse matrices in CSR form. docs/sparse-matrices.md has their costs and limits.
#pragma once

#include <cotan/products.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/reduce.hpp>
#include <cotan/sparse.hpp>

namespace cotan {
namespace detail {
class MatrixStructure;
struct SparseMatrixAccess;
}  // namespace detail

/// A fixed pattern, and a value for each of its entries. It is a tree in which the values are the
/// only array, so a gradient in a SparseMatrix is one with the same pattern.
class [[nodiscard]] SparseMatrix {
 public:
  /// An empty handle, to be assigned later. Any other use of it is an error.
  SparseMatrix() = default;
  /// `values` are in the order of the pattern's entries, as a SparseDerivative gives them.
  SparseMatrix(const SparsityPattern& pattern, Operand values);

  /// `values(k)` at row `rows(k)` and column `columns(k)`, in any order. Those at one place are
  /// summed. The indices must be known while tracing.
  static SparseMatrix from_triplets(Operand rows, Operand columns, Operand values,
                                    const Shape& shape);
  /// The elements that are not zero. They must be known while tracing.
  static SparseMatrix from_dense(Operand dense);

  [[nodiscard]] Shape shape(Location location = Location::current()) const;
  /// It lives as long as any matrix that shares it.
  [[nodiscard]] const SparsityPattern& pattern(Location location = Location::current()) const;
  /// One for each entry, by row and then by column.
  [[nodiscard]] const Array& values() const { return values_; }
  /// The same pattern with other values, at no cost.
  SparseMatrix with_values(Operand values) const;

  Array to_dense(Location location = Location::current()) const;
  /// The main diagonal, as a dense vector.
  Array diagonal(Location location = Location::current()) const;
  /// The transpose.
  SparseMatrix T(Location location = Location::current()) const;

  auto fields() { return std::tie(values_, pattern_digest_); }
  static constexpr const char* field_names[] = {"values", "pattern"};

 private:
  friend detail::SparseMatrixAccess;

  Array values_;
  std::shared_ptr<const detail::MatrixStructure> structure_;
  std::pair<std::uint64_t, std::uint64_t> pattern_digest_;  // stands for the structure in a tree
};

/// NumPy's `a @ b` with one side sparse. The other is a vector, a matrix or a batch of matrices.
Array matmul(const SparseMatrix& a, Operand b);
Array matmul(Operand a, const SparseMatrix& b);

/// As `x.T()`.
SparseMatrix transpose(const SparseMatrix& x, Location location = Location::current());
/// The dense sums along one axis or both.
Array sum(const SparseMatrix& x, const Axes& axes = none, Location location = Location::current());

/// These have an entry wherever either operand has one.
SparseMatrix operator+(const SparseMatrix& a, const SparseMatrix& b);
SparseMatrix operator-(const SparseMatrix& a, const SparseMatrix& b);
/// These act on the entries, and take a scalar.
SparseMatrix operator-(const SparseMatrix& x);
SparseMatrix operator*(const SparseMatrix& x, Operand factor);
SparseMatrix operator*(Operand factor, const SparseMatrix& x);
SparseMatrix operator/(const SparseMatrix& x, Operand divisor);

}  // namespace cotan
