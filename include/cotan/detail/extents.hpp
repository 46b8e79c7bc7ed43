// The arithmetic of shapes that are known to the compiler.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

/// One dimension in the type of a Tensor: a number, or a name that stands for any size.
struct Extent {
  static constexpr std::size_t name_room = 24;

  std::int64_t size = -1;
  char name[name_room] = {};

  constexpr Extent() = default;
  template <detail::Integer T>
  constexpr Extent(T number) : size(static_cast<std::int64_t>(number)) {}
  template <std::size_t N>
  constexpr Extent(const char (&text)[N]) {
    static_assert(N > 1 && N <= name_room, "cotan: a dimension's name has 1 to 23 characters");
    for (std::size_t i = 0; i < (N < name_room ? N : name_room); ++i) name[i] = text[i];
  }

  [[nodiscard]] constexpr bool is_named() const { return name[0] != 0; }
  friend constexpr bool operator==(const Extent&, const Extent&) = default;
};

namespace detail {

struct Extents {
  static constexpr int most = 8;

  Extent at[most] = {};
  int rank = 0;
  bool is_valid = true;  // false if an op's operands do not fit

  constexpr Extents& add(const Extent& extent) {
    at[rank++] = extent;
    return *this;
  }
  [[nodiscard]] constexpr Extents unless(bool has_failed) const {
    return has_failed ? Extents{.is_valid = false} : *this;
  }
  /// Counting from the last, which is 1. Beyond the first there are ones.
  [[nodiscard]] constexpr Extent from_end(int place) const {
    return place <= rank ? at[rank - place] : Extent(1);
  }
  [[nodiscard]] constexpr Extents without_last(int count) const {
    Extents rest;
    for (int i = 0; i < rank - count; ++i) rest.add(at[i]);
    return rest;
  }
  [[nodiscard]] constexpr int count(const Extent& extent) const {
    int found = 0;
    for (int i = 0; i < rank; ++i) found += at[i] == extent ? 1 : 0;
    return found;
  }
  /// The axis at this position, or the only one with this name. -1 if there is none.
  [[nodiscard]] constexpr int find(const Extent& axis) const {
    for (int i = 0; i < rank; ++i)
      if (axis.is_named() ? at[i] == axis && count(axis) == 1
                          : axis.size == i || axis.size == i - rank)
        return i;
    return -1;
  }
  [[nodiscard]] constexpr std::span<const Extent> list() const { return {at, at + rank}; }
};

template <Extent... Ds>
inline constexpr Extents extents_of{{Ds...}, sizeof...(Ds)};

/// A number may go where a name is declared, and otherwise they must be the same.
constexpr bool fits(const Extents& given, const Extents& declared) {
  if (given.rank != declared.rank) return false;
  for (int i = 0; i < given.rank; ++i)
    if (given.at[i] != declared.at[i] && (given.at[i].is_named() || !declared.at[i].is_named()))
      return false;
  return true;
}

constexpr Extents broadcast_extents(const Extents& a, const Extents& b) {
  Extents both;
  for (int place = a.rank > b.rank ? a.rank : b.rank; place > 0; --place) {
    const Extent x = a.from_end(place), y = b.from_end(place);
    if (x != y && x != 1 && y != 1) return both.unless(true);
    both.add(x == 1 ? y : x);
  }
  return both.unless(!a.is_valid || !b.is_valid);
}

constexpr Extents product_extents(const Extents& a, const Extents& b) {
  Extents result = broadcast_extents(a.without_last(2), b.without_last(2));
  if (a.rank > 1) result.add(a.from_end(2));
  if (b.rank > 1) result.add(b.from_end(1));
  return result.unless(a.rank == 0 || b.rank == 0 ||
                       a.from_end(1) != b.from_end(b.rank > 1 ? 2 : 1));
}

/// The positions of `axes` in `x`, which must all differ.
constexpr Extents positions_of(const Extents& axes, const Extents& x) {
  Extents positions;
  for (const Extent& axis : axes.list()) {
    if (x.find(axis) < 0 || positions.count(x.find(axis)) > 0) return positions.unless(true);
    positions.add(x.find(axis));
  }
  return positions;
}

/// No positions means all of them.
constexpr Extents reduced_extents(const Extents& x, const Extents& positions, bool keeps) {
  Extents rest;
  for (int i = 0; i < x.rank; ++i)
    if (positions.rank > 0 && positions.count(i) == 0)
      rest.add(x.at[i]);
    else if (keeps)
      rest.add(1);
  return rest;
}

constexpr Extents permuted_extents(const Extents& x, const Extents& positions) {
  Extents moved;
  for (int i = 0; i < x.rank; ++i)
    moved.add(positions.rank == x.rank ? x.at[positions.at[i].size] : x.from_end(i + 1));
  return moved;
}

/// The same names and the same count of the rest, or one new name, which takes up what is left.
constexpr bool can_reshape(const Extents& from, const Extents& to) {
  const auto numbers = [](const Extents& x) {
    std::int64_t product = 1;
    for (const Extent& extent : x.list()) product *= extent.is_named() ? 1 : extent.size;
    return product;
  };
  int new_names = 0;
  bool keeps_names = true;
  for (const Extent& extent : to.list()) new_names += extent.is_named() && from.count(extent) == 0;
  for (const Extent& extent : from.list())
    keeps_names &= !extent.is_named() || from.count(extent) == to.count(extent);
  return new_names == 1 || (new_names == 0 && keeps_names && numbers(from) == numbers(to));
}

struct Declaration {
  const Array* array;
  std::span<const Extent> extents;
};

/// `x`, or an Error unless it has this shape.
Array with_extents(Array x, std::span<const Extent> extents, Location location);
/// An Error if a name has two sizes among these.
void require_equal_names(std::initializer_list<Declaration> arrays, Location location);
Array reshape_extents(const Declaration& x, std::span<const Extent> to, Location location);
Axes axes_at(std::span<const Extent> positions);
/// `x`, with each size that may equal that of `shape` taken to, which is checked on entry. Other
/// sizes stay, for the caller to refuse.
Array conformed(std::string_view op, Array x, const Shape& shape);

}  // namespace detail
}  // namespace cotan
