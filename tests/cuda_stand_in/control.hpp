// What a test can ask of the stand-in for CUDA. These are exported from its libcuda.so.1.
//
// The stand-in allows what NVIDIA's documentation promises and no more. Each breach, and each fault
// in a kernel, prints one line on stderr and counts as a violation. It reads these variables once:
//
//   COTAN_STAND_IN_DEVICES         how many; 2. Even devices are sm_90 and odd ones sm_80
//   COTAN_STAND_IN_MEMORY          bytes on each device; 1 GiB
//   COTAN_STAND_IN_DRIVER_VERSION  13000
//   COTAN_STAND_IN_SEED            for the order of blocks and threads; 1
#pragma once

#include <cstdint>

namespace stand_in {

/// Calls that have been accepted since the process began, on all devices, and violations.
struct Counts {
  std::int64_t allocations = 0;  // of device memory or pinned memory
  std::int64_t frees = 0;
  std::int64_t host_to_device = 0;
  std::int64_t device_to_host = 0;
  std::int64_t device_to_device = 0;
  std::int64_t memsets = 0;
  std::int64_t launches = 0;
  std::int64_t products = 0;
  std::int64_t factorizations = 0;  // and triangular solves
  std::int64_t synchronizations = 0;
  std::int64_t compiles = 0;
  std::int64_t violations = 0;

  friend Counts operator-(const Counts& a, const Counts& b) {
    return {a.allocations - b.allocations,
            a.frees - b.frees,
            a.host_to_device - b.host_to_device,
            a.device_to_host - b.device_to_host,
            a.device_to_device - b.device_to_device,
            a.memsets - b.memsets,
            a.launches - b.launches,
            a.products - b.products,
            a.factorizations - b.factorizations,
            a.synchronizations - b.synchronizations,
            a.compiles - b.compiles,
            a.violations - b.violations};
  }
};

}  // namespace stand_in

extern "C" {

void cotan_stand_in_counts(stand_in::Counts* counts);
/// Bytes that this process holds on a device.
std::uint64_t cotan_stand_in_memory_in_use(int device);
/// Sets how much of a device's memory other processes hold. It may exceed what there is.
void cotan_stand_in_set_foreign_memory(int device, std::uint64_t bytes);
/// Makes contexts usable after a fault, which on a GPU takes a new process.
void cotan_stand_in_clear_faults();

}  // extern "C"

namespace stand_in {

inline Counts counts() {
  Counts result;
  cotan_stand_in_counts(&result);
  return result;
}

}  // namespace stand_in
