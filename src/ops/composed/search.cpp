// Binary search, and results whose length depends on the data.
#include "ops/composed/composed.hpp"
#include "ops/composed/mask.hpp"
#include "ops/loop.hpp"
#include "ops/selection.hpp"

#include <cotan/cumulative.hpp>
#include <cotan/numeric.hpp>
#include <cotan/search.hpp>

#include <bit>

namespace cotan {

using namespace detail;

namespace {

// The order of `sort`.
Array precedes(In a, In b) {
  return is_floating(a.dtype()) ? (a < b) | (isnan(b) & ~isnan(a)) : a < b;
}

// Decides the bits of each rank from the highest. Unrolled, all the steps fuse into one kernel.
Array binary_search(In sorted, In values, Side side) {
  const Dim size = sorted.size();
  const auto step = [&](In rank, In stride) {
    const Array further = rank + stride, other = take_unchecked(sorted, further - 1);
    const Array passes = side == Side::left ? precedes(other, values) : ~precedes(values, other);
    return where(passes & (further <= size), further, rank);
  };

  Array rank = zeros(shape_of(values), position_dtype(size));
  if (size.is_constant()) {
    for (auto stride = std::bit_floor<std::uint64_t>(size.value()); stride > 0; stride /= 2)
      rank = step(rank, stride);
    return rank;
  }
  const Loop bits{
      .form = {.is_reverse = true}, .count = 64 - clz(cast(size, i64)), .carries = {rank}};
  return bind_loop(bits,
                   [&](In bit, std::span<const Array> carries, std::span<const Array>) {
                     return Arrays{step(carries[0], cast(left_shift(1, bit), rank.dtype()))};
                   })
      .carries[0];
}

// The first `count` positions at which a vector is true. Its size stands for those that it lacks.
Array true_positions(In mask, Dim count) {
  const Dim size = mask.size();
  const DType dtype = position_dtype(size);
  const Array slots = where(mask, cumsum(cast(mask, i64)) - 1, count);
  return full({count}, size, dtype).at(slots).set(iota(size, dtype), {.mode = OutOfRange::drop});
}

Array found_positions(std::string_view op, In condition, const SizeOptions& options) {
  const Array mask = cast(ravel(condition), bool_);
  return true_positions(mask, result_length(op, "size", options.size, sum(cast(mask, i64))));
}

std::vector<Array> unravelled(Array positions, const Shape& shape) {
  std::vector<Array> indices(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    indices[axis] = mod(positions, shape[axis]);
    positions = floor_divide(positions, shape[axis]);
  }
  if (!indices.empty()) indices[0] = positions;
  return indices;
}

std::vector<Array> nonzero_indices(std::string_view op, const Operand& x,
                                   const SizeOptions& options) {
  const Composing scope(x);
  if (x.array.ndim() == 0) fail("{} needs at least one axis, not {}", op, spec_of(x.array));
  const Array positions = found_positions(op, x.array, options);
  const Array padding = scalar_option(op, "fill_value", options.fill_value, positions);
  std::vector<Array> indices = unravelled(positions, shape_of(x.array));
  if (options.size)
    for (Array& index : indices) index = where(positions < x.array.size(), index, padding);
  return indices;
}

Array kept_entries(std::string_view op, In condition, In x, std::int64_t axis,
                   const SizeOptions& options) {
  const Dim size = shape_of(x)[resolve_axis(op, axis, spec_of(x))];
  require_vector(op, "the condition", condition);
  const Array positions =
      found_positions(op, require_size(op, "the condition", condition, 0, size), options);
  return take(x, positions, axis,
              {.mode = options.size ? OutOfRange::fill : OutOfRange::clip,
               .fill_value = scalar_option(op, "fill_value", options.fill_value, x)});
}

// The entries of an array, sorted into runs of equal ones.
class Runs {
 public:
  Runs(std::string_view op, const Operand& x, const UniqueOptions& options, bool merges_nans)
      : scope_(x), op_(op), options_(options), shape_(shape_of(x.array)) {
    const Array source = flattened_unless(options.axis, x.array);
    axis_ = static_cast<std::int64_t>(resolve_axis(op, options.axis.value_or(0), spec_of(source)));
    entries_ = moveaxis(source, axis_, 0);
    size_ = entries_.shape(0);
    const Dim width = reduced_shape(shape_of(entries_), {0}, false).count();
    if (!width.is_constant())
      fail("{} along an axis needs the other sizes of {} to be numbers", op, spec_of(x.array));
    const Array rows = reshape(stop_gradient(entries_), {size_, width});

    // Stable sorts, from the last column to the first, leave the rows in dictionary order.
    const Array counter = iota(size_, position_dtype(size_));
    order_ = counter;
    for (std::int64_t column = width; column-- > 0;) {
      const Array keys = rows(all, column);
      order_ = column == width - 1 ? argsort(keys)
                                   : take_unchecked(order_, argsort(take_unchecked(keys, order_)));
    }

    const Array own = take_unchecked(rows, order_), previous = take_unchecked(own, counter - 1);
    Array differs = own != previous;
    if (options.equal_nan.value_or(merges_nans))
      differs = differs & ~(isnan(own) & isnan(previous));
    starts_run_ = any(differs, 1) | (counter == 0);
    count_ = result_length(op, "size", options.size, sum(cast(starts_run_, i64)));
    bounds_ = true_positions(starts_run_, count_ + 1);
  }

  [[nodiscard]] Array values() const {
    Array found = read(entries_, indices());
    const Array padding = scalar_option(op_, "fill_value", options_.fill_value, found);
    if (options_.fill_value.has_value())
      found = where(along_axis(starts() < size_, 0, found.ndim()), found, padding);
    return moveaxis(found, 0, axis_);
  }
  [[nodiscard]] Array indices() const { return read(order_, where(starts() < size_, starts(), 0)); }
  [[nodiscard]] Array counts() const { return slice_along(bounds_, 0, 1, count_) - starts(); }
  [[nodiscard]] Array inverse_indices() const {
    const Array runs = cumsum(cast(starts_run_, order_.dtype())) - 1;
    const Array inverse = zeros_like(order_).at(order_).set(runs, {.mode = OutOfRange::drop});
    return options_.axis ? inverse : reshape(inverse, shape_);
  }

 private:
  [[nodiscard]] Array starts() const { return slice_along(bounds_, 0, 0, count_); }
  // With no entries at all, the padding is zeros.
  [[nodiscard]] Array read(In x, In positions) const {
    return take(x, positions, 0,
                {.mode = size_ == 0 ? OutOfRange::fill : OutOfRange::clip, .fill_value = 0});
  }

  Composing scope_;
  std::string_view op_;
  const UniqueOptions& options_;
  Shape shape_;
  std::int64_t axis_;
  Dim size_, count_;  // of entries, and of runs with the padding
  Array entries_, order_, starts_run_, bounds_;
};

}  // namespace

Array searchsorted(Operand sorted, Operand values, const SearchOptions& options) {
  const Composing scope(sorted, values);
  require_vector("searchsorted", "the sorted array", sorted.array);
  Array both[] = {stop_gradient(sorted), stop_gradient(values)};
  promote("searchsorted", Domain::any, both);
  if (options.sorter.has_value()) {
    require_vector("searchsorted", "the sorter", options.sorter);
    both[0] = take(both[0], require_size("searchsorted", "the sorter", options.sorter, 0,
                                         sorted.array.size()));
  }
  return binary_search(widened(both[0]), widened(both[1]), options.side);
}

Array digitize(Operand x, Operand edges, const DigitizeOptions& options) {
  const Composing scope(x, edges);
  require_vector("digitize", "the edges", edges.array);
  const Dim count = edges.array.size();
  if (count == 0) return searchsorted(edges, x);
  const Array descends = edges.array(-1) < edges.array(0);
  const Array rank = searchsorted(where(descends, flip(edges), edges), x,
                                  {.side = options.right ? Side::left : Side::right});
  return where(descends, count - rank, rank);
}

Array isin(Operand x, Operand candidates) {
  const Composing scope(x, candidates);
  if (candidates.array.size() == 0) return full(shape_of(x.array), false);
  Array both[] = {stop_gradient(x), stop_gradient(candidates)};
  promote("isin", Domain::any, both);
  const Array sorted = sort(ravel(both[1]));
  return take_unchecked(sorted, searchsorted(sorted, both[0])) == both[0];
}

std::vector<Array> unravel_index(Operand positions, const Shape& shape) {
  const Composing scope(positions);
  check_size({bool_, shape});
  require_integers("unravel_index", "the positions", positions.array);
  const Array checked = checked_index(positions.array, shape.count(), OutOfRange::error);
  return unravelled(cast(checked, position_dtype(shape.count())), shape);
}

Array ravel_multi_index(const std::vector<Array>& indices, const Shape& shape, Location location) {
  const Composing scope(indices, location);
  check_size({bool_, shape});
  if (indices.size() != shape.size())
    fail("ravel_multi_index needs an index for each axis of {}, not {}", shape, indices.size());
  Array position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    require_integers("ravel_multi_index", "each index", indices[axis]);
    position =
        position * shape[axis] + checked_index(indices[axis], shape[axis], OutOfRange::error);
  }
  return cast(position, position_dtype(shape.count()));
}

std::vector<Array> nonzero(Operand x, const SizeOptions& options) {
  return nonzero_indices("nonzero", x, options);
}
Array argwhere(Operand x, const SizeOptions& options) {
  return stack(nonzero_indices("argwhere", x, options), 1, x.location);
}
Array flatnonzero(Operand x, const SizeOptions& options) {
  return nonzero_indices("flatnonzero", {ravel(x), x.location}, options)[0];
}

Array compress(Operand condition, Operand x, std::optional<std::int64_t> axis,
               const SizeOptions& options) {
  const Composing scope(condition, x);
  return kept_entries("compress", condition.array, flattened_unless(axis, x.array),
                      axis.value_or(0), options);
}

Array extract(Operand condition, Operand x, const SizeOptions& options) {
  const Composing scope(condition, x);
  return kept_entries("extract", ravel(condition), ravel(x), 0, options);
}

Array unique(Operand x, const UniqueOptions& options) {
  return Runs("unique", x, options, true).values();
}
Array unique_values(Operand x, const UniqueOptions& options) {
  return Runs("unique_values", x, options, false).values();
}
UniqueCounts unique_counts(Operand x, const UniqueOptions& options) {
  const Runs runs("unique_counts", x, options, false);
  return {runs.values(), runs.counts()};
}
UniqueInverse unique_inverse(Operand x, const UniqueOptions& options) {
  const Runs runs("unique_inverse", x, options, false);
  return {runs.values(), runs.inverse_indices()};
}
UniqueAll unique_all(Operand x, const UniqueOptions& options) {
  const Runs runs("unique_all", x, options, false);
  return {runs.values(), runs.indices(), runs.inverse_indices(), runs.counts()};
}

std::vector<Array> detail::mask_indices(In mask, const Spec& array, std::size_t first_axis) {
  for (std::size_t axis = 0; axis < shape_of(mask).size(); ++axis)
    if (shape_of(mask)[axis] != array.shape[first_axis + axis])
      fail("the mask {} does not match {} from axis {} on", spec_of(mask), array, first_axis);
  const std::optional<Dim> count = known_size(sum(cast(mask, i64)));
  if (!count)
    fail(
        "how many elements the mask {} selects depends on values that are being traced. Use where, "
        "or compress with a size",
        spec_of(mask));
  return unravelled(true_positions(ravel(mask), *count), shape_of(mask));
}

}  // namespace cotan
