// The driver's functions for errors, devices, contexts and streams.
#include "machine.hpp"
#include "memory.hpp"

#include <cstdio>

namespace stand_in {
namespace {

struct ErrorText {
  Result result;
  const char* name;
  const char* text;
};

constexpr ErrorText error_texts[] = {
    {success, "CUDA_SUCCESS", "no error"},
    {invalid_value, "CUDA_ERROR_INVALID_VALUE", "a bad argument"},
    {out_of_memory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {not_initialized, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialised"},
    {no_device, "CUDA_ERROR_NO_DEVICE", "there is no CUDA device"},
    {invalid_device, "CUDA_ERROR_INVALID_DEVICE", "no such device"},
    {invalid_image, "CUDA_ERROR_INVALID_IMAGE", "a bad module image"},
    {invalid_context, "CUDA_ERROR_INVALID_CONTEXT", "a bad context"},
    {no_binary_for_gpu, "CUDA_ERROR_NO_BINARY_FOR_GPU", "the module is for another architecture"},
    {unsupported_ptx_version, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is too new"},
    {invalid_handle, "CUDA_ERROR_INVALID_HANDLE", "a bad handle"},
    {not_found, "CUDA_ERROR_NOT_FOUND", "no such name"},
    {illegal_address, "CUDA_ERROR_ILLEGAL_ADDRESS", "an access to an illegal address"},
    {misaligned_address, "CUDA_ERROR_MISALIGNED_ADDRESS", "a misaligned access"},
    {launch_failed, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
};

Result describe(int error, const char** result, const char* ErrorText::* field) {
  *result = nullptr;
  for (const ErrorText& entry : error_texts)
    if (entry.result == error) *result = entry.*field;
  return *result != nullptr ? success : invalid_value;
}

int attribute_of(const Device& device, int attribute) {
  switch (attribute) {
    case 1:  // threads in a block, and along its x and y
    case 2:
    case 3: return 1024;
    case 4: return 64;          // along its z
    case 5: return 0x7fffffff;  // blocks along the grid's x
    case 6:                     // along its y and z
    case 7: return 65535;
    case 8: return 48 << 10;                                // shared memory in a block
    case 10: return 32;                                     // threads in a warp
    case 16: return device.architecture == 90 ? 132 : 108;  // multiprocessors
    case 19: return 1;                                      // it can map host memory
    case 39: return 2048;                                   // threads on a multiprocessor
    case 41: return 1;                                      // unified addressing
    case 75: return device.architecture / 10;
    case 76: return device.architecture % 10;
    default: reject(invalid_value, "the stand-in does not know attribute %d", attribute);
  }
}

void end_synchronization(const Device& device) {
  ++machine().counts.synchronizations;
  if (device.fault != success) throw Failure{device.fault};
}

}  // namespace

Result cuInit(unsigned flags) {
  return enter(__func__, [&] {
    if (flags != 0) reject(invalid_value, "the flags must be 0");
    if (machine().devices.empty()) throw Failure{no_device};
    machine().initialized = true;
  });
}

Result cuDriverGetVersion(int* version) {
  return enter(__func__, [&] { required(version) = machine().driver_version; });
}

Result cuGetErrorName(int error, const char** name) {
  return describe(error, name, &ErrorText::name);
}

Result cuGetErrorString(int error, const char** text) {
  return describe(error, text, &ErrorText::text);
}

Result cuDeviceGetCount(int* count) {
  return enter(__func__, [&] {
    require_initialized();
    required(count) = int(machine().devices.size());
  });
}

Result cuDeviceGet(int* device, int ordinal) {
  return enter(__func__, [&] { required(device) = device_at(ordinal).index; });
}

Result cuDeviceGetName(char* name, int length, int device) {
  return enter(__func__, [&] {
    const int architecture = device_at(device).architecture;
    if (length <= 0) reject(invalid_value, "the length is %d", length);
    std::snprintf(&required(name), length, "Stand-in sm_%d", architecture);
  });
}

Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  return enter(__func__, [&] { required(value) = attribute_of(device_at(device), attribute); });
}

Result cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return enter(__func__, [&] {
    device_at(device);
    required(bytes) = machine().memory;
  });
}

Result cuDevicePrimaryCtxRetain(Handle* context, int index) {
  return enter(__func__, [&] {
    Device& device = device_at(index);
    Handle& result = required(context);
    if (device.retains++ == 0) {
      device.context = new_handle();
      device.streams[nullptr] = {};
    }
    result = device.context;
  });
}

Result cuDevicePrimaryCtxRelease_v2(int index) {
  return enter(__func__, [&] {
    Device& device = device_at(index);
    if (device.retains == 0) reject(invalid_context, "the context is not retained");
    if (--device.retains > 0) return;
    device.context = nullptr;
    device.fault = success;
    device.streams.clear();
    free_all(device);
  });
}

Result cuCtxPushCurrent_v2(Handle context) {
  return enter(__func__, [&] { context_stack().push_back(device_of(context).context); });
}

Result cuCtxPopCurrent_v2(Handle* context) {
  return enter(__func__, [&] {
    require_initialized();
    if (context_stack().empty()) reject(invalid_context, "this thread has no current context");
    if (context != nullptr) *context = context_stack().back();
    context_stack().pop_back();
  });
}

Result cuCtxGetCurrent(Handle* context) {
  return enter(__func__, [&] {
    require_initialized();
    required(context) = context_stack().empty() ? nullptr : context_stack().back();
  });
}

Result cuCtxSetCurrent(Handle context) {
  return enter(__func__, [&] {
    require_initialized();
    if (context != nullptr) device_of(context);
    if (!context_stack().empty()) context_stack().pop_back();
    if (context != nullptr) context_stack().push_back(context);
  });
}

Result cuCtxSynchronize() {
  return enter(__func__, [&] {
    Device& device = current_device();
    for (const auto& entry : device.streams) finish(device, entry.first);
    end_synchronization(device);
  });
}

Result cuStreamCreate(Handle* stream, unsigned flags) {
  return enter(__func__, [&] {
    Device& device = current_device();
    if (flags > stream_non_blocking) reject(invalid_value, "unknown flags %#x", flags);
    required(stream) = new_handle();
    device.streams[*stream].blocking = flags != stream_non_blocking;
  });
}

Result cuStreamDestroy_v2(Handle stream) {
  return enter(__func__, [&] {
    Device& device = current_device();
    if (stream == nullptr) reject(invalid_handle, "the null stream cannot be destroyed");
    finish(device, stream);
    device.streams.erase(stream);
  });
}

Result cuStreamSynchronize(Handle stream) {
  return enter(__func__, [&] {
    Device& device = current_device();
    finish(device, stream);
    end_synchronization(device);
  });
}

}  // namespace stand_in
