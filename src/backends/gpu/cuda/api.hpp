// What cotan uses of NVIDIA's driver and libraries, declared here so that a build needs no
// toolkit. tests/cuda_headers holds each row of these lists against NVIDIA's headers.
#pragma once

#include "backends/gpu/shared_library.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

// X(our type, NVIDIA's)
#define COTAN_CUDA_HANDLES(X)    \
  X(ContextHandle, CUcontext)    \
  X(StreamHandle, CUstream)      \
  X(ModuleHandle, CUmodule)      \
  X(KernelHandle, CUfunction)    \
  X(ProgramHandle, nvrtcProgram) \
  X(BlasHandle, cublasHandle_t)  \
  X(SolverHandle, cusolverDnHandle_t)

#define COTAN_CUDA_ENUMS(X)         \
  X(DriverStatus, CUresult)         \
  X(Attribute, CUdevice_attribute)  \
  X(NvrtcStatus, nvrtcResult)       \
  X(BlasStatus, cublasStatus_t)     \
  X(Transpose, cublasOperation_t)   \
  X(MathMode, cublasMath_t)         \
  X(Fill, cublasFillMode_t)         \
  X(FactorSide, cublasSideMode_t)   \
  X(Diagonal, cublasDiagType_t)     \
  X(SolverStatus, cusolverStatus_t) \
  X(EigenJob, cusolverEigMode_t)

// X(type, our name, NVIDIA's, value)
#define COTAN_CUDA_CONSTANTS(X)                                                    \
  X(DriverStatus, driver_success, CUDA_SUCCESS, 0)                                 \
  X(DriverStatus, out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                      \
  X(DriverStatus, not_initialized, CUDA_ERROR_NOT_INITIALIZED, 3)                  \
  X(DriverStatus, stub_library, CUDA_ERROR_STUB_LIBRARY, 34)                       \
  X(DriverStatus, no_device, CUDA_ERROR_NO_DEVICE, 100)                            \
  X(DriverStatus, driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)         \
  X(Attribute, most_block_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)   \
  X(Attribute, most_grid_blocks, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)            \
  X(Attribute, capability_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(Attribute, capability_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(unsigned, non_blocking_stream, CU_STREAM_NON_BLOCKING, 1)                      \
  X(unsigned, mapped_to_device, CU_MEMHOSTALLOC_DEVICEMAP, 2)                      \
  X(NvrtcStatus, nvrtc_success, NVRTC_SUCCESS, 0)                                  \
  X(NvrtcStatus, nvrtc_out_of_memory, NVRTC_ERROR_OUT_OF_MEMORY, 1)                \
  X(NvrtcStatus, builtins_failure, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE, 7)       \
  X(BlasStatus, blas_success, CUBLAS_STATUS_SUCCESS, 0)                            \
  X(Transpose, as_stored, CUBLAS_OP_N, 0)                                          \
  X(Transpose, transposed, CUBLAS_OP_T, 1)                                         \
  X(MathMode, default_math, CUBLAS_DEFAULT_MATH, 0)                                \
  X(MathMode, tf32_math, CUBLAS_TF32_TENSOR_OP_MATH, 3)                            \
  X(Fill, lower_fill, CUBLAS_FILL_MODE_LOWER, 0)                                   \
  X(Fill, upper_fill, CUBLAS_FILL_MODE_UPPER, 1)                                   \
  X(FactorSide, on_the_right, CUBLAS_SIDE_RIGHT, 1)                                \
  X(Diagonal, stored_diagonal, CUBLAS_DIAG_NON_UNIT, 0)                            \
  X(Diagonal, unit_diagonal, CUBLAS_DIAG_UNIT, 1)                                  \
  X(SolverStatus, solver_success, CUSOLVER_STATUS_SUCCESS, 0)                      \
  X(SolverStatus, solver_out_of_memory, CUSOLVER_STATUS_ALLOC_FAILED, 2)           \
  X(EigenJob, values_only, CUSOLVER_EIG_MODE_NOVECTOR, 0)                          \
  X(EigenJob, with_vectors, CUSOLVER_EIG_MODE_VECTOR, 1)

// X(documented name, exported symbol, signature)
#define COTAN_CUDA_DRIVER_FUNCTIONS(X)                                                            \
  X(cuGetErrorName, "cuGetErrorName", DriverStatus(DriverStatus, const char**))                   \
  X(cuGetErrorString, "cuGetErrorString", DriverStatus(DriverStatus, const char**))               \
  X(cuDriverGetVersion, "cuDriverGetVersion", DriverStatus(int*))                                 \
  X(cuInit, "cuInit", DriverStatus(unsigned))                                                     \
  X(cuDeviceGetCount, "cuDeviceGetCount", DriverStatus(int*))                                     \
  X(cuDeviceGet, "cuDeviceGet", DriverStatus(DeviceId*, int))                                     \
  X(cuDeviceGetName, "cuDeviceGetName", DriverStatus(char*, int, DeviceId))                       \
  X(cuDeviceTotalMem, "cuDeviceTotalMem_v2", DriverStatus(std::size_t*, DeviceId))                \
  X(cuDeviceGetAttribute, "cuDeviceGetAttribute", DriverStatus(int*, Attribute, DeviceId))        \
  X(cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain", DriverStatus(ContextHandle*, DeviceId)) \
  X(cuCtxPushCurrent, "cuCtxPushCurrent_v2", DriverStatus(ContextHandle))                         \
  X(cuCtxPopCurrent, "cuCtxPopCurrent_v2", DriverStatus(ContextHandle*))                          \
  X(cuStreamCreate, "cuStreamCreate", DriverStatus(StreamHandle*, unsigned))                      \
  X(cuStreamSynchronize, "cuStreamSynchronize", DriverStatus(StreamHandle))                       \
  X(cuMemAlloc, "cuMemAlloc_v2", DriverStatus(Address*, std::size_t))                             \
  X(cuMemFree, "cuMemFree_v2", DriverStatus(Address))                                             \
  X(cuMemHostAlloc, "cuMemHostAlloc", DriverStatus(void**, std::size_t, unsigned))                \
  X(cuMemHostGetDevicePointer, "cuMemHostGetDevicePointer_v2",                                    \
    DriverStatus(Address*, void*, unsigned))                                                      \
  X(cuMemFreeHost, "cuMemFreeHost", DriverStatus(void*))                                          \
  X(cuMemcpyHtoDAsync, "cuMemcpyHtoDAsync_v2",                                                    \
    DriverStatus(Address, const void*, std::size_t, StreamHandle))                                \
  X(cuMemcpyDtoHAsync, "cuMemcpyDtoHAsync_v2",                                                    \
    DriverStatus(void*, Address, std::size_t, StreamHandle))                                      \
  X(cuMemcpyDtoDAsync, "cuMemcpyDtoDAsync_v2",                                                    \
    DriverStatus(Address, Address, std::size_t, StreamHandle))                                    \
  X(cuMemsetD8Async, "cuMemsetD8Async",                                                           \
    DriverStatus(Address, unsigned char, std::size_t, StreamHandle))                              \
  X(cuModuleLoadData, "cuModuleLoadData", DriverStatus(ModuleHandle*, const void*))               \
  X(cuModuleGetFunction, "cuModuleGetFunction",                                                   \
    DriverStatus(KernelHandle*, ModuleHandle, const char*))                                       \
  X(cuModuleUnload, "cuModuleUnload", DriverStatus(ModuleHandle))                                 \
  X(cuLaunchKernel, "cuLaunchKernel",                                                             \
    DriverStatus(KernelHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
                 unsigned, StreamHandle, void**, void**))

#define COTAN_NVRTC_FUNCTIONS(X)                                                                \
  X(nvrtcGetErrorString, "nvrtcGetErrorString", const char*(NvrtcStatus))                       \
  X(nvrtcVersion, "nvrtcVersion", NvrtcStatus(int*, int*))                                      \
  X(nvrtcGetNumSupportedArchs, "nvrtcGetNumSupportedArchs", NvrtcStatus(int*))                  \
  X(nvrtcGetSupportedArchs, "nvrtcGetSupportedArchs", NvrtcStatus(int*))                        \
  X(nvrtcCreateProgram, "nvrtcCreateProgram",                                                   \
    NvrtcStatus(ProgramHandle*, const char*, const char*, int, const char* const*,              \
                const char* const*))                                                            \
  X(nvrtcDestroyProgram, "nvrtcDestroyProgram", NvrtcStatus(ProgramHandle*))                    \
  X(nvrtcCompileProgram, "nvrtcCompileProgram",                                                 \
    NvrtcStatus(ProgramHandle, int, const char* const*))                                        \
  X(nvrtcGetProgramLogSize, "nvrtcGetProgramLogSize", NvrtcStatus(ProgramHandle, std::size_t*)) \
  X(nvrtcGetProgramLog, "nvrtcGetProgramLog", NvrtcStatus(ProgramHandle, char*))                \
  X(nvrtcGetCUBINSize, "nvrtcGetCUBINSize", NvrtcStatus(ProgramHandle, std::size_t*))           \
  X(nvrtcGetCUBIN, "nvrtcGetCUBIN", NvrtcStatus(ProgramHandle, char*))                          \
  X(nvrtcGetPTXSize, "nvrtcGetPTXSize", NvrtcStatus(ProgramHandle, std::size_t*))               \
  X(nvrtcGetPTX, "nvrtcGetPTX", NvrtcStatus(ProgramHandle, char*))

#define COTAN_CUBLAS_FUNCTIONS(X)                                                            \
  X(cublasGetStatusName, "cublasGetStatusName", const char*(BlasStatus))                     \
  X(cublasGetStatusString, "cublasGetStatusString", const char*(BlasStatus))                 \
  X(cublasCreate, "cublasCreate_v2", BlasStatus(BlasHandle*))                                \
  X(cublasSetStream, "cublasSetStream_v2", BlasStatus(BlasHandle, StreamHandle))             \
  X(cublasSetWorkspace, "cublasSetWorkspace_v2", BlasStatus(BlasHandle, void*, std::size_t)) \
  X(cublasSetMathMode, "cublasSetMathMode", BlasStatus(BlasHandle, MathMode))                \
  X(cublasSgemm_64, "cublasSgemm_v2_64", Gemm<float>)                                        \
  X(cublasDgemm_64, "cublasDgemm_v2_64", Gemm<double>)                                       \
  X(cublasSgemmStridedBatched_64, "cublasSgemmStridedBatched_64", BatchedGemm<float>)        \
  X(cublasDgemmStridedBatched_64, "cublasDgemmStridedBatched_64", BatchedGemm<double>)       \
  X(cublasStrsm_64, "cublasStrsm_v2_64", Trsm<float>)                                        \
  X(cublasDtrsm_64, "cublasDtrsm_v2_64", Trsm<double>)

#define COTAN_CUSOLVER_FUNCTION(X, name, ...) \
  X(name, #name, SolverStatus(SolverHandle, __VA_ARGS__))
#define COTAN_CUSOLVER_ROUTINES(X, P, T)                                                         \
  COTAN_CUSOLVER_FUNCTION(X, P##potrf_bufferSize, Fill, int, T*, int, int*)                      \
  COTAN_CUSOLVER_FUNCTION(X, P##potrf, Fill, int, T*, int, T*, int, int*)                        \
  COTAN_CUSOLVER_FUNCTION(X, P##getrf_bufferSize, int, int, T*, int, int*)                       \
  COTAN_CUSOLVER_FUNCTION(X, P##getrf, int, int, T*, int, T*, int*, int*)                        \
  COTAN_CUSOLVER_FUNCTION(X, P##geqrf_bufferSize, int, int, T*, int, int*)                       \
  COTAN_CUSOLVER_FUNCTION(X, P##geqrf, int, int, T*, int, T*, T*, int, int*)                     \
  COTAN_CUSOLVER_FUNCTION(X, P##orgqr_bufferSize, int, int, int, const T*, int, const T*, int*)  \
  COTAN_CUSOLVER_FUNCTION(X, P##orgqr, int, int, int, T*, int, const T*, T*, int, int*)          \
  COTAN_CUSOLVER_FUNCTION(X, P##syevd_bufferSize, EigenJob, Fill, int, const T*, int, const T*,  \
                          int*)                                                                  \
  COTAN_CUSOLVER_FUNCTION(X, P##syevd, EigenJob, Fill, int, T*, int, T*, T*, int, int*)          \
  COTAN_CUSOLVER_FUNCTION(X, P##gesvd_bufferSize, int, int, int*)                                \
  COTAN_CUSOLVER_FUNCTION(X, P##gesvd, signed char, signed char, int, int, T*, int, T*, T*, int, \
                          T*, int, T*, int, T*, int*)
#define COTAN_CUSOLVER_FUNCTIONS(X)                                    \
  X(cusolverDnCreate, "cusolverDnCreate", SolverStatus(SolverHandle*)) \
  COTAN_CUSOLVER_FUNCTION(X, cusolverDnSetStream, StreamHandle)        \
  COTAN_CUSOLVER_ROUTINES(X, cusolverDnS, float)                       \
  COTAN_CUSOLVER_ROUTINES(X, cusolverDnD, double)

namespace cotan::detail::nvidia {

#define COTAN_DECLARE_HANDLE(ours, theirs) using ours = struct ours##Target*;
#define COTAN_DECLARE_ENUM(ours, theirs) enum class ours : int {};
#define COTAN_DECLARE_CONSTANT(Type, ours, theirs, value) inline constexpr Type ours{value};
COTAN_CUDA_HANDLES(COTAN_DECLARE_HANDLE)
COTAN_CUDA_ENUMS(COTAN_DECLARE_ENUM)
COTAN_CUDA_CONSTANTS(COTAN_DECLARE_CONSTANT)
#undef COTAN_DECLARE_HANDLE
#undef COTAN_DECLARE_ENUM
#undef COTAN_DECLARE_CONSTANT

using DeviceId = int;
using Address = unsigned long long;

template <class T>
using Gemm = BlasStatus(BlasHandle, Transpose, Transpose, std::int64_t m, std::int64_t n,
                        std::int64_t k, const T* alpha, const T* a, std::int64_t a_leading,
                        const T* b, std::int64_t b_leading, const T* beta, T* c,
                        std::int64_t c_leading);
template <class T>
using BatchedGemm = BlasStatus(BlasHandle, Transpose, Transpose, std::int64_t m, std::int64_t n,
                               std::int64_t k, const T* alpha, const T* a, std::int64_t a_leading,
                               long long a_batch, const T* b, std::int64_t b_leading,
                               long long b_batch, const T* beta, T* c, std::int64_t c_leading,
                               long long c_batch, std::int64_t batch);
template <class T>
using Trsm = BlasStatus(BlasHandle, FactorSide, Fill, Transpose, Diagonal, std::int64_t m,
                        std::int64_t n, const T* alpha, const T* a, std::int64_t a_leading, T* b,
                        std::int64_t b_leading);

inline Address to_address(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline void* to_pointer(Address address) { return reinterpret_cast<void*>(address); }

/// One function of a loaded library. A call that fails is an Error, unless made through
/// `unchecked`.
template <class Api, class Signature>
class Entry;

template <class Api, class Result, class... Parameters>
class Entry<Api, Result(Parameters...)> {
 public:
  Entry(const Api& api, const char* name, const char* symbol) : api_(api), name_(name) {
    api.library.find(symbol, unchecked);
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }
  void check(Result status) const {
    if (status != Api::success) api_.raise(name_, status);
  }

  Result (*unchecked)(Parameters...) = nullptr;

 private:
  const Api& api_;
  const char* name_;
};

#define COTAN_DECLARE_ENTRY(name, symbol, ...) Entry<Api, __VA_ARGS__> name{*this, #name, symbol};

struct DriverApi {
  using Api = DriverApi;
  static constexpr DriverStatus success = driver_success;

  explicit DriverApi(SharedLibrary loaded) : library(std::move(loaded)) {}
  /// "CUDA_ERROR_NO_DEVICE (...)".
  [[nodiscard]] std::string describe(DriverStatus status) const;
  [[noreturn]] void raise(const char* call, DriverStatus status) const;

  SharedLibrary library;
  COTAN_CUDA_DRIVER_FUNCTIONS(COTAN_DECLARE_ENTRY)
};

struct NvrtcApi {
  using Api = NvrtcApi;
  static constexpr NvrtcStatus success = nvrtc_success;

  explicit NvrtcApi(SharedLibrary loaded) : library(std::move(loaded)) {}
  [[noreturn]] void raise(const char* call, NvrtcStatus status) const;

  SharedLibrary library;
  COTAN_NVRTC_FUNCTIONS(COTAN_DECLARE_ENTRY)
};

struct BlasApi {
  using Api = BlasApi;
  static constexpr BlasStatus success = blas_success;

  explicit BlasApi(SharedLibrary loaded) : library(std::move(loaded)) {}
  [[noreturn]] void raise(const char* call, BlasStatus status) const;

  SharedLibrary library;
  COTAN_CUBLAS_FUNCTIONS(COTAN_DECLARE_ENTRY)
};

struct SolverApi {
  using Api = SolverApi;
  static constexpr SolverStatus success = solver_success;

  explicit SolverApi(SharedLibrary loaded) : library(std::move(loaded)) {}
  [[noreturn]] static void raise(const char* call, SolverStatus status);

  SharedLibrary library;
  COTAN_CUSOLVER_FUNCTIONS(COTAN_DECLARE_ENTRY)
};

#undef COTAN_DECLARE_ENTRY

}  // namespace cotan::detail::nvidia
