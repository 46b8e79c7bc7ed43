// Running a host function on data that may be on a GPU.
#pragma once

#include "graph/lowering.hpp"

namespace cotan::detail {

/// Gets the memory of each operand and then of each result, on the frame's device. From a GPU it
/// copies the operands to the host, and the results back.
HostFunction on_any_device(HostFunction function, std::span<const Spec> operands,
                           std::span<const Spec> results);

}  // namespace cotan::detail
