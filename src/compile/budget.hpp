// How long machine code would take to make.
#pragma once

#include "compile/target.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

/// For a program that is not yet scheduled. It depends on the program alone, so that the same one
/// always gets the same engine.
double expected_compile_seconds(const loops::Program& program, const Target& target);

}  // namespace cotan::detail
