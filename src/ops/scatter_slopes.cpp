#include "ops/scatter_slopes.hpp"

#include "ops/cumulative.hpp"

namespace cotan::detail {
namespace {

// The parts of an update, and other ops at the same places.
struct Update {
  const Array &array, &values;
  std::span<const Array> indices;
  Selection selection;

  explicit Update(const Application& op)
      : array(op[0]),
        values(op[1]),
        indices(op.operands.subspan(2)),
        selection(selection_of(op.params)) {}

  [[nodiscard]] Array read(const Array& x) const { return read_selection(x, selection, indices); }
  /// Either may be an empty handle, for zeros.
  [[nodiscard]] Array add(const Array& x, const Array& terms) const {
    if (!terms.has_value()) return x;
    return update_selection(or_zeros(x, spec_of(array)), selection, indices, Combine::add, terms);
  }
};

// A number for each combination of indices, or -1 where the update is skipped.
Array places_of(const Update& update) {
  Array places = make_scalar(0, {i64});
  const Array* index = update.indices.data();
  for (std::size_t axis = 0; axis < update.selection.axes.size(); ++axis) {
    if (update.selection.axes[axis].kind != Selection::Axis::Kind::indexed) continue;
    places = where(minimum(places, *index) < 0, -1, places * shape_of(update.array)[axis] + *index);
    ++index;
  }
  return places;
}

// For each value, the product of the others that go to its place. Sorted by place they are runs,
// and that is the product of those before it in its run and of those after it.
Array products_of_others(const Update& update) {
  const Selection& selection = update.selection;
  const Array places = places_of(update), order = argsort(ravel(places));
  const Shape shape = selection.shape(shape_of(places));
  const auto in_order = [](const Array& x, const Array& positions, std::size_t axis) {
    return take(x, positions, axis, {.mode = OutOfRange::clip});
  };
  const Array runs = in_order(ravel(places), order, 0);
  const Array values =
      in_order(reshape(broadcast_to(update.values, shape), selection.shape(shape_of(order))), order,
               selection.index_axis);

  Shape column = shape_of(order);
  while (selection.index_axis + column.size() < shape_of(values).size()) column.push_back(1);
  const auto product_so_far = [&](bool is_reverse) {
    const Direction direction{selection.index_axis, is_reverse};
    const Array starts = broadcast_to(reshape(runs != previous(runs, -2, {0, is_reverse}), column),
                                      shape_of(values));
    return recurrence(cast(starts, spec_of(values).dtype),
                      where(starts, 0, previous(values, 0, direction)), direction);
  };
  const Array others = scale(product_so_far(false), product_so_far(true));
  return reshape(in_order(others, argsort(order), selection.index_axis), shape);
}

}  // namespace

Array multiplying_update_jvp(const Tangents& op) {
  const Update update(op);
  Array of_array, of_values;
  if (op.tangents[0].has_value()) {
    const Array ones = broadcast_to(constant_like(1, update.array), shape_of(update.array));
    of_array = scale(op.tangents[0], update_selection(ones, update.selection, update.indices,
                                                      Combine::multiply, update.values));
  }
  if (op.tangents[1].has_value())
    of_values = scale(op.tangents[1], scale(update.read(update.array), products_of_others(update)));
  return update.add(of_array, of_values);
}

Array extreme_update_jvp(const Tangents& op) {
  const Update update(op);
  const auto wins = [](const Array& x, const Array& result) {
    return cast((x == result) | isnan(x), spec_of(x).dtype);
  };
  const Array array_wins = wins(update.array, op.result);
  const Array value_wins = wins(update.values, update.read(op.result));
  return scale(update.add(scale(op.tangents[0], array_wins), scale(op.tangents[1], value_wins)),
               1 / update.add(array_wins, value_wins));
}

}  // namespace cotan::detail
