// What makes a user's indices safe to use.
#include "ops/selection.hpp"

#include <cotan/detail/choices.hpp>

namespace cotan::detail {
namespace {

using loops::Value;

// For each Choice.
constexpr const char* choice_messages[] = {
    "the id {} is out of range for {} segments. To leave out its row, pass OutOfRange::drop",
    "the label {} is out of range for {} classes. To leave it out, pass it as .ignore_index",
    "the token {} is out of range for an embedding of {} rows"};

Value lower_checked_index(Lowering& at, const Position& position) {
  const Value given = at.read(0, position), size = at.out().size(at.params().dims[0]);
  const Value index = convert(given.dtype() == u64 ? min(given, INT64_MAX) : given, i64);
  const std::int64_t choice = at.params().ints[1];
  const Value wrapped = choice != 0 ? index : select(index < 0, index + size, index);
  const Value is_in_range = bitcast(wrapped, u64) < bitcast(size, u64);  // a negative one is huge
  const auto mode = static_cast<OutOfRange>(at.params().ints[0]);
  if (mode == OutOfRange::clip) return max(min(wrapped, size - 1), 0);
  if (mode == OutOfRange::error)
    at.out().check(is_in_range, index, size,
                   {choice != 0 ? choice_messages[choice - 1] : out_of_range_message("{}", "{}"),
                    at.location()});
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

// Its params are the mode, the Choice or 0 for an index, and the size.
const Primitive checked_index_p{
    .name = "checked_index",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {{i64, in[0]->shape}}; },
    .simplify = drop_proven_check,
    .lowering = {.element = lower_checked_index, .cost = 6},
    .is_elementwise = true,
    .can_fail = true,
};

const Savable checked_index_primitives{&checked_index_p};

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

Array checked_choice(const Array& ids, Dim count, Choice kind, OutOfRange mode) {
  return bind_one(checked_index_p, {ids},
                  {{static_cast<std::int64_t>(mode), static_cast<std::int64_t>(kind)}, {count}});
}

}  // namespace cotan::detail
