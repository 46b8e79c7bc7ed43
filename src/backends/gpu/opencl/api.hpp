// What cotan uses of OpenCL, declared here so that a build needs no headers. tests/gpu holds each
// row of these lists against Khronos's.
#pragma once

#include "backends/gpu/shared_library.hpp"

#include <cstdint>

// X(our type, Khronos's)
#define COTAN_OPENCL_HANDLES(X) \
  X(PlatformId, cl_platform_id) \
  X(DeviceId, cl_device_id)     \
  X(Context, cl_context)        \
  X(Queue, cl_command_queue)    \
  X(ProgramId, cl_program)      \
  X(KernelId, cl_kernel)        \
  X(Event, cl_event)

// X(our name, Khronos's, value)
#define COTAN_OPENCL_CONSTANTS(X)                                  \
  X(all_devices, CL_DEVICE_TYPE_ALL, 0xFFFFFFFF)                   \
  X(device_most_threads, CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004)    \
  X(device_type, CL_DEVICE_TYPE, 0x1000)                           \
  X(processor_type, CL_DEVICE_TYPE_CPU, 1 << 1)                    \
  X(device_largest_block, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010)    \
  X(device_parameter_bytes, CL_DEVICE_MAX_PARAMETER_SIZE, 0x1017)  \
  X(device_f32_features, CL_DEVICE_SINGLE_FP_CONFIG, 0x101B)       \
  X(device_memory, CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F)              \
  X(device_name, CL_DEVICE_NAME, 0x102B)                           \
  X(device_extensions, CL_DEVICE_EXTENSIONS, 0x1030)               \
  X(device_svm_features, CL_DEVICE_SVM_CAPABILITIES, 0x1053)       \
  X(coarse_grained, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, 1)          \
  X(rounds_correctly, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7) \
  X(read_and_write, CL_MEM_READ_WRITE, 1)                          \
  X(build_log, CL_PROGRAM_BUILD_LOG, 0x1183)                       \
  X(indirect_pointers, CL_KERNEL_EXEC_INFO_SVM_PTRS, 0x11B6)

// X(name, signature)
#define COTAN_OPENCL_FUNCTIONS(X)                                                                 \
  X(clGetPlatformIDs, Status(Count, PlatformId*, Count*))                                         \
  X(clGetDeviceIDs, Status(PlatformId, Mask, Count, DeviceId*, Count*))                           \
  X(clGetDeviceInfo, Status(DeviceId, Count, Size, void*, Size*))                                 \
  X(clCreateContext, Context(const std::intptr_t*, Count, const DeviceId*,                        \
                             void (*)(const char*, const void*, Size, void*), void*, Status*))    \
  X(clCreateCommandQueueWithProperties, Queue(Context, DeviceId, const Mask*, Status*))           \
  X(clSVMAlloc, void*(Context, Mask, Size, Count))                                                \
  X(clSVMFree, void(Context, void*))                                                              \
  X(clEnqueueSVMMemcpy,                                                                           \
    Status(Queue, Count, void*, const void*, Size, Count, const Event*, Event*))                  \
  X(clEnqueueSVMMemFill,                                                                          \
    Status(Queue, void*, const void*, Size, Size, Count, const Event*, Event*))                   \
  X(clCreateProgramWithSource, ProgramId(Context, Count, const char**, const Size*, Status*))     \
  X(clBuildProgram,                                                                               \
    Status(ProgramId, Count, const DeviceId*, const char*, void (*)(ProgramId, void*), void*))    \
  X(clGetProgramBuildInfo, Status(ProgramId, DeviceId, Count, Size, void*, Size*))                \
  X(clReleaseProgram, Status(ProgramId))                                                          \
  X(clCreateKernel, KernelId(ProgramId, const char*, Status*))                                    \
  X(clReleaseKernel, Status(KernelId))                                                            \
  X(clSetKernelArg, Status(KernelId, Count, Size, const void*))                                   \
  X(clSetKernelArgSVMPointer, Status(KernelId, Count, const void*))                               \
  X(clSetKernelExecInfo, Status(KernelId, Count, Size, const void*))                              \
  X(clEnqueueNDRangeKernel, Status(Queue, KernelId, Count, const Size*, const Size*, const Size*, \
                                   Count, const Event*, Event*))                                  \
  X(clFlush, Status(Queue))                                                                       \
  X(clFinish, Status(Queue))

namespace cotan::detail::khronos {

using Status = std::int32_t;
using Count = std::uint32_t;
using Mask = std::uint64_t;
using Size = std::size_t;

#define COTAN_DECLARE_HANDLE(ours, theirs) using ours = struct ours##Target*;
#define COTAN_DECLARE_CONSTANT(ours, theirs, value) inline constexpr Count ours = value;
COTAN_OPENCL_HANDLES(COTAN_DECLARE_HANDLE)
COTAN_OPENCL_CONSTANTS(COTAN_DECLARE_CONSTANT)
#undef COTAN_DECLARE_HANDLE
#undef COTAN_DECLARE_CONSTANT

struct Api {
  explicit Api(const SharedLibrary& library){
#define COTAN_FIND(name, ...) library.find(#name, name);
      COTAN_OPENCL_FUNCTIONS(COTAN_FIND)
#undef COTAN_FIND
  }

#define COTAN_DECLARE_FUNCTION(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  COTAN_OPENCL_FUNCTIONS(COTAN_DECLARE_FUNCTION)
#undef COTAN_DECLARE_FUNCTION
};

}  // namespace cotan::detail::khronos
