// An array's memory as bytes, for filling it and reading it without a second copy.
#pragma once

#include <cotan/array.hpp>
#include <cotan/detail/function_ref.hpp>

namespace cotan::detail {

/// How much of an array on a GPU passes through the host at a time.
inline constexpr std::size_t staged_bytes = std::size_t{4} << 20;

/// A new array on the default device. `fill` writes its row-major bytes, in order: on the CPU all
/// at once and in place, and for a GPU in pieces of `piece_size`. Each bool must be 0 or 1.
Array array_from_bytes(const Spec& spec, FunctionRef<void(std::span<std::byte>)> fill,
                       std::size_t piece_size = staged_bytes);

/// Whether arrays of that many bytes in all could be made on the default device now. A GPU is not
/// asked, as it refuses what it lacks where the host would promise it.
bool has_room_for_arrays(std::size_t bytes);

/// The row-major bytes of an array whose value is known. A weak scalar takes its default dtype.
class ArrayBytes {
 public:
  explicit ArrayBytes(const Array& array);

  [[nodiscard]] const Spec& spec() const;
  [[nodiscard]] std::size_t size() const;
  /// On the CPU, all from `offset` on, in place. From a GPU, the next piece, copied into `staging`.
  [[nodiscard]] std::span<const std::byte> from(std::size_t offset,
                                                std::vector<std::byte>& staging) const;

 private:
  Array array_;
};

}  // namespace cotan::detail
