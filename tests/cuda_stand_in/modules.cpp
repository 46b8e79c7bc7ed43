// The driver's functions that load modules and launch their kernels.
#include "grid.hpp"
#include "image.hpp"
#include "memory.hpp"
#include "scratch_file.hpp"

#include <dlfcn.h>

namespace stand_in {
namespace {

constexpr std::size_t most_parameter_bytes = 4096;
constexpr std::size_t most_shared_bytes = 48 << 10;

struct Module {
  Handle context;
  void* library;
  Running* running;
};

struct Function {
  Handle module;
  std::string name;
  const Kernel* kernel;
};

// Never destroyed, since static destructors may still unload modules.
auto& modules = *new std::map<Handle, Module>;
auto& functions = *new std::map<Handle, Function>;

const Module& module_of(const Device& device, Handle module) {
  const auto found = modules.find(module);
  if (found == modules.end() || found->second.context != device.context)
    reject(invalid_handle, "the module is not loaded in the current context");
  return found->second;
}

void require_compatible(const Device& device, const Image& image) {
  const int driver = machine().driver_version;
  // Machine code runs on any driver of its major version, but PTX needs one that is as new.
  if (image.is_ptx ? driver < toolkit_version : driver / 1000 < toolkit_version / 1000)
    reject(image.is_ptx ? unsupported_ptx_version : invalid_image,
           "the image is from CUDA %d, but the driver is %d", toolkit_version, driver);
  if (image.architecture > device.architecture ||
      (!image.is_ptx && image.architecture / 10 != device.architecture / 10))
    reject(no_binary_for_gpu, "the image is for %s_%d, but the device is sm_%d",
           image.is_ptx ? "compute" : "sm", image.architecture, device.architecture);
}

void require_within_limits(const Function& function, Dim3 blocks, Dim3 threads,
                           unsigned dynamic_shared) {
  const char* name = function.name.c_str();
  const Kernel& kernel = *function.kernel;
  const auto fits = [](Dim3 size, Dim3 most) {
    return size.x <= most.x && size.y <= most.y && size.z <= most.z && volume(size) != 0;
  };
  if (!fits(blocks, {0x7fffffff, 65535, 65535}))
    reject(invalid_value, "%s: a grid cannot be %u x %u x %u", name, blocks.x, blocks.y, blocks.z);
  if (!fits(threads, {1024, 1024, 64}) || volume(threads) > 1024)
    reject(invalid_value, "%s: a block cannot be %u x %u x %u", name, threads.x, threads.y,
           threads.z);
  if (volume(threads) > kernel.most_threads)
    reject(invalid_value, "%s: %u threads exceed its launch bound of %u", name,
           unsigned(volume(threads)), kernel.most_threads);
  const std::size_t shared = kernel.shared_end - kernel.shared_begin + dynamic_shared;
  if (shared > most_shared_bytes)
    reject(invalid_value, "%s: %zu bytes of shared memory are too many", name, shared);
}

// A copy of a launch's arguments, laid out as the kernel declares them.
struct Arguments {
  std::vector<char> bytes;
  std::vector<std::size_t> offsets;
  std::vector<Address> pointers;
};

Arguments copy_arguments(const Device& device, const Function& function, void** arguments) {
  const char* name = function.name.c_str();
  Arguments copy;
  for (unsigned i = 0; i < function.kernel->parameter_count; ++i) {
    const auto [size, alignment, is_pointer] = function.kernel->parameters[i];
    const std::size_t offset = (copy.bytes.size() + alignment - 1) / alignment * alignment;
    if (offset + size > most_parameter_bytes)
      reject(invalid_value, "%s: its parameters exceed %zu bytes", name, most_parameter_bytes);
    if (arguments == nullptr || arguments[i] == nullptr)
      reject(invalid_value, "%s: argument %u is missing", name, i);
    copy.bytes.resize(offset + size);
    copy.offsets.push_back(offset);
    std::memcpy(&copy.bytes[offset], arguments[i], size);

    Address pointer = 0;
    if (is_pointer) std::memcpy(&pointer, arguments[i], size);
    if (pointer == 0) continue;
    const std::string what = function.name + ": argument " + std::to_string(i);
    require_reachable(device, pointer, 0, what.c_str());
    copy.pointers.push_back(pointer);
  }
  return copy;
}

void run(const Device& device, Handle handle, Dim3 blocks, Dim3 threads, Arguments& arguments) {
  const auto found = functions.find(handle);
  if (found == functions.end())
    reject(launch_failed, "a module was unloaded while one of its kernels was queued");
  const Function& function = found->second;
  for (const Address pointer : arguments.pointers) open(device, pointer);
  std::vector<void*> values;
  for (const std::size_t offset : arguments.offsets) values.push_back(&arguments.bytes[offset]);
  run_grid(device, {function.name.c_str(), *function.kernel, *modules.at(function.module).running,
                    blocks, threads, values.data()});
  check_margins(function.name.c_str());
}

}  // namespace

Result cuModuleLoadData(Handle* module, const void* data) {
  return enter(__func__, [&] {
    const Device& device = current_device();
    Handle& result = required(module);
    const std::optional<Image> image = decode(&required(static_cast<const char*>(data)));
    if (!image) reject(invalid_image, "the image is not from the stand-in's NVRTC");
    require_compatible(device, *image);
    const ScratchFile file(image->object);
    void* library = dlopen(file.path(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) reject(invalid_image, "%s", dlerror());
    result = new_handle();
    modules[result] = {device.context, library,
                       static_cast<Running*>(dlsym(library, "stand_in_running"))};
  });
}

Result cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return enter(__func__, [&] {
    void* library = module_of(current_device(), module).library;
    const std::string plain = &required(name);
    const void* kernel = dlsym(library, ("stand_in_kernel_" + plain).c_str());
    if (kernel == nullptr || dlsym(library, name) == nullptr)
      reject(not_found, "the module has no extern \"C\" kernel named %s", name);
    required(function) = new_handle();
    functions[*function] = {module, plain, static_cast<const Kernel*>(kernel)};
  });
}

// Nothing says that this waits for the module's queued kernels, so it does not.
Result cuModuleUnload(Handle module) {
  return enter(__func__, [&] {
    dlclose(module_of(current_device(), module).library);
    modules.erase(module);
    std::erase_if(functions, [&](const auto& entry) { return entry.second.module == module; });
  });
}

Result cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Handle stream, void** arguments, void** extra) {
  return enter(__func__, [&] {
    Device& device = current_device();
    const auto found = functions.find(function);
    if (found == functions.end()) reject(invalid_handle, "%p is not a loaded kernel", function);
    module_of(device, found->second.module);
    if (extra != nullptr) reject(invalid_value, "the stand-in does not take `extra`");
    const Dim3 blocks{grid_x, grid_y, grid_z}, threads{block_x, block_y, block_z};
    require_within_limits(found->second, blocks, threads, shared_bytes);
    enqueue(device, stream,
            [=, &device, copy = copy_arguments(device, found->second, arguments)]() mutable {
              run(device, function, blocks, threads, copy);
            });
    ++machine().counts.launches;
  });
}

}  // namespace stand_in
