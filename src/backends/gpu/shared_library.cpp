#include "backends/gpu/shared_library.hpp"

#include "core/error.hpp"

#include <dlfcn.h>

namespace cotan::detail {

SharedLibrary::SharedLibrary(std::span<const std::string> names) {
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      description_ = name;
      return;
    }
    if (description_.empty()) description_ = dlerror();
  }
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("{} is too old: it lacks {}", description_, name);
  return address;
}

}  // namespace cotan::detail
