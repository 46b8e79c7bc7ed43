// Reductions over the rows that share an id.
#include "ops/named_sizes.hpp"
#include "ops/selection.hpp"

#include <cotan/detail/choices.hpp>

namespace cotan {
namespace {

using namespace detail;

Dim count_segments(std::string_view op, const Array& ids) {
  if (shape_of(ids)[0] == 0) return 0;
  if (!try_stored(ids).has_value())
    fail("{} needs num_segments here, as the ids are not known until the program runs", op);
  return Dim(std::max<std::int64_t>(amax(ids).item<std::int64_t>(), -1)) + 1;
}

Array reduce_segments(std::string_view op, Combine combine, const Operand& data, const Array& given,
                      std::optional<Dim> num_segments, OutOfRange mode) {
  const CallSite site(data.location);
  const Array operands[] = {data.array, given};
  const DefaultDevice device(operands);
  const Spec& rows = spec_of(data.array);
  if (!is_integer(spec_of(given).dtype)) fail("{} needs integer ids, not {}", op, spec_of(given));
  const bool has_ranks = !rows.shape.empty() && shape_of(given).size() == 1;
  const Array ids = has_ranks ? with_size(op, given, 0, rows.shape[0]) : given;
  if (!has_ranks || shape_of(ids)[0] != rows.shape[0])
    fail("{} needs a vector with an id for each row of {}, not {}", op, rows, spec_of(given));

  const Dim count = num_segments ? *num_segments : count_segments(op, ids);
  if (known_at_most(count, -1)) fail("{} cannot make {} segments", op, count);
  Shape shape = rows.shape;
  shape[0] = count;
  const Scalar identity = loops::identity_of(reduction_of(combine), rows.dtype);
  const Array empty = broadcast_to(constant_like(identity, data.array), shape);

  Selection selection{{{Selection::Axis::Kind::indexed}}, 0, mode == OutOfRange::drop};
  for (const Dim size : std::span(shape).subspan(1))
    selection.axes.push_back({Selection::Axis::Kind::window, 0, 1, size});
  if (count == 0) {
    if (selection.may_skip || rows.shape[0] == 0) return empty;
    fail("{} has no segment for the rows of {}: every id is out of range", op, rows);
  }
  if (!selection.may_skip) assume_indexable(count, shape_of(ids));
  const Array places = checked_choice(ids, count, Choice::segment, mode);
  return update_selection(empty, selection, {&places, 1}, combine, data.array);
}

}  // namespace

Array segment_sum(Operand data, Operand segment_ids, std::optional<Dim> num_segments,
                  const IndexOptions& options) {
  return reduce_segments("segment_sum", Combine::add, data, segment_ids.array, num_segments,
                         options.mode);
}

Array segment_prod(Operand data, Operand segment_ids, std::optional<Dim> num_segments,
                   const IndexOptions& options) {
  return reduce_segments("segment_prod", Combine::multiply, data, segment_ids.array, num_segments,
                         options.mode);
}

Array segment_min(Operand data, Operand segment_ids, std::optional<Dim> num_segments,
                  const IndexOptions& options) {
  return reduce_segments("segment_min", Combine::min, data, segment_ids.array, num_segments,
                         options.mode);
}

Array segment_max(Operand data, Operand segment_ids, std::optional<Dim> num_segments,
                  const IndexOptions& options) {
  return reduce_segments("segment_max", Combine::max, data, segment_ids.array, num_segments,
                         options.mode);
}

}  // namespace cotan
