// The C text of each pure scalar op. It computes what `loops/evaluate.hpp` does, with no undefined
// behaviour. Operands are names or bracketed, and a bool in memory is a u8 that holds 0 or 1.
#pragma once

#include "backends/source/dialect.hpp"
#include "loops/evaluate.hpp"

namespace cotan::detail {

std::string_view c_type(DType dtype);
std::string c_constant(const Dialect& dialect, loops::Bits bits, DType dtype);
std::string c_bitcast(const Dialect& dialect, const std::string& x, DType from, DType to);

/// `operand` is the dtype of the first one.
std::string c_expression(const Dialect& dialect, const loops::Instr& instr, DType operand,
                         std::span<const std::string> in);
std::string c_combine(const Dialect& dialect, loops::Reduction reduction, DType dtype,
                      const std::string& a, const std::string& b);

}  // namespace cotan::detail
