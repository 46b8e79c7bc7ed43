// Running a host function on data that may be on a GPU.
#pragma once

#include "graph/lowering.hpp"

namespace cotan::detail {

/// Gets the memory of each operand and then of each result, on the frame's device. From a GPU it
/// copies the operands to the host, and the results back.
HostFunction on_any_device(HostFunction function, std::span<const Spec> operands,
                           std::span<const Spec> results);

/// The named sizes in these types, each once.
Shape named_sizes_in(std::span<const Spec> operands, std::span<const Spec> results);
/// `specs` with each of the `named` sizes replaced by its value.
std::vector<Spec> with_values(std::vector<Spec> specs, const Shape& named,
                              const loops::Bits* values);

}  // namespace cotan::detail
