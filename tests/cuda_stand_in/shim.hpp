// What CUDA C++ has built in, for the host's compiler. It comes before every kernel's source, and
// includes no standard header, to keep each compile short.
#pragma once

#include "kernel_abi.hpp"

#define STAND_IN_EXPORT __attribute__((visibility("default")))
#define STAND_IN_UNCHECKED __attribute__((no_sanitize("alignment", "bounds")))

#define __global__ STAND_IN_EXPORT
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define alignas(bytes) __align__(bytes)  // the keyword may not follow `static`

// nvrtc.cpp puts this for `__shared__`. Blocks run one at a time, so they can share a static, and a
// section for each kernel tells the driver where its variables are.
#define STAND_IN_SHARED(kernel) static __attribute__((used, section("stand_in_shared_" #kernel)))

// nvrtc.cpp ends each aligned struct with this. Clang checks a copy only if it is not trivial.
#ifdef __clang__
#define STAND_IN_CHECK_COPIES [[no_unique_address]] stand_in::NotTrivial stand_in_member;
#else
#define STAND_IN_CHECK_COPIES
#endif

#define threadIdx (stand_in_running.thread)
#define blockIdx (stand_in_running.block)
#define blockDim (stand_in_running.block_size)
#define gridDim (stand_in_running.grid_size)

#define __syncthreads() stand_in_running.services->barrier(stand_in::site(__LINE__))
#define __shfl_xor_sync(...) stand_in::shuffle_xor(stand_in::site(__LINE__), __VA_ARGS__)
#define __trap() stand_in_running.services->fault(stand_in::Fault::trap, __LINE__)

// nvrtc.cpp adds this for each kernel.
#define STAND_IN_KERNEL(name, most_threads, shared_begin, shared_end)          \
  STAND_IN_UNCHECKED static void stand_in_run_##name(void* const* arguments) { \
    stand_in_running.first_frame = __builtin_frame_address(0);                 \
    using Signature = stand_in::Signature<decltype(name)>;                     \
    Signature::call(name, arguments, Signature::Indices());                    \
  }                                                                            \
  extern "C" STAND_IN_EXPORT const stand_in::Kernel stand_in_kernel_##name = { \
      stand_in_run_##name,                                                     \
      stand_in::Signature<decltype(name)>::parameters,                         \
      stand_in::Signature<decltype(name)>::count,                              \
      most_threads,                                                            \
      shared_begin,                                                            \
      shared_end};

using size_t = decltype(sizeof 0);
constexpr int warpSize = 32;

extern "C" {
STAND_IN_EXPORT stand_in::Running stand_in_running;

// The sanitizer calls these. What it passes first starts with a file name and a line.
STAND_IN_UNCHECKED void __ubsan_handle_type_mismatch_v1(void* check, void*) {
  stand_in_running.services->fault(stand_in::Fault::misaligned, static_cast<int*>(check)[2]);
}
STAND_IN_UNCHECKED void __ubsan_handle_out_of_bounds(void* check, void*) {
  stand_in_running.services->fault(stand_in::Fault::out_of_bounds, static_cast<int*>(check)[2]);
}
}

namespace stand_in {

struct NotTrivial {
  NotTrivial() = default;
  NotTrivial(const NotTrivial&) {}
  void operator=(const NotTrivial&) {}
};

template <class T>
constexpr bool is_pointer = false;
template <class T>
constexpr bool is_pointer<T*> = true;

template <class T, T... values>
struct Sequence {};

template <class Function>
struct Signature;

template <class... P>
struct Signature<void(P...)> {
  static constexpr unsigned count = sizeof...(P);
  static constexpr Parameter parameters[] = {{sizeof(P), alignof(P), is_pointer<P>}..., {}};
#ifdef __clang__
  using Indices = __make_integer_seq<Sequence, unsigned, count>;
#else
  using Indices = Sequence<unsigned, __integer_pack(count)...>;
#endif

  template <unsigned... i>
  STAND_IN_UNCHECKED static void call(void (*kernel)(P...), void* const* arguments,
                                      Sequence<unsigned, i...>) {
    kernel(*static_cast<P*>(arguments[i])...);
  }
};

// Without optimisation no call is inlined or duplicated, so return addresses identify a site.
STAND_IN_UNCHECKED inline Site site(int line) {
  unsigned long long path = 0;
  auto* frame = static_cast<void**>(__builtin_frame_address(0));
  for (; frame != stand_in_running.first_frame; frame = static_cast<void**>(frame[0]))
    path = path * 1000003 + reinterpret_cast<unsigned long long>(frame[1]);
  return {line, path};
}

template <class T>
T shuffle_bits(Site at, unsigned mask, T value, int lanes) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = stand_in_running.services->shuffle_xor(at, mask, bits, lanes);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace stand_in

// These are overloads, as in CUDA, so that a type which it lacks fails here too.
#define STAND_IN_SHUFFLE(T)                                          \
  namespace stand_in {                                               \
  inline T shuffle_xor(Site at, unsigned mask, T value, int lanes) { \
    return shuffle_bits(at, mask, value, lanes);                     \
  }                                                                  \
  }
#define STAND_IN_ATOMIC(name, T, result) \
  inline T name(T* address, T value) {   \
    const T old = *address;              \
    *address = result;                   \
    return old;                          \
  }
#define STAND_IN_ADD(T) STAND_IN_ATOMIC(atomicAdd, T, old + value)
#define STAND_IN_ORDER(T)                                  \
  STAND_IN_ATOMIC(atomicMax, T, old > value ? old : value) \
  STAND_IN_ATOMIC(atomicMin, T, old < value ? old : value) \
  inline T max(T a, T b) { return a > b ? a : b; }         \
  inline T min(T a, T b) { return a < b ? a : b; }
#define STAND_IN_SWAP(T)                                \
  STAND_IN_ATOMIC(atomicExch, T, value)                 \
  inline T atomicCAS(T* address, T expected, T value) { \
    const T old = *address;                             \
    if (old == expected) *address = value;              \
    return old;                                         \
  }
#define STAND_IN_CAST(name, From, To) \
  inline To name(From x) { return __builtin_bit_cast(To, x); }

// The C library's own functions, and an overload for float.
#define STAND_IN_UNARY(name)       \
  extern "C" double name(double);  \
  extern "C" float name##f(float); \
  float name(float) __asm__(#name "f");
#define STAND_IN_BINARY(name)             \
  extern "C" double name(double, double); \
  extern "C" float name##f(float, float); \
  float name(float, float) __asm__(#name "f");
#define STAND_IN_TEST(name)                                 \
  inline bool name(float x) { return __builtin_##name(x); } \
  inline bool name(double x) { return __builtin_##name(x); }

// clang-format off
STAND_IN_SHUFFLE(int) STAND_IN_SHUFFLE(unsigned) STAND_IN_SHUFFLE(long)
STAND_IN_SHUFFLE(unsigned long) STAND_IN_SHUFFLE(long long) STAND_IN_SHUFFLE(unsigned long long)
STAND_IN_SHUFFLE(float) STAND_IN_SHUFFLE(double)

STAND_IN_ADD(int) STAND_IN_ADD(unsigned) STAND_IN_ADD(unsigned long long)
STAND_IN_ADD(float) STAND_IN_ADD(double)
STAND_IN_ORDER(int) STAND_IN_ORDER(unsigned)
STAND_IN_ORDER(long long) STAND_IN_ORDER(unsigned long long)
STAND_IN_SWAP(int) STAND_IN_SWAP(unsigned) STAND_IN_SWAP(unsigned long long)

STAND_IN_CAST(__float_as_uint, float, unsigned) STAND_IN_CAST(__uint_as_float, unsigned, float)
STAND_IN_CAST(__float_as_int, float, int) STAND_IN_CAST(__int_as_float, int, float)
STAND_IN_CAST(__double_as_longlong, double, long long)
STAND_IN_CAST(__longlong_as_double, long long, double)

STAND_IN_UNARY(exp) STAND_IN_UNARY(exp2) STAND_IN_UNARY(expm1) STAND_IN_UNARY(log)
STAND_IN_UNARY(log2) STAND_IN_UNARY(log10) STAND_IN_UNARY(log1p) STAND_IN_UNARY(cbrt)
STAND_IN_UNARY(sin) STAND_IN_UNARY(cos) STAND_IN_UNARY(tan) STAND_IN_UNARY(asin)
STAND_IN_UNARY(acos) STAND_IN_UNARY(atan) STAND_IN_UNARY(sinh) STAND_IN_UNARY(cosh)
STAND_IN_UNARY(tanh) STAND_IN_UNARY(asinh) STAND_IN_UNARY(acosh) STAND_IN_UNARY(atanh)
STAND_IN_UNARY(erf) STAND_IN_UNARY(erfc) STAND_IN_UNARY(fabs) STAND_IN_UNARY(sqrt)
STAND_IN_UNARY(floor) STAND_IN_UNARY(ceil) STAND_IN_UNARY(trunc) STAND_IN_UNARY(rint)
STAND_IN_UNARY(round) STAND_IN_UNARY(lgamma) STAND_IN_UNARY(tgamma)
STAND_IN_BINARY(pow) STAND_IN_BINARY(atan2) STAND_IN_BINARY(hypot) STAND_IN_BINARY(fmod)
STAND_IN_BINARY(copysign) STAND_IN_BINARY(fmin) STAND_IN_BINARY(fmax) STAND_IN_BINARY(nextafter)
STAND_IN_TEST(isnan) STAND_IN_TEST(isinf) STAND_IN_TEST(isfinite) STAND_IN_TEST(signbit)

extern "C" double fma(double, double, double);
// clang-format on
extern "C" float fmaf(float, float, float);
float fma(float, float, float) __asm__("fmaf");

inline double erfinv(double x) { return stand_in_running.services->erfinv(x); }
inline float erfinvf(float x) { return float(erfinv(double(x))); }
inline float erfinv(float x) { return erfinvf(x); }

// Only one thread runs at a time.
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
