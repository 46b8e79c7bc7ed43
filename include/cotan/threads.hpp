// How many threads compiled code may use. Results never depend on it.
#pragma once

#include <cotan/error.hpp>

namespace cotan {

/// At first `COTAN_THREADS`, or else the CPUs that the process and its container may use.
[[nodiscard]] int num_threads();
/// From 1 to 1,024, for the whole process.
void set_num_threads(int count, Location location = Location::current());

}  // namespace cotan
