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

const Dialect c_dialect{
    .prelude = R"(#include <math.h>
#include <stdbool.h>

#ifdef __GNUC__
/* One piece of the workspace holds arrays of several types in turn. */
#define COTAN_ALIASED __attribute__((may_alias))
#define COTAN_RARELY(condition) __builtin_expect(condition, 0)
/* Each op has one form for every type, so not every part of it matters for each. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wtautological-compare"
#pragma GCC diagnostic ignored "-Wdiv-by-zero"
#else
#define COTAN_ALIASED
#define COTAN_RARELY(condition) (condition)
#endif

/* A value that two loops compute must get the same bits in both. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#pragma GCC diagnostic ignored "-Wbool-compare"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#else
#pragma STDC FP_CONTRACT OFF
#endif
#if !defined(FP_FAST_FMA) && !defined(__FMA__) && !defined(__aarch64__)
#undef fma
#undef fmaf
#define fma(a, b, c) ((a) * (b) + (c))
#define fmaf(a, b, c) ((a) * (b) + (c))
#endif
#define erfinvf(x) erfinv(x)

typedef int8_t COTAN_ALIASED i8;
typedef int16_t COTAN_ALIASED i16;
typedef int32_t COTAN_ALIASED i32;
typedef int64_t COTAN_ALIASED i64;
typedef uint8_t COTAN_ALIASED u8;
typedef uint16_t COTAN_ALIASED u16;
typedef uint32_t COTAN_ALIASED u32;
typedef uint64_t COTAN_ALIASED u64;
typedef float COTAN_ALIASED f32;
typedef double COTAN_ALIASED f64;
typedef union { f32 real; u32 bits; } either32;
typedef union { f64 real; u64 bits; } either64;

/* A product in which a zero wins over an infinity or a NaN. */
static inline double scale(double a, double b) {
  double product = a * b;
  if (COTAN_RARELY(product != product)) {
    if (a == 0 || b == 0) product = 0;
  }
  return product;
}
static inline float scalef(float a, float b) {
  float product = a * b;
  if (COTAN_RARELY(product != product)) {
    if (a == 0 || b == 0) product = 0;
  }
  return product;
}

/* Tapes come from a heap as on a GPU, where these two are atomic. */
static u64 atom_add(u64* at, u64 more) { return (*at += more) - more; }
static u64 atom_cmpxchg(u64* at, u64 old, u64 next) { return *at == old ? (*at = next, old) : *at; }
)",
    .function = "static ",
    .truth = "int",  // gcc vectorises no loop that turns a bool into a float
    .f32_suffix = "f",
    .has_scale = true,
    .f32_of_bits = "(either32){{.bits = {}}}.real",
    .bits_of_f32 = "(either32){{.real = {}}}.bits",
    .f64_of_bits = "(either64){{.bits = {}}}.real",
    .bits_of_f64 = "(either64){{.real = {}}}.bits",
    .compare_exchange_64 = "atom_cmpxchg",
    .is_cuda = false,
};

}  // namespace cotan::detail
