// Sparse matrices in the op table, against the dense matrix of the same triplets.
#include "ops/table.hpp"

#include <cotan/sparse_matrix.hpp>

namespace cotan::test {
namespace {

// They are out of order, some repeat, and the last row is empty.
SparseMatrix matrix_of(const Array& values) {
  const Array k = arange(values.size());
  return SparseMatrix::from_triplets(k * 3 % 5, k * k % 7, values, {6, 7});
}

std::vector<Row> sparse_matrix_rows() {
  return {
      {"sparse_times_dense", OP(matmul(matrix_of(a), b)),
       jax("jnp.zeros((6, 7), a.dtype).at[np.arange(a.size) * 3 % 5, np.arange(a.size) ** 2 % 7]"
           ".add(a) @ b",
           "23 7; 23 7x19; 0 7; 23 2x7x3", "floats")},
      {"dense_times_sparse", OP(matmul(b, matrix_of(a))),
       jax("b @ jnp.zeros((6, 7), a.dtype)"
           ".at[np.arange(a.size) * 3 % 5, np.arange(a.size) ** 2 % 7].add(a)",
           "23 5x6; 23 6", "floats")},
      {"sparse_difference", OP((matrix_of(a) - 2 * matrix_of(b)).T().to_dense()),
       jax("jnp.zeros((7, 6), a.dtype).at[np.r_[:9, :14] ** 2 % 7, np.r_[:9, :14] * 3 % 5]"
           ".add(jnp.concatenate([a, -2 * b]))",
           "9 14", "floats")},
  };
}

const Rows sparse_matrix_added(Made::by_composition, sparse_matrix_rows);

}  // namespace
}  // namespace cotan::test
