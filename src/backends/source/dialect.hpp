// How CUDA C++, OpenCL C and C spell the few things in which the printed kernels differ.
#pragma once

#include <string_view>

namespace cotan::detail {

/// Each `{}` is filled in.
struct Dialect {
  std::string_view prelude;  // it defines i8 to u64, f32 and f64
  std::string_view kernel;   // what stands before a kernel's name, given its threads
  std::string_view function;
  std::string_view global, shared_pointer, shared_array;  // qualifiers
  std::string_view aligned;                               // to a number of bytes
  std::string_view thread_index, block_index, barrier;
  std::string_view truth = "bool";  // the type of a variable that holds one
  std::string_view f32_suffix;      // of a maths function
  bool has_scale = false;           // as a maths function
  std::string_view f32_of_bits, bits_of_f32, f64_of_bits, bits_of_f64;
  std::string_view compare_exchange_32, compare_exchange_64;
  bool is_cuda;  // it has `erfinv`, shuffles and atomic sums
};

extern const Dialect cuda_dialect, opencl_dialect, c_dialect;

}  // namespace cotan::detail
