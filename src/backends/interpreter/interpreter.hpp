// Runs Loops as lowering wrote them: scalar, in order, with libm. It needs no compile, so it
// serves small eager work, and it is the reference that machine code is tested against.
#pragma once

#include "loops/call_frame.hpp"

#include <memory>

namespace cotan::detail {

/// `program` is planned but not scheduled, and outlives the result.
std::unique_ptr<loops::Runnable> make_interpreter(const loops::Program& program);

}  // namespace cotan::detail
