// Finding the CUDA toolkit's libraries, which are installed apart from the driver.
#pragma once

#include "backends/gpu/shared_library.hpp"

#include <string_view>
#include <vector>

namespace cotan::detail::nvidia {

/// What a library must suit.
struct Platform {
  int release;       // the newest major release of CUDA that the driver runs
  int architecture;  // 90 for sm_90
};

inline constexpr int oldest_release = 12;
inline constexpr int newest_release = 13;

/// Where `file` may be: on the loader's own path, then in each place that a toolkit is kept.
std::vector<std::string> places_of(std::string_view file);

/// The best release of a library such as "nvrtc" that loads, if any does.
SharedLibrary find_in_toolkit(std::string_view name, Platform platform);
/// The same, or an Error that says what to install.
SharedLibrary require_from_toolkit(std::string_view name, Platform platform);

}  // namespace cotan::detail::nvidia
