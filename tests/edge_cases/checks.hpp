// What the edge cases share. Floats are f64 unless a case says otherwise.
#pragma once

#include "support/modes.hpp"

namespace cotan::test {

/// Long enough for vector code, and just off a multiple of every vector's length.
inline constexpr int long_size = 131;

/// The gradient of the sum of `op`, in one of its operands.
Op slope(Op op, std::size_t operand = 0);

/// Expects this result in every mode.
void check(const Op& op, const std::vector<Host>& operands, const Host& expected,
           const Margin& margin = {}, Location location = Location::current());

/// As `check` for an elementwise op, and again with the operands repeated to `long_size`.
void check_elements(const Op& op, const std::vector<Host>& operands, const Host& expected,
                    Location location = Location::current());

/// `long_size` copies of `rest`, but for `value` at these positions.
Host long_list(Real rest, Real value, std::initializer_list<int> positions, DType dtype = f64);

}  // namespace cotan::test
