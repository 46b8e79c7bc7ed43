// What each format provides: a way to open a file, and a way to write one.
#pragma once

#include "libraries/io/file.hpp"

#include <map>
#include <memory>

namespace cotan::detail::files {

using Metadata = std::map<std::string, std::string>;

/// The arrays of an open file, numbered from 0. One that cannot be an Array is refused only when it
/// is asked for, so that the others stay within reach.
class Archive {
 public:
  virtual ~Archive() = default;

  [[nodiscard]] virtual Spec spec(std::size_t number) const = 0;
  [[nodiscard]] virtual Array load(std::size_t number) const = 0;
  [[nodiscard]] virtual std::vector<std::string> levels(std::size_t /*number*/) const { return {}; }

  std::map<std::string, std::size_t, std::less<>> numbers;
  Metadata metadata;

 protected:
  /// Gives the next number to a name, which must be new.
  void add_name(std::string_view name);
};

struct Member {
  std::string_view name;
  ArrayBytes bytes;
};

inline constexpr std::string_view npy_magic = "\x93NUMPY";

std::unique_ptr<Archive> open_npy(InputFile file);
std::unique_ptr<Archive> open_npz(InputFile file);
std::unique_ptr<Archive> open_safetensors(InputFile file);

/// The members' names are distinct.
void write_npy(AtomicFile& file, std::span<const Member> members);
void write_npz(AtomicFile& file, std::span<const Member> members, bool compress);
void write_safetensors(AtomicFile& file, std::span<const Member> members, const Metadata& metadata);

}  // namespace cotan::detail::files
