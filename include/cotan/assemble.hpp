// Building arrays out of others, and taking them apart.
#pragma once

#include <cotan/array.hpp>

#include <array>

namespace cotan {

/// With leading axes of size 1, if it has too few.
Array atleast_1d(Operand x);
Array atleast_2d(Operand x);
/// As `atleast_2d`, and then with a last axis of size 1.
Array atleast_3d(Operand x);

/// Joins along the first axis. Vectors count as rows.
Array vstack(const std::vector<Array>& arrays, Location location = Location::current());
/// Joins along the second axis, or vectors end to end.
Array hstack(const std::vector<Array>& arrays, Location location = Location::current());
/// Joins along the third axis, after `atleast_3d`.
Array dstack(const std::vector<Array>& arrays, Location location = Location::current());
/// Joins along the second axis. Vectors count as columns.
Array column_stack(const std::vector<Array>& arrays, Location location = Location::current());
/// `x` and then `values` along an axis; with no axis, both are flattened.
Array append(Operand x, Operand values, std::optional<std::int64_t> axis = {});

/// How to cut an axis: `3` is into three parts, and `{3}` is in front of position 3.
class Sections {
 public:
  template <detail::Integer T>
  Sections(T count) : count_(static_cast<std::int64_t>(count)) {}
  Sections(std::initializer_list<Dim> cuts) : cuts_(cuts) {}
  template <class T>
    requires(detail::Integer<T> || std::same_as<T, Dim>)
  Sections(const std::vector<T>& cuts) : cuts_(cuts.begin(), cuts.end()) {}

  [[nodiscard]] std::optional<std::int64_t> count() const { return count_; }
  [[nodiscard]] std::span<const Dim> cuts() const { return cuts_; }

 private:
  std::optional<std::int64_t> count_;
  std::vector<Dim> cuts_;
};

/// The inverse of `concatenate`. A number of parts must divide the axis.
[[nodiscard]] std::vector<Array> split(Operand x, const Sections& sections, std::int64_t axis = 0);
/// The same for a structured binding: `auto [q, k, v] = split<3>(x, -1)`.
template <std::size_t N>
[[nodiscard]] std::array<Array, N> split(Operand x, std::int64_t axis = 0) {
  std::vector<Array> list = split(std::move(x), Sections(N), axis);
  std::array<Array, N> parts;
  for (std::size_t i = 0; i < N; ++i) parts[i] = std::move(list[i]);
  return parts;
}
/// As `split`, but where the parts cannot be equal, the first ones are longer by one.
[[nodiscard]] std::vector<Array> array_split(Operand x, const Sections& sections,
                                             std::int64_t axis = 0);

/// Each array in the shape that they all broadcast to.
[[nodiscard]] std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays,
                                                  Location location = Location::current());

enum class Indexing : std::uint8_t {
  xy,  // the first vector runs along columns, and the second along rows
  ij,  // vector `i` runs along axis `i`
};
struct MeshOptions {
  detail::NamedOnly named_only = {};
  Indexing indexing = Indexing::xy;
  bool sparse = false;  // leave each with size 1 along the other axes
};
/// For each vector, that coordinate at every point of the grid that they span.
[[nodiscard]] std::vector<Array> meshgrid(const std::vector<Array>& vectors,
                                          const MeshOptions& options = {},
                                          Location location = Location::current());
[[nodiscard]] std::pair<Array, Array> meshgrid(Operand x, Operand y,
                                               const MeshOptions& options = {});

/// The whole of `x`, this many times along each axis, counting from the last.
Array tile(Operand x, const Shape& times);

struct RepeatOptions {
  detail::NamedOnly named_only = {};
  /// Needed if the counts are traced. The result is cut to it, or padded with the last entry.
  std::optional<Dim> total_repeat_length = {};
};
/// Each entry along an axis, or of the flattened array, as often as its count says.
Array repeat(Operand x, Operand counts, std::optional<std::int64_t> axis = {},
             const RepeatOptions& options = {});

/// Moves elements forward along these axes, or in row-major order, and wraps them round. There is
/// one shift, or one for each axis.
Array roll(Operand x, Operand shift, const Axes& axes = none);
Array roll(Operand x, std::initializer_list<std::int64_t> shifts, const Axes& axes);
/// Turns by right angles, from the first of two axes towards the second.
Array rot90(Operand x, std::int64_t turns = 1, const Axes& axes = {0, 1});

/// What `pad` adds: `2` on every side, `{1, 2}` before and after each axis, or a pair for each
/// axis, as in `{{0, 0}, {1, 2}}`.
class PadWidths {
 public:
  using Pair = std::pair<Dim, Dim>;

  template <class T>
    requires(detail::Integer<T> || std::same_as<T, Dim>)
  PadWidths(T width) : PadWidths(width, width) {}
  PadWidths(Dim before, Dim after) : pairs_(1, Pair(before, after)) {}
  PadWidths(std::initializer_list<Pair> pairs) : pairs_(pairs) {}
  PadWidths(std::vector<Pair> pairs) : pairs_(std::move(pairs)) {}

  [[nodiscard]] std::span<const Pair> pairs() const { return pairs_; }

 private:
  std::vector<Pair> pairs_;
};

/// What lies beyond the ends of `a b c`.
enum class PadMode : std::uint8_t {
  constant,   // 0 0 | a b c | 0 0
  edge,       // a a | a b c | c c
  reflect,    // c b | a b c | b a
  symmetric,  // b a | a b c | c b
  wrap,       // b c | a b c | a b
};
struct PadOptions {
  detail::NamedOnly named_only = {};
  PadMode mode = PadMode::constant;
  Array constant_values = {};  // a scalar; 0 by default
};
/// `x` with margins, which may be wider than `x` itself.
Array pad(Operand x, const PadWidths& widths, const PadOptions& options = {});

}  // namespace cotan
