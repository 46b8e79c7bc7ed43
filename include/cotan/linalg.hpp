// Linear algebra.
#pragma once

#include <cotan/reduce.hpp>

namespace cotan::linalg {

struct NormOptions {
  detail::NamedOnly named_only = {};
  Axes axis = none;
  bool keepdims = false;
};

/// The root of the sum of squares: a vector's length, or a matrix's Frobenius norm. At zero, its
/// gradient is zero.
Array norm(Operand x);
Array norm(Operand x, const NormOptions& options);

}  // namespace cotan::linalg
