#include "core/gpu.hpp"

#include "core/buffer.hpp"
#include "core/counters.hpp"
#include "core/error.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace cotan::detail {
namespace {

constexpr std::size_t smallest_block = 512, widest_step = 32 << 20;

constinit std::atomic<Gpu*> newest = nullptr;

double gibibytes(std::size_t bytes) { return static_cast<double>(bytes) / 0x1p30; }

}  // namespace

Gpu::Gpu(std::unique_ptr<Driver> driver) : driver_(std::move(driver)), older_(newest) {
  while (!newest.compare_exchange_weak(older_, this)) {
  }
  any_is_known = true;
}

Gpu* Gpu::find(DeviceKind kind, int index) {
  Gpu* gpu = newest;
  while (gpu != nullptr && (gpu->traits().kind != kind || gpu->traits().index != index))
    gpu = gpu->older_;
  return gpu;
}

// Eight classes to each power of two, so a block wastes at most an eighth.
std::size_t Gpu::size_class(std::size_t bytes) {
  const std::size_t step = std::clamp(std::bit_floor(bytes) / 8, smallest_block, widest_step);
  return std::max<std::size_t>(1, bytes / step + (bytes % step != 0 ? 1 : 0)) * step;
}

void* Gpu::take(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto found = cache_.find(bytes); found != cache_.end() && !found->second.empty()) {
    void* block = found->second.back();
    found->second.pop_back();
    return block;
  }
  if (void* block = take_from_driver(bytes)) return block;
  free_cache();
  if (void* block = take_from_driver(bytes)) return block;
  fail(
      "out of memory on {}: a block of {} bytes ({:.1f} GiB) does not fit. This process holds "
      "{:.1f} "
      "GiB of the device's {:.1f} GiB",
      cotan::to_string(DeviceAccess::device(this)), bytes, gibibytes(bytes), gibibytes(held_),
      gibibytes(traits().memory));
}

// Some drivers promise more than they have, and fail only when it is used.
void* Gpu::take_from_driver(std::size_t bytes) {
  void* block = bytes <= traits().memory - held_ ? driver_->allocate(bytes) : nullptr;
  if (block == nullptr) return nullptr;
  held_ += bytes;
  ++counters().driver_allocations;
  return block;
}

void Gpu::free_cache() {
  driver_->synchronize();
  for (auto& [bytes, blocks] : cache_)
    for (; !blocks.empty(); blocks.pop_back()) {
      driver_->free(blocks.back());
      held_ -= bytes;
    }
  cache_.clear();
}

// A driver takes memory of its own to load a module or to start its library.
void Gpu::retrying(FunctionRef<void()> action) {
  try {
    return action();
  } catch (const Error&) {
    const std::lock_guard lock(mutex_);
    if (cache_.empty()) throw;
    free_cache();
  }
  action();
}

void Gpu::give(void* block, std::size_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  cache_[bytes].push_back(block);
}

MemoryUse Gpu::memory_use() {
  const std::lock_guard lock(mutex_);
  std::size_t cached = 0;
  for (const auto& [bytes, blocks] : cache_) cached += bytes * blocks.size();
  return {held_ - cached, cached, traits().memory};
}

void Gpu::release_cache() {
  const std::lock_guard lock(mutex_);
  free_cache();
}

GpuStatus Gpu::take_status() {
  if (const std::lock_guard lock(mutex_); !statuses_.empty()) {
    GpuStatus status = std::move(statuses_.back());
    statuses_.pop_back();
    return status;
  }
  GpuStatus status{.report = driver_->make_mailbox()};
  status.flag = take(smallest_block);
  zero(status.flag, sizeof(std::int32_t));
  return status;
}

void Gpu::give_status(GpuStatus status, bool has_failed) {
  if (has_failed) {
    zero(status.flag, sizeof(std::int32_t));
    status.report->clear();
  }
  const std::lock_guard lock(mutex_);
  statuses_.push_back(std::move(status));
}

void Gpu::upload(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  ++counters().transfers;
  driver_->upload(to, from, bytes);
}

void Gpu::download(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  ++counters().transfers;
  driver_->download(to, from, bytes);
}

void Gpu::copy(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0 && to != from) driver_->copy(to, from, bytes);
}

void Gpu::zero(void* to, std::size_t bytes) {
  if (bytes > 0) driver_->zero(to, bytes);
}

void Gpu::multiply(const MatrixProduct& product) {
  ++counters().launches;
  retrying([&] { driver_->multiply(product); });
}

void Gpu::run_routine(const MatrixRoutine& routine) {
  ++counters().launches;
  retrying([&] {
    Buffer workspace;
    driver_->run_routine(routine, [&](std::size_t bytes) -> void* {
      workspace = Buffer(bytes, this);
      return workspace.data();
    });
  });
}

void Gpu::lend(FunctionRef<void()> action) {
  ++counters().waits;
  driver_->lend(action);
}

void Gpu::synchronize() { driver_->synchronize(); }

std::unique_ptr<KernelModule> Gpu::compile(const std::string& source, std::size_t kernels) {
  ++counters().compiles;
  std::unique_ptr<KernelModule> module;
  retrying([&] { module = driver_->compile(source, kernels); });
  return module;
}

void write_bytes(Gpu* gpu, void* to, const void* from_host, std::size_t bytes) {
  gpu != nullptr ? gpu->upload(to, from_host, bytes) : copy_bytes(nullptr, to, from_host, bytes);
}

void read_bytes(Gpu* gpu, void* to_host, const void* from, std::size_t bytes) {
  gpu != nullptr ? gpu->download(to_host, from, bytes) : copy_bytes(nullptr, to_host, from, bytes);
}

void copy_bytes(Gpu* gpu, void* to, const void* from, std::size_t bytes) {
  if (gpu != nullptr)
    gpu->copy(to, from, bytes);
  else if (bytes > 0)
    std::memcpy(to, from, bytes);
}

void zero_bytes(Gpu* gpu, void* to, std::size_t bytes) {
  if (gpu != nullptr)
    gpu->zero(to, bytes);
  else
    std::memset(to, 0, bytes);
}

}  // namespace cotan::detail
