// Ops that StableHLO lacks, or defines otherwise, in terms of ops that it has.
#pragma once

#include "graph/primitive.hpp"

namespace cotan::detail::hlo {

/// An Expansion for `simplify`. Besides our own primitives, it leaves `hlo_cholesky`,
/// `hlo_solve_triangular`, `hlo_convolution` and `hlo_kernel_gradient`. Each has the operands and
/// params of ours, and means what StableHLO's op does.
Arrays expand_for_stablehlo(const Application& op);

}  // namespace cotan::detail::hlo
