#include "backends/gpu/cuda/toolkit.hpp"

#include "core/error.hpp"

#include <cstdlib>

namespace cotan::detail::nvidia {
namespace {

// The best comes first. A driver runs its own release and older ones.
std::vector<int> releases_for(Platform platform) {
  if (platform.release == 12) return {12};
  if (platform.architecture < 75) return {12, 13};  // 13 dropped these devices
  return {13, 12};
}

}  // namespace

std::vector<std::string> places_of(std::string_view file) {
  std::vector<std::string> places{std::string(file)};
  const char* const roots[] = {std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"),
                               "/usr/local/cuda"};
  for (const char* root : roots) {
    if (root == nullptr || *root == '\0') continue;
    for (const char* folder : {"lib64", "lib"})
      places.push_back(fmt::format("{}/{}/{}", root, folder, file));
  }
  return places;
}

SharedLibrary find_in_toolkit(std::string_view name, Platform platform) {
  std::vector<std::string> places;
  const int lag = name == "cusolver" ? 1 : 0;  // CUDA 13 has libcusolver.so.12
  for (const int release : releases_for(platform))
    for (std::string& place : places_of(fmt::format("lib{}.so.{}", name, release - lag)))
      places.push_back(std::move(place));
  return SharedLibrary(places);
}

SharedLibrary require_from_toolkit(std::string_view name, Platform platform) {
  SharedLibrary library = find_in_toolkit(name, platform);
  if (!library.is_loaded())
    fail(
        "this needs lib{} from the CUDA toolkit, which did not load ({}). Install the toolkit of "
        "CUDA {}, and set CUDA_HOME to its folder or add its libraries to LD_LIBRARY_PATH",
        name, library.description(), releases_for(platform).front());
  return library;
}

}  // namespace cotan::detail::nvidia
