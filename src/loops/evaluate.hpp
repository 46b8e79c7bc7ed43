// What each pure scalar op computes. The interpreter and constant folding share it.
#pragma once

#include "core/scalar.hpp"
#include "loops/loops.hpp"

namespace cotan::detail::loops {

template <class T>
Bits pack(T value) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof value);  // NOLINT(bugprone-sizeof-expression)
  return bits;
}

template <class T>
T unpack(Bits bits) {
  T value{};
  std::memcpy(&value, &bits, sizeof value);  // NOLINT(bugprone-sizeof-expression)
  return value;
}

Bits to_bits(Scalar value, DType dtype);
Scalar from_bits(Bits bits, DType dtype);

/// Takes the operands in order, and ignores those that the op lacks.
using Evaluator = Bits (*)(Bits, Bits, Bits);

/// Null for an op that is not a function of scalar operands. `operand` is its first one's dtype.
Evaluator evaluator_of(const Instr& instr, DType operand);

/// The op that joins two partial results of a reduction, and the result of an empty one.
Op combining_op(Reduction reduction, DType dtype);
Scalar identity_of(Reduction reduction, DType dtype);

}  // namespace cotan::detail::loops
