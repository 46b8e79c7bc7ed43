// What the library has done on this thread. Tests read these in place of a clock.
#pragma once

#include <cstdint>

namespace cotan::detail {

struct Counters {
  std::int64_t buffers = 0;   // blocks of array memory taken, from the pool or from the system
  std::int64_t compiles = 0;  // programs turned into machine code
  std::int64_t kernels = 0;   // fused loop nests launched; scalar work is not one
};

Counters& counters();

}  // namespace cotan::detail
