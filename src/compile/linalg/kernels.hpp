// Factorisations as generated code, for any size and device. Each takes batches of matrices, and
// gives what it finds packed into one. `k` is the shorter side.
#pragma once

#include "graph/array.hpp"

namespace cotan::detail::dense::kernels {

/// Straight-line code needs small, constant sizes. matrix_writer.hpp describes both.
enum class Form : std::uint8_t { loops, unrolled };

/// As `cholesky_p`.
Array cholesky(const Array& a, Form form);
/// Solves the lower triangle of `a` for `b`.
Array substitute(const Array& a, const Array& b, bool is_unit, Form form);
/// The factors, and then a row that starts with the pivots.
Array lu(const Array& a, Dim k, Form form);
/// Always unrolled. All NaN if a pivot is zero or not finite.
Array solve(const Array& a, const Array& b);
/// A matrix whose upper triangle is R, and beside it Q, with the signs that LAPACK gives.
Array qr(const Array& a, Dim k, Dim q_columns, Form form);

/// Jacobi's method. `state` is `a v`, then `v`, then a row of flags. No element of `a` is above 2.
/// Rotates pairs of columns so as to make `v^T a v` diagonal, or if `a` is not symmetric, `a v`
/// orthogonal. The flags are all zero if the last sweep found nothing left to do.
Array rotate(const Array& state, bool is_symmetric, int sweeps, Form form);

}  // namespace cotan::detail::dense::kernels
