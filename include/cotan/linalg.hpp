// Linear algebra. A matrix is the last two axes of an array, and any others are a batch.
// A numerical failure gives NaN for that matrix alone.
#pragma once

#include <cotan/matrices.hpp>
#include <cotan/products.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/reduce.hpp>

namespace cotan::linalg {

// The array API has these here too.
using cotan::cross, cotan::matmul, cotan::matrix_transpose, cotan::outer, cotan::tensordot,
    cotan::vecdot;

/// A diagonal of each matrix, and its sum. Those in `cotan::` take the first two axes.
inline Array diagonal(Operand a, std::int64_t offset = 0) {
  return cotan::diagonal(std::move(a), {.offset = offset, .axis1 = -2, .axis2 = -1});
}
inline Array trace(Operand a, std::int64_t offset = 0) {
  return cotan::trace(std::move(a), {.offset = offset, .axis1 = -2, .axis2 = -1});
}

// Factorisations.

struct CholeskyOptions {
  detail::NamedOnly named_only = {};
  bool upper = false;  // the factor is the transpose of `l`
};
/// The lower triangular `l` with `l l^T = (a + a^T) / 2`. NaN unless that is positive definite.
Array cholesky(Operand a, const CholeskyOptions& options = {});

struct Lu {
  Array p, l, u;
};
/// `a = p l u`, for a permutation matrix `p` and an `l` with ones on its diagonal.
[[nodiscard]] Lu lu(Operand a);

struct LuFactors {
  Array lu;      // `u`, with `l` below its diagonal
  Array pivots;  // i32: step `i` exchanged row `i` with row `pivots(i)`
};
/// The same factorisation in compact form, for `lu_solve`.
[[nodiscard]] LuFactors lu_factor(Operand a);

enum class QrMode : std::uint8_t { reduced, complete };
struct QrOptions {
  detail::NamedOnly named_only = {};
  QrMode mode = QrMode::reduced;  // a complete `q` is square
};
struct Qr {
  Array q, r;
};
/// `a = q r`, where `q` has orthonormal columns and `r` is upper triangular.
[[nodiscard]] Qr qr(Operand a, const QrOptions& options = {});

struct Eigh {
  Array eigenvalues;   // ascending
  Array eigenvectors;  // as columns
};
/// The eigenvalues and eigenvectors of `(a + a^T) / 2`.
[[nodiscard]] Eigh eigh(Operand a);
/// The eigenvalues alone.
Array eigvalsh(Operand a);

struct SvdOptions {
  detail::NamedOnly named_only = {};
  bool full_matrices = true;  // `u` and `vh` are square
};
struct Svd {
  Array u, s, vh;
};
/// `a = u diag(s) vh`, with the singular values `s` descending.
[[nodiscard]] Svd svd(Operand a, const SvdOptions& options = {});
/// The singular values alone.
Array svdvals(Operand a);

// Systems. `b` is a vector if it has one axis, and otherwise holds matrices. Batches broadcast.

/// The `x` with `a x = b`. NaN if `a` is singular.
Array solve(Operand a, Operand b);

struct SolveTriangularOptions {
  detail::NamedOnly named_only = {};
  bool trans = false;          // solve `a^T x = b`
  bool lower = false;          // which triangle of `a` is read
  bool unit_diagonal = false;  // take the diagonal as ones
};
/// As `solve`, for a triangular `a`.
Array solve_triangular(Operand a, Operand b, const SolveTriangularOptions& options = {});

/// As `solve`, given what `cholesky` made of `a` with the same options.
Array cho_solve(Operand factor, Operand b, const CholeskyOptions& options = {});

struct LuSolveOptions {
  detail::NamedOnly named_only = {};
  bool trans = false;  // solve `a^T x = b`
};
/// As `solve`, given what `lu_factor` made of `a`.
Array lu_solve(const LuFactors& factors, Operand b, const LuSolveOptions& options = {});

/// The inverse. NaN if `a` is singular.
Array inv(Operand a);

struct RankOptions {
  detail::NamedOnly named_only = {};
  // Singular values up to this times the largest count as zero. By default it is the epsilon of f32
  // or f64 times the longer side, and for `pinv` ten times that.
  std::optional<double> rtol = {};
};
struct Lstsq {
  Array solution;
  Array residuals;  // the sum of squares, for each column of `b`
  Array rank;
  Array singular_values;
};
/// The shortest `x` among those that make `|a x - b|` least.
[[nodiscard]] Lstsq lstsq(Operand a, Operand b, const RankOptions& options = {});
/// The Moore-Penrose pseudo-inverse.
Array pinv(Operand a, const RankOptions& options = {});
/// The number of singular values that do not count as zero.
Array matrix_rank(Operand a, const RankOptions& options = {});

// Functions of a square matrix.

/// The determinant. Its gradient is the cofactor matrix, even where `a` is singular.
Array det(Operand a);

struct Slogdet {
  Array sign, logabsdet;
};
/// The determinant as `sign * exp(logabsdet)`, which does not overflow.
[[nodiscard]] Slogdet slogdet(Operand a);

/// `a` times itself `n` times. A negative `n` gives that power of the inverse.
Array matrix_power(Operand a, std::int64_t n);
/// The matrix exponential.
Array expm(Operand a);

// Norms.

/// Which norm: a number, which may be `INFINITY`, or for matrices "fro" or "nuc".
struct NormOrder {
  double number = 0;
  std::string name;

  template <detail::Number T>
  NormOrder(T order) : number(static_cast<double>(order)) {}
  NormOrder(const char* order) : name(order) {}
};

struct NormOptions {
  detail::NamedOnly named_only = {};
  std::optional<NormOrder> ord = {};
  Axes axis = none;
  bool keepdims = false;
};
/// The root of the sum of squares; at zero, its gradient is zero. With an `ord`, it is
/// `vector_norm` over one axis, or `matrix_norm` over two.
Array norm(Operand x);
Array norm(Operand x, const NormOptions& options);

struct VectorNormOptions {
  detail::NamedOnly named_only = {};
  double ord = 2;
  Axes axis = none;
  bool keepdims = false;
};
/// `sum(|x|^ord)^(1 / ord)`, or its limit for an infinite `ord`. An `ord` of 0 counts non-zeros.
Array vector_norm(Operand x, const VectorNormOptions& options = {});

struct MatrixNormOptions {
  detail::NamedOnly named_only = {};
  NormOrder ord = "fro";
  bool keepdims = false;
};
/// An `ord` of 1, 2 or infinity gives the largest column sum, singular value or row sum, and its
/// negative the smallest. "nuc" is the sum of the singular values.
Array matrix_norm(Operand a, const MatrixNormOptions& options = {});

}  // namespace cotan::linalg
