#include "core/buffer.hpp"

#include "core/counters.hpp"
#include "core/debug.hpp"
#include "core/error.hpp"
#include "core/gpu.hpp"
#include "core/machine.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace cotan::detail {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t smallest_pooled = std::size_t{32} << 10;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t most_pooled_blocks = 256;

std::size_t round_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step * step;
}

// Eight classes to each power of two, so a block wastes at most an eighth.
std::size_t size_class(std::size_t bytes) { return round_up(bytes, std::bit_floor(bytes) / 8); }

void* map_pages(std::size_t bytes) {
  const std::size_t slack = bytes >= huge_page ? huge_page : 0;
  void* mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  if (slack == 0) return mapped;

  // Huge pages need an aligned start, so map a little more and trim both ends.
  const auto address = reinterpret_cast<std::size_t>(mapped);
  const std::size_t head = round_up(address, huge_page) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + head;
  if (head > 0) munmap(mapped, head);
  munmap(start + bytes, slack - head);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

// Whole pages of NaN, between two that fault.
struct GuardedPages {
  explicit GuardedPages(std::size_t bytes) : inner(round_up(bytes, page)) {}

  [[nodiscard]] void* map() const {
    void* start = mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return nullptr;
    if (mprotect(end(start) - inner, inner, PROT_READ | PROT_WRITE) != 0)
      return unmap(start), nullptr;
    std::memset(end(start) - inner, 0xff, inner);
    return start;
  }
  void unmap(void* start) const { munmap(start, inner + 2 * page); }
  [[nodiscard]] std::byte* end(void* start) const {
    return static_cast<std::byte*>(start) + page + inner;
  }

  std::size_t page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  std::size_t inner;
};

class BlockPool {
 public:
  BlockPool() {
    free_.reserve(most_pooled_blocks + 1);
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); },
                   [] { get().mutex_.unlock(); });
  }

  static BlockPool& get() {
    static auto* const pool = new BlockPool;  // outlives arrays that are globals
    return *pool;
  }

  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    for (std::size_t i = free_.size(); i-- > 0;)  // the newest is likeliest to be in cache
      if (free_[i].bytes == bytes) return remove(i).start;
    if (void* fresh = map_pages(bytes)) return fresh;
    shrink_to(0);
    return map_pages(bytes);
  }

  void give(void* start, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    free_.push_back({start, bytes});
    held_ += bytes;
    shrink_to(most_held_);
  }

 private:
  struct Block {
    void* start;
    std::size_t bytes;
  };

  Block remove(std::size_t i) {
    const Block block = free_[i];
    free_.erase(free_.begin() + static_cast<std::ptrdiff_t>(i));
    held_ -= block.bytes;
    return block;
  }

  void shrink_to(std::size_t bytes) {
    while (held_ > bytes || free_.size() > most_pooled_blocks) {
      const Block oldest = remove(0);
      munmap(oldest.start, oldest.bytes);
    }
  }

  std::mutex mutex_;
  std::vector<Block> free_;
  std::size_t held_ = 0;
  std::size_t most_held_ = std::min(std::size_t{1} << 30, usable_memory() / 16);
};

}  // namespace

Buffer::Buffer(std::size_t bytes, Gpu* gpu) : capacity_(bytes), gpu_(gpu) {
  ++counters().buffers;
  if (gpu != nullptr) {
    capacity_ = Gpu::size_class(bytes);
    data_ = static_cast<std::byte*>(block_ = gpu->take(capacity_));
    return;
  }
  if (guards_memory()) {
    if (bytes <= usable_memory()) block_ = GuardedPages(bytes).map();
  } else if (bytes < smallest_pooled) {
    block_ = std::malloc(bytes + cache_line);  // several times faster than aligned_alloc
  } else if (bytes <= usable_memory()) {       // the system would promise more, then kill us
    capacity_ = size_class(bytes);
    block_ = BlockPool::get().take(capacity_);
  }
  if (block_ == nullptr)
    fail("out of memory: a size of {} bytes ({:.1f} GiB) does not fit, of {:.1f} GiB in all", bytes,
         static_cast<double>(bytes) / 0x1p30, static_cast<double>(usable_memory()) / 0x1p30);
  const auto address = reinterpret_cast<std::size_t>(block_);
  data_ = guards_memory()
              ? GuardedPages(bytes).end(block_) - bytes
              : static_cast<std::byte*>(block_) + (round_up(address, cache_line) - address);
}

void Buffer::reserve(std::size_t bytes) {
  if (block_ != nullptr &&
      (bytes == capacity_ || (bytes < capacity_ && (gpu_ != nullptr || !guards_memory()))))
    return;
  *this = Buffer();
  *this = Buffer(bytes);
}

void Buffer::release() noexcept {
  if (gpu_ != nullptr)
    gpu_->give(block_, capacity_);
  else if (guards_memory())
    GuardedPages(capacity_).unmap(block_);
  else if (capacity_ < smallest_pooled)
    std::free(block_);
  else
    BlockPool::get().give(block_, capacity_);
}

bool has_room_for(std::size_t bytes) {
  if (bytes == 0) return true;
  if (bytes > usable_memory()) return false;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start != MAP_FAILED && munmap(start, bytes) == 0;
}

}  // namespace cotan::detail
