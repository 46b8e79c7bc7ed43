// Random programs of nested loops and branches, which can also run as plain C++ loops and ifs.
#pragma once

#include "support/modes.hpp"

namespace cotan::test {

/// Arrays of the types that every such program takes and gives. Each `phase` gives other values.
Arrays control_state(double phase);

enum class ControlStyle { recorded, plain };

/// Runs program number `seed`. Trip counts, indices and branches depend on `count`, an integer
/// scalar that is not negative.
Arrays run_control_program(std::uint64_t seed, ControlStyle style, const Arrays& state,
                           const Array& count);

}  // namespace cotan::test
