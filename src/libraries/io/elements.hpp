// From the elements as a file has them to an array.
#pragma once

#include <cotan/detail/bytes.hpp>

#include <bit>

namespace cotan::detail::files {

static_assert(std::endian::native == std::endian::little,
              "arrays and lengths are read and written as they lie in memory");

inline constexpr std::size_t most_axes = 32;

/// Fills its argument with the next bytes of a stream.
using Read = FunctionRef<void(std::span<std::byte>)>;

struct Layout {
  Spec spec;
  bool is_big_endian = false;
  bool is_column_major = false;
};

/// Refuses sizes that no array can have.
Spec checked_spec(DType dtype, std::span<const std::uint64_t> sizes);
std::uint64_t bytes_in(const Spec& spec);

/// A new array on the default device. The caller has checked that the stream holds that much.
Array read_elements(const Layout& layout, Read read);

}  // namespace cotan::detail::files
