// Views of the caller's memory: their extents, whether two meet, and copying to and from dense.
#pragma once

#include <cotan/memory.hpp>

namespace cotan::detail {

/// Whether its elements lie in row-major order with no gaps.
bool is_dense(const Memory& memory);
/// Whether they lie in column-major order with no gaps, and that is not the same.
bool is_only_column_major(const Memory& memory);
/// An Error, with this name, for a view whose sizes or strides make no sense.
void require_valid_view(const Memory& view, std::string_view side, std::size_t position);
std::int64_t element_count(const Memory& memory);

/// The addresses from its first byte to just past its last.
struct ByteRange {
  std::uintptr_t begin, end;

  [[nodiscard]] bool meets(ByteRange other) const { return begin < other.end && other.begin < end; }
};
ByteRange range_of(const Memory& memory);

/// Whether some byte belongs to both. Two columns of one matrix have none.
bool overlap(const Memory& a, const Memory& b);
/// Whether two of a view's own elements may be at one address.
bool repeats_elements(const Memory& view);

void gather(const Memory& from, std::byte* dense);
void scatter(const std::byte* dense, const Memory& to);

}  // namespace cotan::detail
