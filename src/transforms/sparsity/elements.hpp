// An array with a set of unknowns in place of each number, and the ways to move those about.
#pragma once

#include "graph/array.hpp"
#include "transforms/sparsity/sets.hpp"

namespace cotan::detail::sparsity {

/// In row-major order. Most arrays depend on no unknown, so one set may stand for all elements.
class Elements {
 public:
  Elements(SetId all = independent) : all_(all) {}
  explicit Elements(std::vector<SetId> each);

  [[nodiscard]] bool is_uniform() const { return each_ == nullptr; }
  [[nodiscard]] bool is(SetId set) const { return is_uniform() && all_ == set; }
  SetId operator[](std::size_t i) const { return each_ ? (*each_)[i] : all_; }
  /// The number of sets that it holds, which is 1 if it is uniform.
  [[nodiscard]] std::size_t held() const { return each_ ? each_->size() : 1; }
  [[nodiscard]] bool is_copy_of(const Elements& other) const {
    return each_ ? each_ == other.each_ : other.is(all_);
  }
  /// All `count` of them, to change in place. They are copied first only if they are shared.
  std::span<SetId> writable(std::size_t count);

 private:
  SetId all_ = zero;
  std::shared_ptr<std::vector<SetId>> each_;
};

/// What is known of one value of a Graph.
struct Fact {
  Elements elements = {};
  Array constant = {};  // on the host, if the value is known and some rule wants it
  std::optional<Elements> entries = {};  // for a tape: the union of its entries
};

/// For a stored array.
Fact constant_fact(const Array& array);

inline std::size_t count_of(const Shape& shape) { return shape.count().value(); }
/// The row-major strides of `shape`, with 0 for each axis of size 1.
Ints strides_of(const Shape& shape);
/// `start + position . strides` for each position in `shape`.
std::vector<std::int64_t> offsets_of(const Shape& shape, std::int64_t start, const Ints& strides);
/// Where each element of an array of shape `to` comes from, when one of shape `from` is broadcast.
std::vector<std::int64_t> broadcast_offsets(const Shape& from, const Shape& to);

Elements picked(const Elements& x, std::span<const std::int64_t> offsets);
Elements broadcast(const Elements& x, const Shape& from, const Shape& to);
/// The unions along these axes.
Elements reduced(Sets& sets, const Elements& x, const Shape& shape, const Ints& axes);
/// The union of all.
SetId total(Sets& sets, const Elements& x);

/// Elementwise, on arrays of one shape.
Elements united(Sets& sets, const Elements& a, const Elements& b);
Elements multiplied(Sets& sets, const Elements& a, const Elements& b);
bool are_equal(Sets& sets, const Elements& a, const Elements& b);

}  // namespace cotan::detail::sparsity
