// What makes a user's indices safe to use.
#include "ops/selection.hpp"

namespace cotan::detail {
namespace {

using loops::Value;

constexpr const char* segment_message =
    "the id {} is out of range for {} segments. To leave out its row, pass the mode "
    "OutOfRange::drop";

Value lower_checked_index(Lowering& at, const Position& position) {
  const Value given = at.read(0, position), size = at.out().size(at.params().dims[0]);
  const Value index = convert(given.dtype() == u64 ? min(given, INT64_MAX) : given, i64);
  const bool is_segment = at.params().ints[1] != 0;
  const Value wrapped = is_segment ? index : select(index < 0, index + size, index);
  const Value is_in_range = bitcast(wrapped, u64) < bitcast(size, u64);  // a negative one is huge
  const auto mode = static_cast<OutOfRange>(at.params().ints[0]);
  if (mode == OutOfRange::clip) return max(min(wrapped, size - 1), 0);
  if (mode == OutOfRange::error)
    at.out().check(
        is_in_range, index, size,
        {is_segment ? segment_message : out_of_range_message("{}", "{}"), at.location()});
  return select(is_in_range, wrapped, mode == OutOfRange::error ? 0 : -1);
}

// Counting along an axis that is long enough needs no check, and leaves the index affine.
Array drop_proven_check(const Application& op) {
  Trace::Origin origin = Trace::origin_of(op[0]);
  if (origin.primitive == &reshape_p) origin = Trace::origin_of(origin.operands[0]);
  if (origin.primitive != &iota_p || !known_at_most(origin.params.dims[0] - op.params.dims[0], 0))
    return {};
  return reshape(iota(origin.params.dims[0], i64), shape_of(op[0]));
}

// Its params are the mode, whether it checks the ids of segments, and the size.
const Primitive checked_index_p{
    .name = "checked_index",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {{i64, in[0]->shape}}; },
    .simplify = drop_proven_check,
    .lowering = {.element = lower_checked_index, .cost = 6},
    .is_elementwise = true,
    .can_fail = true,
};

}  // namespace

std::string out_of_range_message(std::string_view index, std::string_view size) {
  return fmt::format(
      "index {} is out of range for an axis of size {}. To allow that, give at(...) an OutOfRange "
      "mode",
      index, size);
}

Array checked_index(const Array& positions, Dim size, OutOfRange mode) {
  return bind_one(checked_index_p, {positions}, {{static_cast<std::int64_t>(mode), 0}, {size}});
}

Array checked_segment(const Array& ids, Dim count, OutOfRange mode) {
  return bind_one(checked_index_p, {ids}, {{static_cast<std::int64_t>(mode), 1}, {count}});
}

}  // namespace cotan::detail
