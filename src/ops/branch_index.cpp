#include "ops/branch_index.hpp"

namespace cotan::detail {
namespace {

using loops::Value;

// Unlike an array's index, a negative one does not wrap.
Value lower_checked_branch(Lowering& at, const Position& position) {
  const Value given = at.read(0, position), count = at.out().size(at.params().dims[0]);
  const Value index = convert(given.dtype() == u64 ? min(given, INT64_MAX) : given, i64);
  const Value is_in_range = (index >= 0) & (index < count);
  at.out().check(
      is_in_range, index, count,
      {"the index {} is out of range for a switch_ of {} branches. Use clip to take the nearest",
       at.location()});
  return select(is_in_range, index, 0);
}

const Primitive checked_branch_p{
    .name = "checked_branch",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {{i64, in[0]->shape}}; },
    .lowering = {.element = lower_checked_branch, .cost = 4},
    .is_elementwise = true,
    .can_fail = true,
};

const Savable branch_index_primitives{&checked_branch_p};

}  // namespace

Array checked_branch(const Array& index, std::size_t count) {
  const std::optional<Scalar> known = scalar_value(index);
  if (known && static_cast<std::uint64_t>(known->integer) < count) return cast(index, i64);
  return bind_one(checked_branch_p, {index}, {.dims = {count}});
}

}  // namespace cotan::detail
