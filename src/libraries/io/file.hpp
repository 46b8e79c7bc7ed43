// The operating system's side: a file to read at any offset, and one that appears only when whole.
#pragma once

#include <cotan/detail/bytes.hpp>

#include <filesystem>

namespace cotan::detail::files {

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }

 private:
  int number_;
};

/// It is read and not mapped, so that another program cutting it short is an error and no signal.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Fills all of `into`. Any number of threads may do so at once.
  void read(std::uint64_t offset, std::span<std::byte> into) const;
  [[nodiscard]] std::string text(std::uint64_t offset, std::size_t length) const;

  /// A function that reads on from `offset` at each call.
  [[nodiscard]] auto stream(std::uint64_t& offset) const {
    return [this, &offset](std::span<std::byte> into) {
      read(offset, into);
      offset += into.size();
    };
  }

 private:
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
};

/// Written beside its target, whose place it takes at `commit`. Without that it leaves no trace.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  void seek(std::uint64_t position) { position_ = position; }
  void write(std::span<const std::byte> bytes);
  void write(const ArrayBytes& array);
  void commit();

 private:
  /// Offers names in the target's folder until `take` succeeds, as a system call does.
  void claim_temporary_name(FunctionRef<int(const char*)> take);

  std::filesystem::path target_;
  std::filesystem::path temporary_;  // empty while the file has no name
  Descriptor descriptor_;
  std::uint64_t position_ = 0, size_ = 0;
};

}  // namespace cotan::detail::files
