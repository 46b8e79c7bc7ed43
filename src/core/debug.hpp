// Switches for work on the compiler itself, read from the environment.
#pragma once

#include <string_view>

namespace cotan::detail {

/// `COTAN_VERIFY=1` checks each intermediate form after every pass. The tests set it.
bool should_verify();

/// `COTAN_GUARD=1` does for generated code what a sanitizer cannot: each buffer on the host ends at
/// a page that faults, and starts full of NaN.
bool guards_memory();

/// `COTAN_DUMP=graph,loops,schedule,llvm,source` prints those stages of each compile to stderr, and
/// `times` each kernel's time at exit.
bool should_dump(std::string_view stage);

}  // namespace cotan::detail
