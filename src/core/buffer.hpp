// Memory for array data. Large blocks are pooled, because faulting in fresh pages can cost ten
// times the kernel that fills them.
#pragma once

#include <cstddef>
#include <utility>

namespace cotan::detail {

class Gpu;

/// The sole owner of a block that is aligned to a cache line, unless it ends at a guard page.
class Buffer {
 public:
  Buffer() = default;
  /// On a GPU, or else on the host. An Error if the memory cannot be had.
  explicit Buffer(std::size_t bytes, Gpu* gpu = nullptr);
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() {
    if (block_ != nullptr) release();
  }

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  /// Makes room for `bytes` on the host, keeping no contents.
  void reserve(std::size_t bytes);

 private:
  void swap(Buffer& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    std::swap(gpu_, other.gpu_);
  }
  void release() noexcept;

  void* block_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t capacity_ = 0;
  Gpu* gpu_ = nullptr;
};

/// Whether the system would give this process that much more memory now.
bool has_room_for(std::size_t bytes);

}  // namespace cotan::detail
