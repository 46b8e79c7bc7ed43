// Device memory and pinned memory. A block lies between guard pages, and device memory is
// unreadable except while queued work runs on it.
#pragma once

#include "machine.hpp"

namespace stand_in {

/// Fills with a pattern that is a NaN in every floating-point type, and a large integer.
void fill_with_garbage(void* start, std::size_t bytes);

/// Rejects a range that is not inside one live block that the device can reach. `what` names it.
void require_reachable(const Device& device, Address start, std::uint64_t bytes, const char* what);
/// Rejects a range that the host is known not to reach.
void require_host(const void* pointer, std::size_t bytes);

/// For queued work: makes the block around `address` usable, or faults if it has been freed.
void* open(const Device& device, Address address);
/// For a signal handler: opens the block around `address` if it is the device's and is closed.
bool open_on_demand(const Device& device, Address address);
/// Faults if a kernel has written just outside an open block, short of its guard pages.
void check_margins(const char* kernel);
void close_memory();

void free_all(Device& device);

}  // namespace stand_in
