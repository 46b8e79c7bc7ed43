// What this process may use of the machine, container limits included.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cotan::detail {

/// Bytes of memory and swap.
std::size_t usable_memory();
int usable_cpus();
/// Of one core, and held within the range that products are tuned for.
std::size_t second_level_cache_bytes();

/// The vector instructions that code is generated for. `baseline` is SSE2, or NEON on AArch64.
enum class Isa : std::uint8_t { baseline, avx2, avx512 };

/// The widest that the CPU has.
Isa host_isa();
/// The host's, unless `COTAN_ISA` names a narrower one.
Isa selected_isa();

}  // namespace cotan::detail
