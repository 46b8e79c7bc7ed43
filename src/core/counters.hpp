// What the library has done on this thread. Tests read these in place of a clock.
#pragma once

#include <cstdint>

namespace cotan::detail {

struct Counters {
  std::int64_t buffers = 0;   // blocks of array memory taken, from the pool or from the system
  std::int64_t compiles = 0;  // programs turned into machine code
  std::int64_t kernels = 0;   // fused loop nests launched; scalar work is not one

  std::int64_t launches = 0;            // kernels and library products queued on a GPU
  std::int64_t transfers = 0;           // copies between the host and a GPU
  std::int64_t waits = 0;               // for a GPU, to learn whether a check has failed
  std::int64_t driver_allocations = 0;  // blocks of a GPU's memory that its cache lacked
};

Counters& counters();

}  // namespace cotan::detail
