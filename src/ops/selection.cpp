#include "ops/selection.hpp"

#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"
#include "ops/scatter_slopes.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using loops::Value;
using Kind = Selection::Axis::Kind;

Params encode(const Selection& selection, Combine combine = Combine::set) {
  Params params{{static_cast<std::int64_t>(combine),
                 static_cast<std::int64_t>(selection.index_axis), selection.may_skip ? 1 : 0}};
  for (const Selection::Axis& axis : selection.axes) {
    params.ints.push_back(static_cast<std::int64_t>(axis.kind));
    params.dims.append(Shape{axis.start, axis.step, axis.count});
  }
  return params;
}

// The shape of the index arrays, which are the operands from `first` on.
Shape index_shape(const Lowering& at, std::size_t first) {
  Shape shape;
  for (std::size_t i = first; i < at.operand_count(); ++i)
    shape = *try_broadcast(shape, at.operand(i).shape);
  return shape;
}

// The index arrays' values at one position.
struct IndexValues {
  loops::Values values;
  Value is_wanted;  // exists only where an index may say to skip

  IndexValues() = default;
  IndexValues(Lowering& at, const Selection& selection, std::size_t first,
              const Position& position) {
    for (std::size_t i = first; i < at.operand_count(); ++i) {
      const Value index = at.read_broadcast(i, position);
      values.push_back(selection.may_skip ? max(index, 0) : index);
      if (selection.may_skip)
        is_wanted = is_wanted.exists() ? is_wanted & (index >= 0) : index >= 0;
    }
  }
};

Position array_position(const Selection& selection, const Position& windows,
                        const IndexValues& indices) {
  Position position;
  std::size_t next_window = 0, next_index = 0;
  for (const Selection::Axis& axis : selection.axes) {
    if (axis.kind == Kind::indexed)
      position.push_back(affine(indices.values[next_index++]));
    else if (axis.kind == Kind::point)
      position.push_back({axis.start});
    else
      position.push_back(windows[next_window++] * axis.step + loops::Affine{axis.start});
  }
  return position;
}

// A position in what is selected, as one in the windows and one among the indices.
std::pair<Position, Position> split(const Selection& selection, const Position& position,
                                    std::size_t index_rank) {
  Position windows, among_indices;
  for (std::size_t axis = 0; axis < position.size(); ++axis)
    (axis - selection.index_axis < index_rank ? among_indices : windows).push_back(position[axis]);
  return {windows, among_indices};
}

Specs infer_read(const OperandSpecs& in, const Params& params) {
  return {{in[0]->dtype,
           selection_of(params).shape(broadcast_operands("indexing", std::span(in).subspan(1)))}};
}

void transpose_read(Transposition& op, const RegionTransforms& /*unused*/) {
  const Array total = op.take(0);
  op.add(0,
         update_selection(total.has_value() ? total : zeros_of(op.spec(0)), selection_of(op.params),
                          op.operands.subspan(1), Combine::add, op.cotangent()));
}

// A Selection and its indices, for a batch of lanes.
struct BatchedSelection {
  Selection selection;
  Arrays indices;
  std::size_t lane_rank = 0;   // of what it selects in one lane
  std::size_t batch_axis = 0;  // in what it selects in all

  // The index arrays are the operands from `first` on.
  BatchedSelection(const Batching& op, std::size_t first, bool is_array_batched)
      : selection(selection_of(op.params)), indices(op.operands.subspan(first)) {
    const Shape common = broadcast_operands("indexing", std::span(op.specs).subspan(first));
    lane_rank = selection.shape(common).size();
    if (std::find(op.is_batched.begin() + static_cast<std::ptrdiff_t>(first), op.is_batched.end(),
                  true) == op.is_batched.end()) {
      selection.axes.insert(0, {Kind::window, 0, 1, op.size});
      ++selection.index_axis;
      return;
    }
    batch_axis = selection.index_axis;
    for (std::size_t i = 0; i < indices.size(); ++i)
      if (op.is_batched[first + i]) indices[i] = with_lane_rank(indices[i], common.size());
    if (!is_array_batched) return;
    selection.axes.insert(0, {Kind::indexed});
    indices.insert(0, iota(op.size, i64, 0, common.size() + 1));
  }
};

Array batch_read(const Batching& op) {
  const BatchedSelection batched(op, 1, op.is_batched[0]);
  return moveaxis(read_selection(op[0], batched.selection, batched.indices),
                  static_cast<std::int64_t>(batched.batch_axis), 0);
}

Array batch_update(const Batching& op) {
  const BatchedSelection batched(op, 2, true);
  const Array values =
      with_lane_rank(op.is_batched[1] ? op[1] : expand_dims(op[1], 0), batched.lane_rank);
  return update_selection(op.spread(0), batched.selection, batched.indices, combine_of(op.params),
                          moveaxis(values, 0, static_cast<std::int64_t>(batched.batch_axis)));
}

const Primitive slice_p{
    .name = "slice",
    .infer = infer_read,
    .jvp = linear_jvp,
    .transpose = transpose_read,
    .batch = batch_read,
    .lowering = {.view =
                     [](const Lowering& at, const Position& position) {
                       return array_position(selection_of(at.params()), position, {});
                     }},
};

Value lower_gather(Lowering& at, const Position& position) {
  const Selection selection = selection_of(at.params());
  const auto [windows, among_indices] = split(selection, position, index_shape(at, 1).size());
  const IndexValues indices(at, selection, 1, among_indices);
  const Value element = at.read(0, array_position(selection, windows, indices));
  return indices.is_wanted.exists() ? select(indices.is_wanted, element, 0) : element;
}

const Primitive gather_p{
    .name = "gather",
    .infer = infer_read,
    .jvp = linear_jvp,
    .transpose = transpose_read,
    .batch = batch_read,
    .lowering = {.element = lower_gather, .cost = 3},
    .takes_halves = true,
};

// Where no other thread writes at the same time.
void store_combined(Combine how, const loops::Address& target, Value value) {
  loops::Builder& out = *value.builder;
  out.store(target,
            how == Combine::set ? value : combine(reduction_of(how), out.load(target), value));
}

// Indices may repeat, so they are taken in order. The window at each is parallel.
void lower_update(Lowering& at) {
  const Selection selection = selection_of(at.params());
  loops::Builder& out = at.out();
  const Value buffer = at.result_buffer();
  at.for_each(loops::LoopKind::serial, index_shape(at, 2), [&](const Position& among_indices) {
    const IndexValues indices(at, selection, 2, among_indices);
    out.branch(indices.is_wanted.exists() ? indices.is_wanted : out.constant(true, bool_), [&] {
      at.for_each(loops::LoopKind::parallel, selection.shape({}), [&](const Position& windows) {
        Position source = windows;
        for (std::size_t i = 0; i < among_indices.size(); ++i)
          source.insert(selection.index_axis + i, among_indices[i]);
        const Value value = at.read_broadcast(1, source);
        const loops::Address target{
            buffer, flat_index(array_position(selection, windows, indices), at.result().shape)};
        store_combined(combine_of(at.params()), target, value);
      });
    });
  });
}

// Every element at once. Of the writes to one place only the last one stores, and updates of any
// other kind are atomic.
class ParallelUpdate {
 public:
  explicit ParallelUpdate(Lowering& at)
      : at_(at),
        out_(at.out()),
        selection_(selection_of(at.params())),
        among_(index_shape(at, 2)) {}

  void write() {
    const Combine how = combine_of(at_.params());
    const bool may_repeat = among_.count() != 1;
    if (may_repeat && how == Combine::set) choose_winners();
    const Value buffer = at_.result_buffer();
    at_.for_each(loops::LoopKind::parallel, selection_.shape(among_), [&](const Position& source) {
      Position windows, among_indices;
      std::tie(windows, among_indices) = split(selection_, source, among_.size());
      const IndexValues indices(at_, selection_, 2, among_indices);
      const Value value = at_.read_broadcast(1, source);
      const loops::Address target{
          buffer, flat_index(array_position(selection_, windows, indices), at_.result().shape)};
      out_.branch(is_wanted(indices), [&] {
        if (!may_repeat)
          store_combined(how, target, value);
        else if (how != Combine::set)
          out_.atomic(reduction_of(how), target, value);
        else
          out_.branch(out_.load(winner(indices)) == turn(among_indices),
                      [&] { out_.store(target, value); });
      });
    });
  }

 private:
  Value is_wanted(const IndexValues& indices) {
    return indices.is_wanted.exists() ? indices.is_wanted : out_.constant(true, bool_);
  }
  Value turn(const Position& among_indices) {
    return out_.value_of(flat_index(among_indices, among_));
  }

  loops::Address winner(const IndexValues& indices) {
    Position position;
    for (const Value index : indices.values) position.push_back(affine(index));
    return {winners_, flat_index(position, indexed_sizes_)};
  }

  // Only the entries that an index names are touched, so a few writes cost little.
  void choose_winners() {
    for (std::size_t axis = 0; axis < selection_.axes.size(); ++axis)
      if (selection_.axes[axis].kind == Kind::indexed)
        indexed_sizes_.push_back(at_.result().shape[axis]);
    winners_ = out_.allocate(i64, indexed_sizes_.count(), loops::Space::workspace);
    for (const bool clears : {true, false})
      at_.for_each(loops::LoopKind::parallel, among_, [&](const Position& among_indices) {
        const IndexValues indices(at_, selection_, 2, among_indices);
        out_.branch(is_wanted(indices), [&] {
          if (clears)
            out_.store(winner(indices), out_.size(0));
          else
            out_.atomic(loops::Reduction::max, winner(indices), turn(among_indices));
        });
      });
  }

  Lowering& at_;
  loops::Builder& out_;
  Selection selection_;
  Shape among_, indexed_sizes_;
  Value winners_;  // the last turn that writes at each combination of indices
};

// Marks, in the selection's shape, the writes that no later one covers.
Array last_writes(const Shape& shape, const Selection& selection, std::span<const Array> indices,
                  const Shape& among_indices) {
  Selection indexed_only{{}, 0, selection.may_skip};
  Shape sizes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (selection.axes[axis].kind == Kind::indexed) {
      indexed_only.axes.push_back(selection.axes[axis]);
      sizes.push_back(shape[axis]);
    }
  const Array turns = reshape(iota(among_indices.count(), i64), among_indices);
  const Array winners =
      update_selection(zeros_of({i64, sizes}), indexed_only, indices, Combine::set, turns);
  Selection unit_windows = selection;
  for (Selection::Axis& axis : unit_windows.axes) axis.count = 1;
  return reshape(read_selection(winners, indexed_only, indices) == turns,
                 unit_windows.shape(among_indices));
}

void transpose_update(Transposition& op, const RegionTransforms& /*unused*/) {
  const Selection selection = selection_of(op.params);
  const std::span<const Array> indices = op.operands.subspan(2);
  const bool overwrites = combine_of(op.params) == Combine::set;
  const Array& cotangent = op.cotangent();
  if (op.is_linear(1)) {
    Shape among_indices;
    for (const Array& index : indices)
      among_indices = broadcast_shapes(among_indices, shape_of(index));
    const Array read = read_selection(cotangent, selection, indices);
    const bool may_repeat = overwrites && among_indices.count() != 1;
    op.add(1,
           may_repeat
               ? where(last_writes(shape_of(cotangent), selection, indices, among_indices), read, 0)
               : read);
  }
  if (op.is_linear(0))
    op.add(0, overwrites ? update_selection(cotangent, selection, indices, Combine::set,
                                            constant_like(0, cotangent))
                         : cotangent);
}

Array update_jvp(const Tangents& op) {
  const Combine how = combine_of(op.params);
  if (how == Combine::multiply) return multiplying_update_jvp(op);
  if (how == Combine::min || how == Combine::max) return extreme_update_jvp(op);
  if (how == Combine::add && !op.tangents[1].has_value()) return op.tangents[0];
  Arrays operands(op.operands);
  operands[0] = or_zeros(op.tangents[0], spec_of(op[0]));
  operands[1] = op.tangents[1].has_value() ? op.tangents[1] : constant_like(0, op[1]);
  return bind_one(op.primitive, operands, op.params);
}

// Its operands are the array, the values and the indices.
const Primitive update_p{
    .name = "update",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
    .jvp = update_jvp,
    .transpose = transpose_update,
    .batch = batch_update,
    .lowering = {.kernel = lower_update,
                 .gpu_kernel = [](Lowering& at) { ParallelUpdate(at).write(); },
                 .updates_first_operand = true},
    .takes_halves = true,
};

const Savable selection_primitives{&slice_p, &gather_p, &update_p};

bool is_whole(const Selection& selection, const Shape& shape) {
  return std::ranges::equal(selection.axes, shape, [](const Selection::Axis& axis, Dim size) {
    return axis.kind != Kind::indexed && axis.count == size && (axis.step == 1 || size == 1);
  });
}

Array combined(Combine how, const Array& old, const Array& values) {
  switch (how) {
    case Combine::set: break;
    case Combine::add: return old + values;
    case Combine::multiply: return old * values;
    case Combine::min: return minimum(old, values);
    case Combine::max: return maximum(old, values);
  }
  return values;
}

}  // namespace

loops::Reduction reduction_of(Combine combine) {
  using enum loops::Reduction;
  return combine == Combine::add        ? sum
         : combine == Combine::multiply ? product
         : combine == Combine::min      ? min
                                        : max;
}

Combine combine_of(const Params& params) { return static_cast<Combine>(params.ints[0]); }

Selection selection_of(const Params& params) {
  Selection selection{{}, static_cast<std::size_t>(params.ints[1]), params.ints[2] != 0};
  for (std::size_t axis = 0; 3 * axis < params.dims.size(); ++axis)
    selection.axes.push_back({static_cast<Kind>(params.ints[3 + axis]), params.dims[3 * axis],
                              params.dims[3 * axis + 1], params.dims[3 * axis + 2]});
  return selection;
}

Shape Selection::shape(const Shape& indices) const {
  Shape result;
  for (const Axis& axis : axes)
    if (axis.kind == Kind::window) result.push_back(axis.count);
  for (std::size_t i = 0; i < indices.size(); ++i) result.insert(index_axis + i, indices[i]);
  return result;
}

Array read_selection(const Array& x, const Selection& selection, std::span<const Array> indices) {
  if (is_whole(selection, shape_of(x))) return reshape(x, selection.shape({}));
  // A skipped read still loads the first entry.
  for (std::size_t axis = 0, next = 0; selection.may_skip && axis < selection.axes.size(); ++axis)
    if (selection.axes[axis].kind == Kind::indexed)
      assume_indexable(shape_of(x)[axis], shape_of(indices[next++]));
  Arrays operands{x};
  operands.append(indices);
  return bind_one(indices.empty() ? slice_p : gather_p, operands, encode(selection));
}

Array update_selection(const Array& x, const Selection& selection, std::span<const Array> indices,
                       Combine combine, const Array& values) {
  if (is_whole(selection, shape_of(x)))
    return combined(combine, x, reshape(broadcast_to(values, selection.shape({})), shape_of(x)));
  // Where no index can repeat, a read and a write have a derivative that costs no more than they
  // do.
  const auto is_single = [](const Array& index) { return shape_of(index).count() == 1; };
  if (combine > Combine::add && !selection.may_skip && std::ranges::all_of(indices, is_single))
    return update_selection(x, selection, indices, Combine::set,
                            combined(combine, read_selection(x, selection, indices), values));
  if (combine != Combine::set && is_half(spec_of(x).dtype))
    return narrowed(update_selection(widened(x), selection, indices, combine, widened(values)), x);
  Arrays operands{x, values};
  operands.append(indices);
  return bind_one(update_p, operands, encode(selection, combine));
}

Array slice_along(const Array& x, std::size_t axis, Dim start, Dim count, Dim step) {
  Selection selection;
  for (const Dim size : shape_of(x)) selection.axes.push_back({Kind::window, 0, 1, size});
  selection.axes[axis] = {Kind::window, start, step, count};
  return read_selection(x, selection, {});
}

}  // namespace cotan::detail
