// Gives each op of linear algebra a form that can be lowered: straight-line code if it is tiny,
// a library's routine if the device has one that suits, and otherwise generated loops.
#pragma once

#include "compile/gpu/target.hpp"
#include "graph/primitive.hpp"

namespace cotan::detail {

/// The op's results, or none if it is not of linear algebra. `gpu` is null for the CPU. The forms
/// agree up to rounding, in their signs and their NaNs too.
Arrays expand_linear_algebra(const Application& op, const GpuTarget* gpu, bool has_libraries);

}  // namespace cotan::detail
