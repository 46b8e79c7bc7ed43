#include "libraries/io/elements.hpp"

#include "libraries/io/refusal.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

namespace cotan::detail::files {
namespace {

constexpr std::size_t block_bytes = std::size_t{1} << 20;

// Calls `action` with the size of an element as a constant.
template <class Action>
void with_width(DType dtype, const Action& action) {
  switch (itemsize(dtype)) {
    case 1: return action(std::integral_constant<std::size_t, 1>());
    case 2: return action(std::integral_constant<std::size_t, 2>());
    case 4: return action(std::integral_constant<std::size_t, 4>());
    default: return action(std::integral_constant<std::size_t, 8>());
  }
}

void make_native(const Layout& layout, std::span<std::byte> bytes) {
  if (layout.spec.dtype == bool_)
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  if (!layout.is_big_endian) return;
  with_width(layout.spec.dtype, [&](auto width) {
    for (std::size_t at = 0; at < bytes.size(); at += width)
      for (std::size_t i = 0; i < width / 2; ++i)
        std::swap(bytes[at + i], bytes[at + width - 1 - i]);
  });
}

// Visits the rows of a row-major array, with its first axis moving fastest.
class RowWalk {
 public:
  explicit RowWalk(const Shape& shape) : axes_(shape.size() - 1) {
    std::size_t stride = shape.back().value();
    for (std::size_t axis = axes_.size(); axis-- > 0; stride *= axes_[axis].size)
      axes_[axis] = {static_cast<std::size_t>(shape[axis].value()), stride};
  }

  /// The position of the row's first element.
  [[nodiscard]] std::size_t start() const { return start_; }
  /// After the last row comes the first.
  void advance() {
    for (Axis& axis : axes_) {
      start_ += axis.stride;
      if (++axis.index < axis.size) return;
      start_ -= axis.size * axis.stride;
      axis.index = 0;
    }
  }

 private:
  struct Axis {
    std::size_t size = 0, stride = 0, index = 0;
  };

  std::vector<Axis> axes_;
  std::size_t start_ = 0;
};

// The stream holds one column after another. A block is several whole columns, so that writes come
// in runs, or else a part of one.
template <std::size_t width>
void read_columns(const Shape& shape, Read read, std::span<std::byte> array) {
  const std::size_t columns = shape.back().value(), rows = array.size() / width / columns;
  const std::size_t block_rows = std::min(rows, block_bytes / width);
  const std::size_t block_columns = std::min(columns, block_bytes / width / block_rows);
  std::vector<std::byte> block(block_rows * block_columns * width);
  RowWalk walk(shape);
  for (std::size_t column = 0; column < columns; column += block_columns) {
    for (std::size_t row = 0; row < rows; row += block_rows) {
      const std::size_t across = std::min(block_columns, columns - column);
      const std::size_t down = std::min(block_rows, rows - row);
      read({block.data(), across * down * width});
      for (std::size_t i = 0; i < down; ++i, walk.advance()) {
        std::byte* run = &array[(walk.start() + column) * width];
        for (std::size_t j = 0; j < across; ++j)
          std::memcpy(run + j * width, &block[(j * down + i) * width], width);
      }
    }
  }
}

}  // namespace

Spec checked_spec(DType dtype, std::span<const std::uint64_t> sizes) {
  if (sizes.size() > most_axes)
    refuse("its shape has {} axes, and the limit is {}", sizes.size(), most_axes);
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 60;
  Spec spec{dtype};
  std::uint64_t bytes = itemsize(dtype);
  for (const std::uint64_t size : sizes) {
    if (size > most_bytes / bytes)
      refuse("its shape {{{}}} overflows: an array is limited to 2^60 bytes",
             fmt::join(sizes, ","));
    bytes *= std::max<std::uint64_t>(size, 1);
    spec.shape.push_back(size);
  }
  return spec;
}

std::uint64_t bytes_in(const Spec& spec) {
  return spec.shape.count().value() * itemsize(spec.dtype);
}

Array read_elements(const Layout& layout, Read read) {
  const Spec& spec = layout.spec;
  const auto read_native = [&](std::span<std::byte> bytes) {
    read(bytes);
    make_native(layout, bytes);
  };
  if (!layout.is_column_major || spec.shape.size() < 2 || bytes_in(spec) == 0)
    return array_from_bytes(spec, read_native);

  const auto transpose = [&](std::span<std::byte> whole) {
    with_width(spec.dtype,
               [&](auto width) { read_columns<width>(spec.shape, read_native, whole); });
  };
  return array_from_bytes(spec, transpose, bytes_in(spec));
}

}  // namespace cotan::detail::files
