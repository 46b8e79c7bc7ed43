#include "memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

namespace stand_in {
namespace {

constexpr std::size_t alignment = 256;  // all that CUDA promises
constexpr std::size_t most_quarantined = 256;

std::size_t page_size() {
  static const auto size = std::size_t(sysconf(_SC_PAGESIZE));
  return size;
}

std::size_t round_up(std::size_t n, std::size_t step) { return (n + step - 1) / step * step; }
void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

// A block ends as near to its second guard page as its alignment allows.
struct Block {
  Address pages;  // those between the guards
  std::size_t span;
  std::size_t bytes;
  int device;
  bool pinned;
  unsigned flags;
  bool is_open = false;
  bool is_filled = false;  // filling waits for the first use, so unused memory costs nothing

  [[nodiscard]] Address start() const { return pages + span - round_up(bytes, alignment); }
  [[nodiscard]] Address end() const { return start() + bytes; }
};

struct Heap {
  std::map<Address, Block> blocks;  // by start
  std::vector<Block*> open;
  std::deque<Block> quarantine;  // freed, but kept unreadable so that stale pointers fault
};

Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

// The address may be one past the end.
Block* block_around(Address address) {
  auto after = heap().blocks.upper_bound(address);
  if (after == heap().blocks.begin()) return nullptr;
  Block& block = (--after)->second;
  return address <= block.end() ? &block : nullptr;
}

bool reaches(const Device& device, const Block& block) {
  if (!block.pinned) return block.device == device.index;
  return (block.flags & host_device_map) != 0 &&
         (block.device == device.index || (block.flags & host_portable) != 0);
}

// The pattern, in step with the addresses from `start` on. It is good for `alignment` bytes.
const unsigned char* garbage_at(Address start) {
  static constexpr auto pattern = [] {
    std::array<unsigned char, alignment + 1> bytes{};
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? 0xfb : 0x7f;
    return bytes;
  }();
  return &pattern[start % 2];
}

bool is_garbage(Address from, Address to) {
  return std::memcmp(pointer_to(from), garbage_at(from), to - from) == 0;
}

void open_block(Block& block) {
  if (block.is_open) return;
  mprotect(pointer_to(block.pages), block.span, PROT_READ | PROT_WRITE);
  if (!block.is_filled) fill_with_garbage(pointer_to(block.pages), block.span);
  block.is_open = block.is_filled = true;
  if (!block.pinned) heap().open.push_back(&block);
}

void* reserve(void* at, std::size_t bytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0);
  return mmap(at, bytes, PROT_NONE, flags, -1, 0);
}

std::uint64_t room(const Device& device) {
  const std::uint64_t unused = machine().memory - device.used;
  return unused - std::min(unused, device.foreign);
}

Address allocate(Device& device, std::size_t bytes, bool pinned, unsigned flags) {
  if (bytes == 0) reject(invalid_value, "the size is 0");
  if (bytes > (pinned ? machine().memory : room(device))) throw Failure{out_of_memory};
  const std::size_t span = round_up(bytes + alignment, page_size());
  void* mapping = reserve(nullptr, span + 2 * page_size());
  if (mapping == MAP_FAILED) throw Failure{out_of_memory};
  Block block{Address(mapping) + page_size(), span, bytes, device.index, pinned, flags};
  if (pinned)
    open_block(block);
  else
    device.used += bytes;
  heap().blocks.emplace(block.start(), block);
  ++machine().counts.allocations;
  return block.start();
}

void discard(Block block) {
  heap().blocks.erase(block.start());
  if (!block.pinned) machine().devices[block.device].used -= block.bytes;
  reserve(pointer_to(block.pages), block.span);
  heap().quarantine.push_back(block);
  if (heap().quarantine.size() <= most_quarantined) return;
  const Block& oldest = heap().quarantine.front();
  munmap(pointer_to(oldest.pages - page_size()), oldest.span + 2 * page_size());
  heap().quarantine.pop_front();
}

// The driver need not wait for queued work here, so this does not.
void free_block(Address address, bool pinned) {
  const Device& device = current_device();
  const Block* block = block_around(address);
  if (block == nullptr || block->start() != address || block->pinned != pinned)
    reject(invalid_value, "%#llx is not the start of a live block of this kind", address);
  if (block->device != device.index && (block->flags & host_portable) == 0)
    reject(invalid_value, "%#llx belongs to another context", address);
  discard(*block);
  ++machine().counts.frees;
}

}  // namespace

void fill_with_garbage(void* start, std::size_t bytes) {
  auto* first = static_cast<unsigned char*>(start);
  std::size_t done = std::min(bytes, alignment);
  std::copy_n(garbage_at(Address(start)), done, first);
  for (; done < bytes; done *= 2) std::memcpy(first + done, first, std::min(done, bytes - done));
}

void require_reachable(const Device& device, Address start, std::uint64_t bytes, const char* what) {
  const Block* block = block_around(start);
  if (block == nullptr)
    reject(invalid_value, "%s, %#llx, is not in live device memory", what, start);
  if (!reaches(device, *block))
    reject(invalid_value, "%s, %#llx, is not mapped in the current context", what, start);
  if (bytes > block->end() - start)
    reject(invalid_value, "%s needs %llu bytes, but only %llu remain in its block", what,
           Address(bytes), block->end() - start);
}

void require_host(const void* pointer, std::size_t bytes) {
  if (pointer == nullptr) reject(invalid_value, "the host pointer is null");
  const Block* block = block_around(Address(pointer));
  if (block == nullptr) return;
  if (!block->pinned) reject(invalid_value, "the host pointer %p is to device memory", pointer);
  if (bytes > block->end() - Address(pointer))
    reject(invalid_value, "%zu bytes at %p overrun their pinned block", bytes, pointer);
}

void* open(const Device& device, Address address) {
  Block* block = block_around(address);
  if (block == nullptr || !reaches(device, *block))
    reject(illegal_address, "%#llx was freed while work on it was queued", address);
  open_block(*block);
  return pointer_to(address);
}

bool open_on_demand(const Device& device, Address address) {
  Block* block = block_around(address);
  if (block == nullptr || block->is_open || !reaches(device, *block)) return false;
  open_block(*block);
  return true;
}

void check_margins(const char* kernel) {
  for (const Block* block : heap().open) {
    const Address before = block->start() - alignment, after = block->pages + block->span;
    if (is_garbage(before, block->start()) && is_garbage(block->end(), after)) continue;
    fill_with_garbage(pointer_to(before), alignment);
    fill_with_garbage(pointer_to(block->end()), after - block->end());
    reject(illegal_address, "%s writes just outside the %zu bytes at %#llx", kernel, block->bytes,
           block->start());
  }
}

void close_memory() {
  for (Block* block : heap().open) {
    mprotect(pointer_to(block->pages), block->span, PROT_NONE);
    block->is_open = false;
  }
  heap().open.clear();
}

void free_all(Device& device) {
  for (auto next = heap().blocks.begin(); next != heap().blocks.end();) {
    const Block& block = (next++)->second;
    if (block.device == device.index) discard(block);
  }
}

Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  return enter(__func__, [&] {
    required(free) = room(current_device());
    required(total) = machine().memory;
  });
}

Result cuMemAlloc_v2(Address* address, std::size_t bytes) {
  return enter(__func__, [&] { required(address) = allocate(current_device(), bytes, false, 0); });
}

Result cuMemFree_v2(Address address) {
  return enter(__func__, [&] { free_block(address, false); });
}

Result cuMemHostAlloc(void** pointer, std::size_t bytes, unsigned flags) {
  return enter(__func__, [&] {
    Device& device = current_device();
    if ((flags & ~(host_portable | host_device_map | host_write_combined)) != 0)
      reject(invalid_value, "unknown flags %#x", flags);
    required(pointer) = pointer_to(allocate(device, bytes, true, flags));
  });
}

Result cuMemHostGetDevicePointer_v2(Address* address, void* pointer, unsigned flags) {
  return enter(__func__, [&] {
    const Device& device = current_device();
    if (flags != 0) reject(invalid_value, "the flags must be 0");
    require_host(pointer, 1);
    require_reachable(device, Address(pointer), 1, "the host pointer");
    required(address) = Address(pointer);
  });
}

Result cuMemFreeHost(void* pointer) {
  return enter(__func__, [&] { free_block(Address(pointer), true); });
}

// A copy with pageable memory may block, but need not, so both directions wait in the queue.
Result cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t bytes, Handle stream) {
  return enter(__func__, [&] {
    Device& device = current_device();
    require_reachable(device, to, bytes, "the destination");
    require_host(from, bytes);
    enqueue(device, stream, [=, &device] { std::memcpy(open(device, to), from, bytes); });
    ++machine().counts.host_to_device;
  });
}

Result cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t bytes, Handle stream) {
  return enter(__func__, [&] {
    Device& device = current_device();
    require_host(to, bytes);
    require_reachable(device, from, bytes, "the source");
    enqueue(device, stream, [=, &device] { std::memcpy(to, open(device, from), bytes); });
    ++machine().counts.device_to_host;
  });
}

Result cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, Handle stream) {
  return enter(__func__, [&] {
    Device& device = current_device();
    require_reachable(device, to, bytes, "the destination");
    require_reachable(device, from, bytes, "the source");
    if (to < from + bytes && from < to + bytes) reject(invalid_value, "the ranges overlap");
    enqueue(device, stream,
            [=, &device] { std::memcpy(open(device, to), open(device, from), bytes); });
    ++machine().counts.device_to_device;
  });
}

Result cuMemsetD8Async(Address to, unsigned char value, std::size_t bytes, Handle stream) {
  return enter(__func__, [&] {
    Device& device = current_device();
    require_reachable(device, to, bytes, "the destination");
    enqueue(device, stream, [=, &device] { std::memset(open(device, to), value, bytes); });
    ++machine().counts.memsets;
  });
}

}  // namespace stand_in
