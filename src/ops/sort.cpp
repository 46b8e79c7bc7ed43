// Sorting. It is always stable, as no faster way would come of giving that up.
#include "ops/named_sizes.hpp"
#include "ops/sort_kernels.hpp"

namespace cotan {
namespace detail {
namespace {

Array batch_rows(const Batching& op) { return batch_along_axes(op, 0); }

// Its params are whether it descends, the result's dtype, and how many positions of each row.
const Primitive argsort_p{
    .name = "argsort",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      Shape shape = in[0]->shape;
      shape.back() = params.dims[0];
      return {{static_cast<DType>(params.ints[1]), shape}};
    },
    .batch = batch_rows,
    .lowering = argsort_rule(),
};

// The first `count` positions in the order of each row.
Array order_of(const Array& rows, Dim count, bool descends) {
  const DType dtype = position_dtype(shape_of(rows).back());
  return bind_one(argsort_p, {rows}, {{descends, static_cast<std::int64_t>(dtype)}, {count}});
}

Array in_order(const Array& x, const Array& order, std::int64_t axis) {
  return take_along_axis(x, order, axis, {.mode = OutOfRange::clip});
}

// One sort of the positions serves both the values and their tangents.
Dual sort_with_tangents(const Application& op, std::span<const Array> tangents,
                        const RegionTransforms& /*unused*/) {
  const Array order = order_of(op[0], shape_of(op[0]).back(), op.params.ints[0] != 0);
  return {{in_order(op[0], order, -1)}, {in_order(tangents[0], order, -1)}};
}

const Primitive sort_p{
    .name = "sort",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
    .joint_jvp = sort_with_tangents,
    .linearize = sort_with_tangents,
    .batch = batch_rows,
    .lowering = sort_rule(),
};

const Savable sort_primitives{&argsort_p, &sort_p};

Dim length_along(std::string_view op, const Array& x, std::int64_t axis) {
  return shape_of(x)[resolve_axis(op, axis, spec_of(x))];
}

Array order_along(const Array& x, std::int64_t axis, Dim count, bool descends) {
  return moveaxis(order_of(moveaxis(x, axis, -1), count, descends), -1, axis);
}

}  // namespace
}  // namespace detail

using namespace detail;

Array argsort(Operand x, std::int64_t axis, const SortOptions& options) {
  const CallSite site(x.location);
  return order_along(x.array, axis, length_along("argsort", x.array, axis), options.descending);
}

Array sort(Operand x, std::int64_t axis, const SortOptions& options) {
  const CallSite site(x.location);
  if (known_at_most(length_along("sort", x.array, axis), 1)) return std::move(x.array);
  return moveaxis(bind_one(sort_p, {moveaxis(x, axis, -1)}, {{options.descending}}), -1, axis);
}

Array lexsort(const std::vector<Array>& keys, std::int64_t axis, Location location) {
  const CallSite site(location);
  if (keys.empty()) fail("lexsort needs at least one key");
  const Shape& shape = shape_of(keys[0]);
  const Dim length = length_along("lexsort", keys[0], axis);
  Array order = order_along(keys[0], axis, length, false);
  for (const Array& given : std::span(keys).subspan(1)) {
    const Array key = with_sizes("lexsort", given, shape);
    if (shape_of(key) != shape)
      fail("lexsort needs keys of one shape, not {} and {}", spec_of(keys[0]), spec_of(given));
    order = in_order(order, order_along(in_order(key, order, axis), axis, length, false), axis);
  }
  return order;
}

TopK top_k(Operand x, Dim k, std::int64_t axis) {
  const CallSite site(x.location);
  const Dim length = length_along("top_k", x.array, axis);
  const auto subject = [&] {
    return fmt::format("top_k of {} along axis {} of {}", k, axis, spec_of(x.array));
  };
  if (!assume_at_least(k, 0, subject) || !assume_at_least(length, k, subject))
    fail("{} needs a k from 0 to {}", subject(), length);
  const Array indices = order_along(x.array, axis, k, true);
  return {in_order(x.array, indices, axis), indices};
}

}  // namespace cotan
