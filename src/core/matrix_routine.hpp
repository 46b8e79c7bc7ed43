// What cotan asks of a library of factorisations: LAPACK on the CPU, and cuSOLVER on CUDA.
#pragma once

#include <cotan/dtype.hpp>

namespace cotan::detail {

namespace loops {
struct CallFrame;
}

/// One routine, on each of a batch of dense matrices of f32 or f64. It copies `source` to `matrix`,
/// of `rows` by `columns`, and works there. What it leaves is as LAPACK documents it.
struct MatrixRoutine {
  enum class Kind : std::uint8_t {
    // On matrices that are stored by rows.
    cholesky,          // potrf, in the lower triangle
    solve_triangular,  // trsm: `matrix` is the right-hand side, and then the solution
    // On finite matrices that are stored by columns.
    lu,    // getrf: `values` are the pivots, as i32 from 1
    qr,    // geqrf and orgqr: `values` are tau, and `left` is Q
    eigh,  // syevd: `values` ascend, and `matrix` has the vectors if they are wanted
    svd,   // gesdd, with no more columns than rows: `left` is U, and `right` is V transposed
  };

  Kind kind;
  DType dtype;
  std::int64_t batch, rows, columns;
  std::int64_t left_columns;
  bool wants_vectors;
  bool is_lower, is_transposed, is_unit;  // of `triangle`

  const void* triangle;
  const void* source;
  void* matrix;
  void* values;  // as many for each matrix as its shorter side
  void* left;
  void* right;
  std::int32_t* status;  // 0 if cholesky, eigh or svd succeeded; the others need not set it
};

// backends/cpu defines these two, as backends/gpu defines a Driver.

/// Loads LAPACK when first asked. If it is missing, this warns once and names the package.
bool has_lapack();
void run_on_lapack(const MatrixRoutine& routine, loops::CallFrame& frame);

}  // namespace cotan::detail
