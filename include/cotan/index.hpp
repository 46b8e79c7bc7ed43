// Indexing and updates: `x(i, all)`, `x(slice(1, none))`, `x.at(i).add(v)`.
#pragma once

#include <cotan/reduce.hpp>

namespace cotan {

/// Python's `start:stop:step`. Make one with `slice`.
struct Slice {
  std::optional<Dim> start, stop;
  std::int64_t step = 1;
};

namespace detail {
struct IndexAccess;
struct SliceBound {
  std::optional<Dim> position;

  SliceBound(None /*open*/) {}
  template <class T>
    requires(Integer<T> || std::same_as<T, Dim>)
  SliceBound(T value) : position(Dim(value)) {}
};
}  // namespace detail

/// Bounds count from the end when negative, are clamped to the axis, and are open when `none`.
[[nodiscard]] inline Slice slice(detail::SliceBound start, detail::SliceBound stop,
                                 std::int64_t step = 1) {
  return {start.position, stop.position, step};
}

/// Python's `...`: as many whole axes as the other indices leave.
struct Ellipsis {
  explicit constexpr Ellipsis(int /*tag*/) {}
};
inline constexpr Ellipsis ellipsis{0};

/// One entry of an index expression. It is made implicitly from each thing that may stand there.
class Index {
 public:
  template <class T>
    requires(detail::Integer<T> || std::same_as<T, Dim>)
  Index(T position, Location at = Location::current())
      : kind_(Kind::position), range_{Dim(position), {}}, location_(at) {}
  template <std::derived_from<Array> A>
  Index(const A& positions, Location at = Location::current())
      : kind_(Kind::array), array_(positions), location_(at) {}
  Index(std::initializer_list<std::int64_t> positions, Location at = Location::current());
  Index(const Slice& range, Location at = Location::current())
      : kind_(Kind::slice), range_(range), location_(at) {}
  Index(All /*whole*/, Location at = Location::current()) : kind_(Kind::slice), location_(at) {}
  Index(None /*new_axis*/, Location at = Location::current())
      : kind_(Kind::new_axis), location_(at) {}
  Index(Ellipsis /*rest*/, Location at = Location::current()) : kind_(Kind::rest), location_(at) {}

 private:
  friend struct detail::IndexAccess;
  enum class Kind : std::uint8_t { position, array, slice, new_axis, rest };

  Kind kind_;
  Slice range_;
  Array array_;
  Location location_;
};

/// What an index outside its axis does, after a negative one has wrapped once.
enum class OutOfRange : std::uint8_t {
  error,
  clip,  // use the nearest element
  fill,  // a read gives `fill_value`, and an update is skipped
  drop = fill,
};

struct IndexOptions {
  detail::NamedOnly named_only = {};
  OutOfRange mode = OutOfRange::error;
  Array fill_value =
      {};  // by default NaN, the lowest signed or the highest unsigned value, or true
};

/// Elements selected by `Array::at`. Each update gives a new array, and values broadcast.
class [[nodiscard]] At {
 public:
  /// For indices whose number is known only at run time.
  At(Array array, std::span<const Index> indices) : array_(std::move(array)), indices_(indices) {}

  Array get(const IndexOptions& options = {}) const;
  /// Where an index repeats, the last value wins.
  Array set(Operand values, const IndexOptions& options = {}) const;
  /// Where an index repeats, every value counts.
  Array add(Operand values, const IndexOptions& options = {}) const;
  Array subtract(Operand values, const IndexOptions& options = {}) const;
  /// Its derivatives are right at zeros and at repeated indices too.
  Array multiply(Operand values, const IndexOptions& options = {}) const;
  /// Divides by the product of the values at each index. An array of integers becomes floats.
  Array divide(Operand values, const IndexOptions& options = {}) const;
  /// NaN if the element or any of its values is. Ties share the gradient.
  Array min(Operand values, const IndexOptions& options = {}) const;
  Array max(Operand values, const IndexOptions& options = {}) const;

 private:
  Array array_;
  detail::SmallVector<Index, 4> indices_;
};

/// The entries at `indices` along an axis; with no axis, those of the flattened array.
Array take(Operand x, Operand indices, std::optional<std::int64_t> axis = {},
           const IndexOptions& options = {});
/// Picks along one axis, with `indices` of the same rank as `x` that broadcast over the others.
Array take_along_axis(Operand x, Operand indices, std::int64_t axis = -1,
                      const IndexOptions& options = {});
/// A new last axis of `classes` entries, 1 at each label. A label out of range gives only zeros.
Array one_hot(Operand labels, Dim classes, std::optional<DType> dtype = {});

/// Row `i` is the sum of the rows of `data` whose id is `i`. A negative id is out of range. With no
/// `num_segments`, the ids are read to find it, which cannot be done under `jit`.
Array segment_sum(Operand data, Operand segment_ids, std::optional<Dim> num_segments = {},
                  const IndexOptions& options = {});
/// As `segment_sum`. An empty segment gives 1.
Array segment_prod(Operand data, Operand segment_ids, std::optional<Dim> num_segments = {},
                   const IndexOptions& options = {});
/// As `segment_sum`. An empty segment gives infinity, or the highest integer.
Array segment_min(Operand data, Operand segment_ids, std::optional<Dim> num_segments = {},
                  const IndexOptions& options = {});
/// As `segment_sum`. An empty segment gives minus infinity, or the lowest integer.
Array segment_max(Operand data, Operand segment_ids, std::optional<Dim> num_segments = {},
                  const IndexOptions& options = {});

template <class... Rest>
At Array::at(const Index& a, const Index& b, const Index& c, const Rest&... rest) const {
  const Index indices[] = {a, b, c, Index(rest)...};
  return {*this, indices};
}
template <class... Rest>
Array Array::operator()(const Index& a, const Index& b, const Index& c, const Rest&... rest) const {
  return at(a, b, c, rest...).get();
}

}  // namespace cotan
