// Joining, splitting, repeating and padding.
#include "ops/composed/composed.hpp"

#include <cotan/assemble.hpp>
#include <cotan/cumulative.hpp>
#include <cotan/ravel_pytree.hpp>
#include <cotan/search.hpp>

#include <algorithm>

namespace cotan {

using namespace detail;

namespace {

constexpr std::int64_t most_parts = 1 << 20;

Array with_rank_at_least(Operand x, std::size_t rank) {
  Shape shape = x.array.shape(x.location);
  while (shape.size() < rank) shape.insert(0, 1);
  return reshape(std::move(x), shape);
}

Array as_columns(Operand x) {
  return x.array.ndim() < 2 ? reshape(x, {x.array.size(), 1}) : x.array;
}

Array join(const std::vector<Array>& arrays, Array (*prepare)(Operand), std::int64_t axis,
           Location location) {
  const CallSite site(location);
  std::vector<Array> parts = arrays;
  // First, so that a bare number takes the dtype of the others.
  if (!parts.empty()) promote("concatenate", Domain::any, parts);
  for (Array& part : parts) part = prepare(part);
  return concatenate(parts, axis);
}

Array entries(In x, std::size_t axis, Slice range) {
  std::vector<Index> index(axis, all);
  index.emplace_back(range);
  return At(x, index).get();
}

std::vector<Array> cut(std::string_view op, const Operand& x, const Sections& sections,
                       std::int64_t axis, bool allows_uneven) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  const std::size_t along = resolve_axis(op, axis, spec);
  std::vector<Array> parts;
  if (!sections.count()) {
    std::optional<Dim> start;
    for (const Dim stop : sections.cuts())
      parts.push_back(entries(x.array, along, {std::exchange(start, stop), stop}));
    parts.push_back(entries(x.array, along, {start, {}}));
    return parts;
  }

  const std::int64_t count = *sections.count();
  if (count < 1 || count > most_parts)
    fail("{} makes 1 to {} parts, not {}", op, most_parts, count);
  const Dim size = spec.shape[along];
  const std::optional<Dim> even = exact_quotient(size, count);
  if (!even && !size.is_constant())
    fail("{} needs {}, the size of axis {} of {}, to be a multiple of {}. Write it as a product",
         op, size, along, spec, count);
  if (!even && !allows_uneven)
    fail("split cannot cut axis {} of {} into {} equal parts. Use array_split", along, spec, count);
  const Dim shortest = size / count;
  const std::int64_t longer = size % count;
  for (std::int64_t i = 0; i < count; ++i)
    parts.push_back(slice_along(x.array, along, i * shortest + std::min(i, longer),
                                shortest + (i < longer ? 1 : 0)));
  return parts;
}

Array roll_along(In x, In shift, std::size_t axis) {
  const Dim size = shape_of(x)[axis];
  if (size == 0) return x;
  const Array reduced = mod(cast(shift, shift.dtype() == u64 ? u64 : i64), size);
  const auto along = static_cast<std::int64_t>(axis);
  if (const std::optional<Scalar> known = scalar_value(reduced); known && size.is_constant()) {
    const Dim wrapped = known->integer;
    return concatenate(
        {slice_along(x, axis, size - wrapped, wrapped), slice_along(x, axis, 0, size - wrapped)},
        along);
  }
  return take_unchecked(x, iota(size, i64) - cast(reduced, i64), along);  // negative ones wrap
}

Array roll_by_each(const Operand& x, std::span<const Array> shifts, const Axes& axes) {
  const Composing scope(x);
  Array rolled = axes.is_every() ? ravel(x) : x.array;
  const Ints along = resolve_axes("roll", axes, spec_of(rolled));
  if (shifts.size() != 1 && shifts.size() != along.size())
    fail("roll needs one shift, or one for each of its {} axes, not {}", along.size(),
         shifts.size());
  for (std::size_t i = 0; i < along.size(); ++i)
    rolled = roll_along(rolled, shifts[i % shifts.size()], along[i]);
  return reshape(rolled, shape_of(x.array));
}

// The entry of an axis that stands at each position outside it.
Array folded(In positions, Dim size, PadMode mode) {
  if (mode == PadMode::edge) return clip(positions, 0, size - 1);
  if (mode == PadMode::wrap) return mod(positions, size);
  const bool repeats_ends = mode == PadMode::symmetric;
  const Dim period = repeats_ends ? 2 * size : 2 * size - 2;
  const Array phase = mod(positions, maximum(period, 1));
  return where(phase < size, phase, (repeats_ends ? period - 1 : period) - phase);
}

Array extend(In x, std::size_t axis, const PadWidths::Pair& widths, PadMode mode) {
  if (widths.first == 0 && widths.second == 0) return x;
  const Dim size = shape_of(x)[axis];
  require_at_least("pad", "the size of an axis that it copies from", size, 1);
  const auto along = static_cast<std::int64_t>(axis);
  const auto margin = [&](Dim start, Dim count) {
    return take_unchecked(x, folded(iota(count, i64) + start, size, mode), along);
  };
  return concatenate({margin(-widths.first, widths.first), x, margin(size, widths.second)}, along);
}

}  // namespace

Array atleast_1d(Operand x) { return with_rank_at_least(std::move(x), 1); }
Array atleast_2d(Operand x) { return with_rank_at_least(std::move(x), 2); }
Array atleast_3d(Operand x) {
  const CallSite site(x.location);
  return x.array.ndim() < 3 ? expand_dims(atleast_2d(x), -1) : x.array;
}

Array vstack(const std::vector<Array>& arrays, Location location) {
  return join(arrays, atleast_2d, 0, location);
}
Array hstack(const std::vector<Array>& arrays, Location location) {
  return join(arrays, atleast_1d, !arrays.empty() && arrays[0].ndim(location) > 1 ? 1 : 0,
              location);
}
Array dstack(const std::vector<Array>& arrays, Location location) {
  return join(arrays, atleast_3d, 2, location);
}
Array column_stack(const std::vector<Array>& arrays, Location location) {
  return join(arrays, as_columns, 1, location);
}

Array append(Operand x, Operand values, std::optional<std::int64_t> axis) {
  const std::vector<Array> both{x.array, values.array};
  return axis ? concatenate(both, *axis, x.location) : join(both, ravel, 0, x.location);
}

std::vector<Array> split(Operand x, const Sections& sections, std::int64_t axis) {
  return cut("split", x, sections, axis, false);
}
std::vector<Array> array_split(Operand x, const Sections& sections, std::int64_t axis) {
  return cut("array_split", x, sections, axis, true);
}

std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays, Location location) {
  const Composing scope(arrays, location);
  std::vector<Array> results = arrays;
  unify_sizes("broadcast_arrays", results);
  OperandSpecs specs;
  for (const Array& x : results) specs.push_back(&spec_of(x));
  const Shape common = broadcast_operands("broadcast_arrays", specs);
  for (Array& x : results) x = broadcast_to(x, common);
  return results;
}

std::vector<Array> meshgrid(const std::vector<Array>& vectors, const MeshOptions& options,
                            Location location) {
  const CallSite site(location);
  const bool swaps = options.indexing == Indexing::xy && vectors.size() > 1;
  std::vector<Array> lines;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    require_vector("meshgrid", "each coordinate", vectors[i]);
    lines.push_back(along_axis(vectors[i], swaps && i < 2 ? 1 - i : i, vectors.size()));
  }
  return options.sparse ? lines : broadcast_arrays(lines);
}

std::pair<Array, Array> meshgrid(Operand x, Operand y, const MeshOptions& options) {
  const std::vector<Array> grids = meshgrid(std::vector{x.array, y.array}, options, x.location);
  return {grids[0], grids[1]};
}

Array tile(Operand x, const Shape& times) {
  const Composing scope(x);
  const Array source = with_rank_at_least(x, times.size());
  Shape shape = shape_of(source), single = shape, copied = shape;
  // From the last axis, so that a new one does not move those still to come.
  for (std::size_t back = 1; back <= times.size(); ++back) {
    const Dim count = times[times.size() - back];
    require_at_least("tile", "each count", count, 0);
    if (count == 1) continue;
    const std::size_t axis = shape.size() - back;
    single.insert(axis, 1);
    copied.insert(axis, count);
    shape[axis] *= count;
  }
  return reshape(broadcast_to(reshape(source, single), copied), shape);
}

Array repeat(Operand x, Operand counts, std::optional<std::int64_t> axis,
             const RepeatOptions& options) {
  const Composing scope(x, counts);
  const Array source = flattened_unless(axis, x.array);
  const auto along =
      static_cast<std::int64_t>(resolve_axis("repeat", axis.value_or(0), spec_of(source)));
  const Dim size = source.shape(along);
  require_integers("repeat", "the counts", counts.array);
  if (known_anywhere(counts < 0)) fail("repeat cannot take a negative count");

  const bool is_uniform = counts.array.size() == 1;
  if (const std::optional<Dim> count = is_uniform ? known_size(reshape(counts, {})) : std::nullopt;
      count && !options.total_repeat_length) {
    Shape copied = shape_of(source), shape = copied;
    copied.insert(along + 1, *count);
    shape[along] *= *count;
    return reshape(broadcast_to(expand_dims(source, along + 1), copied), shape);
  }

  if (!is_uniform) require_vector("repeat", "the counts", counts.array);
  const Array each =
      maximum(cast(is_uniform ? broadcast_to(reshape(counts, {}), {size})
                              : require_size("repeat", "the counts", counts.array, 0, size),
                   i64),
              0);
  const Dim length =
      result_length("repeat", "total_repeat_length", options.total_repeat_length, sum(each));
  return take_unchecked(
      source, searchsorted(cumsum(each), iota(length, i64), {.side = Side::right}), along);
}

Array roll(Operand x, Operand shift, const Axes& axes) {
  const CallSite site(x.location);
  require_integers("roll", "the shift", shift.array);
  if (shift.array.ndim() == 0) return roll_by_each(x, {&shift.array, 1}, axes);
  require_vector("roll", "the shifts", shift.array);
  return roll_by_each(x, unstack(shift), axes);
}

Array roll(Operand x, std::initializer_list<std::int64_t> shifts, const Axes& axes) {
  return roll_by_each(x, std::vector<Array>(shifts.begin(), shifts.end()), axes);
}

Array rot90(Operand x, std::int64_t turns, const Axes& axes) {
  const CallSite site(x.location);
  const Ints plane = resolve_axes("rot90", axes, spec_of(x.array));
  if (plane.size() != 2) fail("rot90 needs two axes, not {}", plane.size());
  if (turns % 2 == 0) return turns % 4 == 0 ? x.array : flip(x, axes);
  return swapaxes(flip(x, plane[(turns & 3) == 1 ? 1 : 0]), plane[0], plane[1]);
}

Array pad(Operand x, const PadWidths& widths, const PadOptions& options) {
  const Composing scope(x);
  const Spec& spec = spec_of(x.array);
  const std::span<const PadWidths::Pair> pairs = widths.pairs();
  if (pairs.size() != 1 && pairs.size() != spec.shape.size())
    fail("pad needs one pair of widths, or one for each axis of {}, not {}", spec, pairs.size());
  for (const auto& [before, after] : pairs)
    for (const Dim width : {before, after}) require_at_least("pad", "each width", width, 0);

  if (options.mode != PadMode::constant) {
    if (options.constant_values.has_value())
      fail("pad takes constant_values only with PadMode::constant");
    Array padded = x.array;
    for (std::size_t axis = 0; axis < spec.shape.size(); ++axis)
      padded = extend(padded, axis, pairs[axis % pairs.size()], options.mode);
    return padded;
  }

  Shape shape = spec.shape;
  std::vector<Index> middle;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [before, after] = pairs[axis % pairs.size()];
    middle.emplace_back(slice(before, before + shape[axis]));
    shape[axis] += before + after;
  }
  const Array margin = scalar_option("pad", "constant_values", options.constant_values, x.array);
  return At(full(shape, margin), middle).set(x);
}

Array detail::join_leaves(std::span<const Array> leaves, Location location) {
  const Composing scope(leaves, location);
  return leaves.empty() ? zeros({0}) : join({leaves.begin(), leaves.end()}, ravel, 0, location);
}

std::vector<Array> detail::split_leaves(const Operand& flat, std::span<const Spec> leaves) {
  const CallSite site(flat.location);
  Dim total = 0;
  for (const Spec& leaf : leaves) total += leaf.shape.count();
  require_vector("unravel", "the elements of the tree", flat.array);
  const Array elements = require_size("unravel", "its vector", flat.array, 0, total);

  std::vector<Array> results;
  Dim start = 0;
  for (const Spec& leaf : leaves) {
    const Array own = slice_along(elements, 0, start, leaf.shape.count());
    results.push_back(cast(reshape(own, leaf.shape), leaf.dtype));
    start += leaf.shape.count();
  }
  return results;
}

}  // namespace cotan
