// The parts of the driver API, NVRTC and cuBLAS that the stand-in exports. They are declared apart
// from cotan's own declarations, so that a mistake in one does not hide a mistake in the other.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stand_in {

enum Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  no_device = 100,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  no_binary_for_gpu = 209,
  unsupported_ptx_version = 222,
  invalid_handle = 400,
  not_found = 500,
  illegal_address = 700,
  misaligned_address = 716,
  launch_failed = 719,
};

enum NvrtcResult : int {
  nvrtc_success = 0,
  nvrtc_invalid_input = 3,
  nvrtc_invalid_program = 4,
  nvrtc_invalid_option = 5,
  nvrtc_compilation = 6,
  nvrtc_internal_error = 11,
};

enum BlasStatus : int {
  blas_success = 0,
  blas_not_initialized = 1,
  blas_alloc_failed = 3,
  blas_invalid_value = 7,
  blas_execution_failed = 13,
};

inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned host_portable = 1, host_device_map = 2, host_write_combined = 4;
inline constexpr int blas_plain = 0, blas_transposed = 1, blas_conjugated = 2;
inline constexpr int blas_lower = 0, blas_upper = 1;
inline constexpr int blas_default_math = 0, blas_pedantic_math = 2, blas_tf32_math = 3;
inline constexpr int blas_full_precision_reduction = 16;

using Address = unsigned long long;
using Handle = void*;

extern "C" {

Result cuInit(unsigned flags);
Result cuDriverGetVersion(int* version);
Result cuGetErrorName(int error, const char** name);
Result cuGetErrorString(int error, const char** text);

Result cuDeviceGetCount(int* count);
Result cuDeviceGet(int* device, int ordinal);
Result cuDeviceGetName(char* name, int length, int device);
Result cuDeviceGetAttribute(int* value, int attribute, int device);
Result cuDeviceTotalMem_v2(std::size_t* bytes, int device);

Result cuDevicePrimaryCtxRetain(Handle* context, int device);
Result cuDevicePrimaryCtxRelease_v2(int device);
Result cuCtxPushCurrent_v2(Handle context);
Result cuCtxPopCurrent_v2(Handle* context);
Result cuCtxGetCurrent(Handle* context);
Result cuCtxSetCurrent(Handle context);
Result cuCtxSynchronize();

Result cuStreamCreate(Handle* stream, unsigned flags);
Result cuStreamDestroy_v2(Handle stream);
Result cuStreamSynchronize(Handle stream);

Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total);
Result cuMemAlloc_v2(Address* address, std::size_t bytes);
Result cuMemFree_v2(Address address);
Result cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned flags);
Result cuMemHostGetDevicePointer_v2(Address* address, void* pointer, unsigned flags);
Result cuMemFreeHost(void* pointer);
Result cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t bytes, Handle stream);
Result cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t bytes, Handle stream);
Result cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, Handle stream);
Result cuMemsetD8Async(Address to, unsigned char value, std::size_t bytes, Handle stream);

Result cuModuleLoadData(Handle* module, const void* image);
Result cuModuleGetFunction(Handle* function, Handle module, const char* name);
Result cuModuleUnload(Handle module);
Result cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Handle stream, void** arguments, void** extra);

NvrtcResult nvrtcVersion(int* major, int* minor);
const char* nvrtcGetErrorString(int result);
NvrtcResult nvrtcGetNumSupportedArchs(int* count);
NvrtcResult nvrtcGetSupportedArchs(int* architectures);
NvrtcResult nvrtcCreateProgram(Handle* program, const char* source, const char* name, int headers,
                               const char* const* contents, const char* const* names);
NvrtcResult nvrtcDestroyProgram(Handle* program);
NvrtcResult nvrtcCompileProgram(Handle program, int count, const char* const* options);
NvrtcResult nvrtcGetProgramLogSize(Handle program, std::size_t* size);
NvrtcResult nvrtcGetProgramLog(Handle program, char* log);
NvrtcResult nvrtcGetCUBINSize(Handle program, std::size_t* size);
NvrtcResult nvrtcGetCUBIN(Handle program, char* cubin);
NvrtcResult nvrtcGetPTXSize(Handle program, std::size_t* size);
NvrtcResult nvrtcGetPTX(Handle program, char* ptx);

BlasStatus cublasCreate_v2(Handle* handle);
BlasStatus cublasDestroy_v2(Handle handle);
const char* cublasGetStatusName(int status);
const char* cublasGetStatusString(int status);
BlasStatus cublasSetStream_v2(Handle handle, Handle stream);
BlasStatus cublasSetMathMode(Handle handle, int mode);
BlasStatus cublasSetWorkspace_v2(Handle handle, void* workspace, std::size_t bytes);
BlasStatus cublasSgemm_v2_64(Handle handle, int op_a, int op_b, std::int64_t m, std::int64_t n,
                             std::int64_t k, const float* alpha, const float* a, std::int64_t lda,
                             const float* b, std::int64_t ldb, const float* beta, float* c,
                             std::int64_t ldc);
BlasStatus cublasDgemm_v2_64(Handle handle, int op_a, int op_b, std::int64_t m, std::int64_t n,
                             std::int64_t k, const double* alpha, const double* a, std::int64_t lda,
                             const double* b, std::int64_t ldb, const double* beta, double* c,
                             std::int64_t ldc);
BlasStatus cublasSgemmStridedBatched_64(Handle handle, int op_a, int op_b, std::int64_t m,
                                        std::int64_t n, std::int64_t k, const float* alpha,
                                        const float* a, std::int64_t lda, long long stride_a,
                                        const float* b, std::int64_t ldb, long long stride_b,
                                        const float* beta, float* c, std::int64_t ldc,
                                        long long stride_c, std::int64_t batch);
BlasStatus cublasDgemmStridedBatched_64(Handle handle, int op_a, int op_b, std::int64_t m,
                                        std::int64_t n, std::int64_t k, const double* alpha,
                                        const double* a, std::int64_t lda, long long stride_a,
                                        const double* b, std::int64_t ldb, long long stride_b,
                                        const double* beta, double* c, std::int64_t ldc,
                                        long long stride_c, std::int64_t batch);
BlasStatus cublasStrsm_v2_64(Handle handle, int side, int fill, int op, int diagonal,
                             std::int64_t m, std::int64_t n, const float* alpha, const float* a,
                             std::int64_t lda, float* b, std::int64_t ldb);
BlasStatus cublasDtrsm_v2_64(Handle handle, int side, int fill, int op, int diagonal,
                             std::int64_t m, std::int64_t n, const double* alpha, const double* a,
                             std::int64_t lda, double* b, std::int64_t ldb);

}  // extern "C"

}  // namespace stand_in
