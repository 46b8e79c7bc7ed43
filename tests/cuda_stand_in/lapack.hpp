// The arithmetic behind the stand-ins for cuSOLVER and cuBLAS's triangular solve is the host's
// LAPACK, whose routines they mirror.
#pragma once

#include "memory.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <type_traits>

namespace stand_in {

/// Calls `name` in the precision of `T`. As in Fortran, numbers are passed by their addresses, and
/// the length of each letter follows the last argument.
template <class T, class... Arguments>
void call_lapack(const std::string& name, Arguments... arguments) {
  static void* const library = [] {
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    return dlopen("libopenblas.so.0", RTLD_NOW);
  }();
  const std::string symbol = (std::is_same_v<T, float> ? 's' : 'd') + name + '_';
  void* const found = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
  if (found == nullptr) reject(launch_failed, "OpenBLAS's %s did not load", symbol.c_str());
  const auto by_address = [](auto& argument) -> const void* {
    if constexpr (std::is_pointer_v<std::remove_reference_t<decltype(argument)>>)
      return argument;
    else
      return &argument;
  };
  using Length = std::size_t;
  using Routine =
      void(std::conditional_t<true, const void*, Arguments>..., Length, Length, Length, Length);
  reinterpret_cast<Routine*>(found)(by_address(arguments)..., 1, 1, 1, 1);
}

/// For queued work: the memory at a device's address.
template <class T>
T* opened(const Device& device, T* address) {
  return address == nullptr ? nullptr : static_cast<T*>(open(device, Address(address)));
}

}  // namespace stand_in
