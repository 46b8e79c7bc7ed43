// NumPy's index expressions, turned into Selections.
#include "ops/composed/mask.hpp"
#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"
#include "ops/selection.hpp"

#include <cotan/detail/precision.hpp>

#include <algorithm>
#include <cmath>

namespace cotan {
namespace detail {

struct IndexAccess {
  using Kind = Index::Kind;

  static Kind kind(const Index& index) { return index.kind_; }
  static const Slice& range(const Index& index) { return index.range_; }
  static Array positions(const Index& index) {
    return index.kind_ == Kind::array ? index.array_ : Array(*index.range_.start);
  }
  /// How many axes it covers if it is a mask, and otherwise 0.
  static std::size_t mask_rank(const Index& index) {
    return index.kind_ == Kind::array && index.array_.dtype() == bool_ ? index.array_.ndim() : 0;
  }
  static Location location(std::span<const Index> indices) {
    return indices.empty() ? Location() : indices[0].location_;
  }
};

namespace {

using Kind = IndexAccess::Kind;
using AxisKind = Selection::Axis::Kind;

// A bound that would need clamping for only some sizes makes a count that is no polynomial, so
// those sizes are refused on entry.
Selection::Axis named_window_of(const Slice& range, Dim size) {
  const auto subject = [&] {
    const auto text = [](std::optional<Dim> bound) {
      return bound ? cotan::to_string(*bound) : "none";
    };
    return fmt::format("slice({}, {}{}) of an axis of size {}", text(range.start), text(range.stop),
                       range.step == 1 ? "" : fmt::format(", {}", range.step), size);
  };
  const bool ascends = range.step > 0;
  const Dim low = ascends ? 0 : -1, high = low + size;
  const auto resolve = [&](std::optional<Dim> bound, Dim open) -> Dim {
    if (!bound) return open;
    if (is_negative(*bound)) {
      assume_at_least(-*bound, 1, subject);
      return assume_at_least(size, low - *bound, subject) ? size + *bound : low;
    }
    assume_at_least(*bound, 0, subject);
    return assume_at_least(size, *bound - low, subject) ? *bound : high;
  };
  const Dim start = resolve(range.start, ascends ? low : high),
            stop = resolve(range.stop, ascends ? high : low);
  const std::optional<Dim> count = steps_within(stop - start, range.step);
  if (!count)
    fail("{} has a length that needs a division. Write the size as a multiple of the step",
         subject());
  if (known_at_most(*count, 0)) return {AxisKind::window, 0, 1, 0};
  assume_at_least(*count, 0, subject);
  return {AxisKind::window, start, *count == 1 ? 1 : range.step, *count};
}

Selection::Axis window_of(const Slice& range, Dim size) {
  if (range.step == 0) fail("the step of a slice cannot be 0");
  if (!range.start && !range.stop && range.step == 1) return {AxisKind::window, 0, 1, size};
  if (!size.is_constant() || !range.start.value_or(0).is_constant() ||
      !range.stop.value_or(0).is_constant())
    return named_window_of(range, size);

  const std::int64_t length = size, step = std::clamp(range.step, -length - 1, length + 1);
  const std::int64_t low = step > 0 ? 0 : -1, high = low + length;
  const auto resolve = [&](std::optional<Dim> bound, std::int64_t open) {
    return bound ? std::clamp(bound->value() + (*bound < 0 ? length : 0), low, high) : open;
  };
  const std::int64_t start = resolve(range.start, step > 0 ? low : high),
                     stop = resolve(range.stop, step > 0 ? high : low);
  const std::int64_t count = (stop - start + step + (step > 0 ? -1 : 1)) / step;
  return count > 0 ? Selection::Axis{AxisKind::window, start, step, count}
                   : Selection::Axis{AxisKind::window, 0, 1, 0};
}

// An index expression, resolved against an array.
class Resolved {
 public:
  Resolved(const Spec& array, std::span<const Index> indices, OutOfRange mode)
      : array_(array), mode_(mode) {
    const auto count = [&](Kind kind) {
      return static_cast<std::size_t>(std::ranges::count(indices, kind, IndexAccess::kind));
    };
    const std::size_t rank = array.shape.size();
    std::size_t given = indices.size() - count(Kind::new_axis) - count(Kind::rest);
    for (const Index& index : indices)
      if (const std::size_t covered = IndexAccess::mask_rank(index)) given += covered - 1;
    if (given > rank) fail("{} indices are too many for {}", given, array);
    if (count(Kind::rest) > 1) fail("an index can hold only one ellipsis");
    selection.may_skip = mode == OutOfRange::fill;

    // The index arrays' shape takes the place of their run, or goes first if they are split up.
    std::size_t runs = 0, place = 0;
    bool in_run = false;
    for (const Index& index : indices) {
      const Kind kind = IndexAccess::kind(index);
      const bool picks = kind == Kind::position || kind == Kind::array;
      if (picks && !in_run) place = ++runs == 1 ? shape.size() : 0;
      in_run = picks;
      if (kind == Kind::position && add_named_point(*IndexAccess::range(index).start)) continue;
      if (IndexAccess::mask_rank(index) > 0)
        for (In along : mask_indices(IndexAccess::positions(index), array, selection.axes.size()))
          pick(along);
      else if (picks)
        pick(IndexAccess::positions(index));
      else if (kind == Kind::slice)
        add_window(IndexAccess::range(index));
      else if (kind == Kind::new_axis)
        add_new_axis();
      else
        for (std::size_t i = given; i < rank; ++i) add_window({});
    }
    while (selection.axes.size() < rank) add_window({});
    insert_index_shape(place);
  }

  /// `values`, whose shape broadcasts to `shape`, without the new axes.
  [[nodiscard]] Array aligned(const Array& values) const {
    Shape padded = shape_of(values);
    while (padded.size() > shape.size() && padded[0] == 1) padded.erase(0);
    if (try_broadcast(padded, shape) != shape)
      fail("cannot broadcast the values {} to {}, the shape that the index selects from {}",
           spec_of(values), shape, array_);
    if (new_axes_.empty() || padded.empty()) return reshape(values, padded);
    while (padded.size() < shape.size()) padded.insert(0, 1);
    return reshape(values, reduced_shape(padded, new_axes_, false));
  }

  Selection selection;
  Arrays index_arrays;
  Shape shape;              // as the user sees it, new axes included
  bool misses_all = false;  // an indexed axis is empty

 private:
  [[nodiscard]] Dim next_size() const { return array_.shape[selection.axes.size()]; }

  void add_window(const Slice& range) {
    selection.axes.push_back(window_of(range, next_size()));
    shape.push_back(selection.axes.back().count);
  }

  void add_new_axis() {
    new_axes_.push_back(static_cast<std::int64_t>(shape.size()));
    shape.push_back(1);
  }

  // Where the position or the axis is named, the check is made once, on entry.
  bool add_named_point(Dim position) {
    const Dim size = next_size();
    if (mode_ != OutOfRange::error || (size.is_constant() && position.is_constant())) return false;
    const auto subject = [&] {
      return fmt::format("index {} into an axis of size {}", position, size);
    };
    const bool wraps = is_negative(position);
    if (!assume_at_least(size, wraps ? -position : position + 1, subject)) return false;
    assume_at_least(wraps ? -position : position, wraps ? 1 : 0, subject);
    selection.axes.push_back({AxisKind::point, wraps ? position + size : position});
    return true;
  }

  void pick(const Array& positions) {
    const Spec& spec = spec_of(positions);
    if (!is_integer(spec.dtype))
      fail("an index must hold integers, not {}{}", spec,
           spec.dtype == bool_ ? ". To choose by a mask, use where" : "");
    const Dim size = next_size();
    const std::optional<Scalar> known = scalar_value(positions);
    if (known && size.is_constant() && mode_ == OutOfRange::error) {
      if (fits(*known, i64) && known->integer >= -size.value() && known->integer < size.value()) {
        selection.axes.push_back(
            {AxisKind::point, known->integer < 0 ? known->integer + size : Dim(known->integer)});
        return;
      }
      // A recorded read may be in a branch that is never taken, so its check waits until it runs.
      if (!is_staging() || size == 0)
        throw Error(out_of_range_message(to_string(*known), cotan::to_string(size)));
    }
    misses_all |= size == 0;
    selection.axes.push_back({AxisKind::indexed});
    index_arrays.push_back(checked_index(positions, size, mode_));
  }

  void insert_index_shape(std::size_t place) {
    unify_sizes("indexing", index_arrays);
    OperandSpecs specs;
    for (const Array& index : index_arrays) specs.push_back(&spec_of(index));
    const Shape common = broadcast_operands("indexing", specs);
    if (misses_all && mode_ != OutOfRange::fill && common.count() != 0)
      fail("every index is out of range for an axis of size 0, in {}", array_);
    for (std::size_t axis = 0; !selection.may_skip && axis < selection.axes.size(); ++axis)
      if (selection.axes[axis].kind == AxisKind::indexed)
        assume_indexable(array_.shape[axis], common);
    selection.index_axis = place;
    for (std::int64_t& axis : new_axes_) {
      if (std::cmp_less(axis, place))
        --selection.index_axis;
      else
        axis += static_cast<std::int64_t>(common.size());
    }
    for (std::size_t i = 0; i < common.size(); ++i) shape.insert(place + i, common[i]);
  }

  const Spec& array_;
  OutOfRange mode_;
  Ints new_axes_;
};

Array fill_value(const IndexOptions& options, DType dtype) {
  if (options.fill_value.has_value()) return scalar(options.fill_value, dtype);
  return make_scalar(is_floating(dtype)         ? Scalar(NAN)
                     : is_signed_integer(dtype) ? lowest(dtype)
                                                : highest(dtype),
                     {dtype});
}

Array update(const Array& array, std::span<const Index> indices, Combine combine,
             const Array& values, OutOfRange mode) {
  const DefaultDevice device(array);
  const Array x = strengthen(array);
  const Spec &spec = spec_of(x), &given = spec_of(values);
  if (is_floating(given.dtype) ? !is_floating(spec.dtype)
                               : spec.dtype == bool_ && given.dtype != bool_ && !given.weak)
    fail("storing {} in {} would lose part of each value. Convert one of them with astype", given,
         spec);
  warn_if_default_meets(x, values);
  warn_if_default_meets(values, x);
  const Resolved at(spec, indices, mode);
  const Array aligned = at.aligned(with_sizes("an update", adapt(values, spec.dtype), at.shape));
  return at.misses_all ? x : update_selection(x, at.selection, at.index_arrays, combine, aligned);
}

}  // namespace
}  // namespace detail

using namespace detail;

Index::Index(std::initializer_list<std::int64_t> positions, Location at)
    : kind_(Kind::array), array_(allocate_array({i64, {positions.size()}})), location_(at) {
  std::ranges::copy(positions, reinterpret_cast<std::int64_t*>(node_of(array_).data));
  node_of(array_).goes_anywhere = true;
}

At Array::at(const Index& a) const { return {*this, {&a, 1}}; }
At Array::at(const Index& a, const Index& b) const {
  const Index indices[] = {a, b};
  return {*this, indices};
}
Array Array::operator()(const Index& a) const { return at(a).get(); }
Array Array::operator()(const Index& a, const Index& b) const { return at(a, b).get(); }

Array At::get(const IndexOptions& options) const {
  const CallSite site(IndexAccess::location(indices_));
  const DefaultDevice device(array_);
  const Resolved at(spec_of(array_), indices_, options.mode);
  if (at.misses_all) return full(at.shape, fill_value(options, array_.dtype()));
  const Array values = read_selection(array_, at.selection, at.index_arrays);
  if (options.mode != OutOfRange::fill || at.index_arrays.empty()) return reshape(values, at.shape);
  // Skipped reads give zero, so reading from all-true shows which they were.
  const Array was_read =
      read_selection(full(shape_of(array_), true), at.selection, at.index_arrays);
  return reshape(where(was_read, values, fill_value(options, array_.dtype())), at.shape);
}

Array At::set(Operand values, const IndexOptions& options) const {
  const CallSite site(values.location);
  return update(array_, indices_, Combine::set, values.array, options.mode);
}

Array At::add(Operand values, const IndexOptions& options) const {
  const CallSite site(values.location);
  return update(array_, indices_, Combine::add, values.array, options.mode);
}

Array At::subtract(Operand values, const IndexOptions& options) const {
  const CallSite site(values.location);
  const bool converts_first =
      !is_floating(values.array.dtype());  // so that negating wraps in the right width
  return add(-(converts_first ? adapt(values.array, array_.dtype()) : values.array), options);
}

Array At::multiply(Operand values, const IndexOptions& options) const {
  const CallSite site(values.location);
  return update(array_, indices_, Combine::multiply, values.array, options.mode);
}

Array At::divide(Operand values, const IndexOptions& options) const {
  const CallSite site(values.location);
  const DefaultDevice device(array_);
  Array x = strengthen(array_);
  promote("divide", Domain::floats, {&x, 1});
  const Array wide = widened(x);
  return narrowed(
      wide / update(ones_like(wide), indices_, Combine::multiply, values.array, options.mode), x);
}

Array At::min(Operand values, const IndexOptions& options) const {
  const CallSite site(values.location);
  return update(array_, indices_, Combine::min, values.array, options.mode);
}

Array At::max(Operand values, const IndexOptions& options) const {
  const CallSite site(values.location);
  return update(array_, indices_, Combine::max, values.array, options.mode);
}

Array take(Operand x, Operand indices, std::optional<std::int64_t> axis,
           const IndexOptions& options) {
  const CallSite site(x.location);
  if (indices.array.dtype() == bool_)
    fail("take needs integers, not {}. To choose by a mask, use compress", spec_of(indices.array));
  const Array source = axis ? x.array : ravel(x);
  std::vector<Index> entries(resolve_axis("take", axis.value_or(0), spec_of(source)), all);
  entries.emplace_back(indices.array);
  return At(source, entries).get(options);
}

Array take_along_axis(Operand x, Operand indices, std::int64_t axis, const IndexOptions& options) {
  const CallSite site(x.location);
  const DefaultDevice device(x.array);
  const Spec &spec = spec_of(x.array), &given = spec_of(indices.array);
  if (given.dtype == bool_) fail("take_along_axis needs integers, not {}", given);
  const Ints along = resolve_axes("take_along_axis", axis, spec);
  bool matches = given.shape.size() == spec.shape.size();
  for (std::size_t i = 0; matches && i < spec.shape.size(); ++i) {
    const Dim a = spec.shape[i], b = given.shape[i];
    matches = std::cmp_equal(i, along[0]) || a == b || a == 1 || b == 1 || may_be_equal(a, b);
  }
  if (!matches)
    fail("take_along_axis needs the indices {} to match {} on every axis but {}", given, spec,
         along[0]);
  std::vector<Index> entries;
  for (std::size_t i = 0; i < spec.shape.size(); ++i)
    entries.emplace_back(std::cmp_equal(i, along[0])
                             ? indices.array
                             : iota(spec.shape[i], i64, i, spec.shape.size()));
  return At(x.array, entries).get(options);
}

Array one_hot(Operand labels, Dim classes, std::optional<DType> dtype) {
  const CallSite site(labels.location);
  const DefaultDevice device(labels.array);
  const Spec& spec = spec_of(labels.array);
  if (!is_integer(spec.dtype)) fail("one_hot needs integer labels, not {}", spec);
  const DType common =
      itemsize(spec.dtype) == 8 ? i64 : promote_types(spec.dtype, position_dtype(classes));
  const Array column = expand_dims(cast(labels.array, common), -1);
  return noting_default(cast(column == iota(classes, common), dtype.value_or(default_float())),
                        dtype);
}

}  // namespace cotan
