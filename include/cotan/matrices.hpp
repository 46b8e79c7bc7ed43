// Triangles, diagonals, and the products other than `matmul`. Diagonal `k` lies `k` places above
// the main one.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

/// Ones on and below diagonal `k`, and zeros elsewhere.
Array tri(Dim rows, Dim columns, std::int64_t k = 0, std::optional<DType> dtype = {},
          Location location = Location::current());
/// Zeros what is above diagonal `k` of the last two axes.
Array tril(Operand x, std::int64_t k = 0);
/// Zeros what is below it.
Array triu(Operand x, std::int64_t k = 0);
/// The rows and the columns that `tril` and `triu` keep of a matrix, by default a square one.
[[nodiscard]] std::pair<Array, Array> tril_indices(Dim rows, std::int64_t k = 0,
                                                   std::optional<Dim> columns = {},
                                                   Location location = Location::current());
[[nodiscard]] std::pair<Array, Array> triu_indices(Dim rows, std::int64_t k = 0,
                                                   std::optional<Dim> columns = {},
                                                   Location location = Location::current());

/// The matrix with a vector on diagonal `k`, or that diagonal of a matrix.
Array diag(Operand x, std::int64_t k = 0);

struct DiagonalOptions {
  detail::NamedOnly named_only = {};
  std::int64_t offset = 0;
  std::int64_t axis1 = 0, axis2 = 1;
};
/// A diagonal of two axes, as a new last axis in their place.
Array diagonal(Operand x, const DiagonalOptions& options = {});
/// The sum of that diagonal.
Array trace(Operand x, const DiagonalOptions& options = {});

/// Sums products over the last `count` axes of `a` and the first of `b`.
Array tensordot(Operand a, Operand b, std::int64_t count = 2);
/// The same over these axes of each, taken in pairs.
Array tensordot(Operand a, Operand b, const Axes& of_a, const Axes& of_b);
/// Sums over the last axis of both, for every combination of their other axes.
Array inner(Operand a, Operand b);
/// The dot product of all their elements.
Array vdot(Operand a, Operand b);
/// Dot products along an axis of each. The other axes broadcast.
Array vecdot(Operand a, Operand b, std::int64_t axis = -1);
/// Matrices times vectors, and vectors times matrices. Leading axes broadcast.
Array matvec(Operand matrices, Operand vectors);
Array vecmat(Operand vectors, Operand matrices);
/// Cross products along an axis of size 3. The other axes broadcast.
Array cross(Operand a, Operand b, std::int64_t axis = -1);
/// The Kronecker product: a copy of `b`, scaled, in place of each element of `a`.
Array kron(Operand a, Operand b);

}  // namespace cotan
