// Scheduled GPU kernels as CUDA C++ or OpenCL C. None of the user's text goes into it.
#pragma once

#include "backends/source/dialect.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

/// A printed kernel takes its own parameters, and then these, in this order.
struct KernelSignature {
  bool takes_sizes = false;   // an i64 for each of the program's symbols
  bool takes_status = false;  // the flag and the report of a GpuStatus
  bool takes_heap = false;    // memory for its tapes, and how many bytes that has
  /// If they are too many, it takes only the address of a table, with 8 bytes for each.
  bool takes_table = false;
  bool follows_pointers = false;
};

struct PrintedKernels {
  std::string source;  // kernel `i` is named `ki`
  std::vector<KernelSignature> signatures;
  std::vector<const loops::Check*> checks;  // a report numbers them from 1
};

PrintedKernels print_kernels(const loops::Program& program, const Dialect& dialect,
                             std::size_t most_parameters);

}  // namespace cotan::detail
