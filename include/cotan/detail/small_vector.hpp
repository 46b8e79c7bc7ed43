// A vector that holds its first N elements inline, so shapes and argument lists do not allocate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace cotan::detail {

template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): must not zero the storage
  SmallVector(std::initializer_list<T> items) { append({items.begin(), items.size()}); }
  explicit SmallVector(std::span<const T> items) { append(items); }
  explicit SmallVector(std::size_t count, const T& item = T()) { resize(count, item); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] T* begin() { return data_; }
  [[nodiscard]] const T* begin() const { return data_; }
  [[nodiscard]] T* end() { return data_ + size_; }
  [[nodiscard]] const T* end() const { return data_ + size_; }
  T& operator[](std::size_t i) { return data_[i]; }
  const T& operator[](std::size_t i) const { return data_[i]; }
  [[nodiscard]] T& back() { return data_[size_ - 1]; }
  [[nodiscard]] const T& back() const { return data_[size_ - 1]; }

  void push_back(T item) {
    if (size_ == capacity_) reserve(2 * std::size_t{capacity_});
    new (data_ + size_) T(std::move(item));
    ++size_;
  }
  void pop_back() { data_[--size_].~T(); }
  void append(std::span<const T> items) {
    reserve(size_ + items.size());
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (!items.empty()) __builtin_memcpy(end(), items.data(), items.size_bytes());
      size_ += static_cast<std::uint32_t>(items.size());
    } else {
      for (const T& item : items) push_back(item);
    }
  }
  void insert(std::size_t position, T item) {
    push_back(std::move(item));
    for (std::size_t i = size_ - 1; i > position; --i) std::swap(data_[i], data_[i - 1]);
  }
  void erase(std::size_t position) {
    for (std::size_t i = position + 1; i < size_; ++i) data_[i - 1] = std::move(data_[i]);
    pop_back();
  }
  void resize(std::size_t count, const T& item = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    while (size_ < count) push_back(item);
  }
  void clear() {
    while (size_ > 0) pop_back();
  }
  void reserve(std::size_t count) {
    if (count > capacity_) grow(count);
  }
  [[nodiscard]] bool contains(const T& wanted) const {
    for (const T& item : *this)
      if (item == wanted) return true;
    return false;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i)
      if (!(a[i] == b[i])) return false;
    return true;
  }

 private:
  T* inline_data() { return reinterpret_cast<T*>(storage_); }

  [[gnu::noinline]] void grow(std::size_t count) {
    if (count < 2 * std::size_t{capacity_}) count = 2 * std::size_t{capacity_};
    T* larger = static_cast<T*>(::operator new(count * sizeof(T)));
    const std::uint32_t size = size_;
    for (std::size_t i = 0; i < size; ++i) new (larger + i) T(std::move(data_[i]));
    release();
    data_ = larger;
    size_ = size;
    capacity_ = static_cast<std::uint32_t>(count);
  }
  void release() {
    clear();
    if (data_ != inline_data()) ::operator delete(data_);
    data_ = inline_data();
    capacity_ = N;
  }
  void take(SmallVector& other) {
    if (other.data_ == other.inline_data()) {
      for (T& item : other) new (data_ + size_++) T(std::move(item));
      other.clear();
    } else {
      data_ = std::exchange(other.data_, other.inline_data());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, N);
    }
  }

  T* data_ = inline_data();
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = N;
  alignas(T) std::byte storage_[N * sizeof(T)];
};

}  // namespace cotan::detail
