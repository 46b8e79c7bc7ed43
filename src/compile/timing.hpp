// A profile by kernel, for `COTAN_DUMP=times`.
#pragma once

#include "loops/loops.hpp"

namespace cotan::detail {

/// Reads the clock around each launch, and prints the times at exit. They are right only if one
/// thread at a time runs the program.
void time_launches(loops::Program& program);

}  // namespace cotan::detail
