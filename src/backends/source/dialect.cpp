#include "backends/source/dialect.hpp"

namespace cotan::detail {

const Dialect cuda_dialect{
    .prelude = R"(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
)",
    .kernel = "extern \"C\" __global__ void __launch_bounds__({})",
    .function = "static __device__ ",
    .global = "",
    .shared_pointer = "",
    .shared_array = "__shared__ ",
    .aligned = "__align__({})",
    .thread_index = "threadIdx.x",
    .block_index = "blockIdx.x",
    .barrier = "__syncthreads()",
    .f32_suffix = "f",
    .f32_of_bits = "__uint_as_float({})",
    .bits_of_f32 = "__float_as_uint({})",
    .f64_of_bits = "__longlong_as_double((i64){})",
    .bits_of_f64 = "(u64)__double_as_longlong({})",
    .compare_exchange_32 = "atomicCAS",
    .compare_exchange_64 = "atomicCAS",
    .is_cuda = true,
};

const Dialect opencl_dialect{
    .prelude = R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
typedef double f64;
)",
    .kernel = "kernel __attribute__((reqd_work_group_size({}, 1, 1))) void",
    .function = "static ",
    .global = "global ",
    .shared_pointer = "local ",
    .shared_array = "local ",
    .aligned = "__attribute__((aligned({})))",
    .thread_index = "get_local_id(0)",
    .block_index = "get_group_id(0)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
    .f32_suffix = "",
    .f32_of_bits = "as_float({})",
    .bits_of_f32 = "as_uint({})",
    .f64_of_bits = "as_double({})",
    .bits_of_f64 = "as_ulong({})",
    .compare_exchange_32 = "atomic_cmpxchg",
    .compare_exchange_64 = "atom_cmpxchg",
    .is_cuda = false,
};

}  // namespace cotan::detail
