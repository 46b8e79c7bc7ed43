// Switches for work on the compiler itself, read from the environment.
#pragma once

#include <string_view>

namespace cotan::detail {

bool is_switched_on(const char* name);

/// `COTAN_VERIFY=1` checks each intermediate form after every pass. The tests set it.
inline bool should_verify() {
  static const bool verifies = is_switched_on("COTAN_VERIFY");
  return verifies;
}

/// `COTAN_GUARD=1` does for generated code what a sanitizer cannot: each buffer on the host ends at
/// a page that faults, and starts full of NaN.
inline bool guards_memory() {
  static const bool guards = is_switched_on("COTAN_GUARD");
  return guards;
}

/// `COTAN_DUMP=graph,loops,schedule,llvm,source` prints those stages of each compile to stderr, and
/// `times` each kernel's time at exit.
bool should_dump(std::string_view stage);

}  // namespace cotan::detail
