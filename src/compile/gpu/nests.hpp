// The GPU's say in fusion. A CPU is content with any nest, but a GPU needs thousands of threads.
#pragma once

#include "compile/fuse.hpp"
#include "compile/gpu/target.hpp"

namespace cotan::detail {

/// Cuts up each nest that would leave threads idle. What remains is of two kinds:
///
/// - Every member shares every loop. Those that reduce are then moved innermost.
/// - Rows, on each of which a team of threads makes some passes. A pass reduces to one number or
///   not at all, and a reduction across rows takes in all of them.
std::vector<Nest> fit_to_gpu(std::vector<Nest> nests, std::vector<Statement>& statements,
                             const GpuTarget& target);

}  // namespace cotan::detail
