// Running totals. No derivative divides by an element, so each is right at zeros to any order.
#include "ops/cumulative.hpp"

#include "ops/cumulative_kernels.hpp"
#include "ops/elementwise.hpp"

#include <cotan/cumulative.hpp>

#include <cfloat>

namespace cotan {
namespace detail {
namespace {

using loops::Reduction;

// One entry longer along the axis.
Array with_initial(In x, Scalar initial, Direction direction) {
  const auto axis = static_cast<std::int64_t>(direction.axis);
  const Array edge =
      broadcast_to(constant_like(initial, x), reduced_shape(shape_of(x), {axis}, true));
  return direction.is_reverse ? concatenate({x, edge}, axis) : concatenate({edge, x}, axis);
}

Primitive running(std::string_view name, std::optional<Reduction> reduction,
                  Array (*jvp)(const Tangents&),
                  void (*transpose)(Transposition&, const RegionTransforms&) = nullptr) {
  return {
      .name = name,
      .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
      .jvp = jvp,
      .transpose = transpose,
      .batch =
          [](const Batching& op) {
            Arrays operands;
            for (std::size_t i = 0; i < op.operands.size(); ++i) operands.push_back(op.spread(i));
            const Direction lane = Direction::of(op.params);
            return bind_one(op.primitive, operands,
                            Direction{lane.axis + 1, lane.is_reverse}.params());
          },
      .lowering = running_total_rule(reduction),
  };
}

void transpose_sum(Transposition& op, const RegionTransforms& /*unused*/) {
  op.add(0, bind_one(op.primitive, {op.cotangent()}, Direction::of(op.params).opposite().params()));
}

Array product_jvp(const Tangents& op) {
  const Direction direction = Direction::of(op.params);
  return recurrence(scale(op.tangents[0], previous(op.result, 1, direction)), op[0], direction);
}

// The mean of the tangents of the elements so far that equal the extreme.
Array extreme_jvp(const Tangents& op) {
  const Direction direction = Direction::of(op.params);
  const DType dtype = spec_of(op.result).dtype;
  const Array is_extreme = op[0] == op.result;
  const Array stays = cast(op.result == previous(op.result, 0, direction), dtype);
  return scale(recurrence(where(is_extreme, op.tangents[0], 0), stays, direction),
               1 / recurrence(cast(is_extreme, dtype), stays, direction));
}

Array recurrence_jvp(const Tangents& op) {
  const Direction direction = Direction::of(op.params);
  const Array through_factors = op.tangents[1].has_value()
                                    ? scale(op.tangents[1], previous(op.result, 0, direction))
                                    : Array();
  return recurrence(add_tangents(op.tangents[0], through_factors), op[1], direction);
}

void transpose_recurrence(Transposition& op, const RegionTransforms& /*unused*/) {
  const Direction back = Direction::of(op.params).opposite();
  op.add(0, recurrence(op.cotangent(), previous(op[1], 0, back), back));
}

const Primitive cumsum_p = running("cumsum", Reduction::sum, linear_jvp, transpose_sum);
const Primitive cumprod_p = running("cumprod", Reduction::product, product_jvp);
const Primitive cummin_p = running("cummin", Reduction::min, extreme_jvp);
const Primitive cummax_p = running("cummax", Reduction::max, extreme_jvp);
const Primitive recurrence_p = running("recurrence", {}, recurrence_jvp, transpose_recurrence);

const Savable cumulative_primitives{&cumsum_p, &cumprod_p, &cummin_p, &cummax_p, &recurrence_p};

Array running_total(std::string_view op, Reduction reduction, const Operand& x, std::int64_t axis,
                    const CumulativeOptions& options) {
  const CallSite site(x.location);
  const DefaultDevice device(x.array);
  const Spec& spec = spec_of(x.array);
  const Direction direction{resolve_axis(op, axis, spec), options.reverse};
  const Primitive* const primitives[] = {&cumsum_p, &cumprod_p, &cummin_p, &cummax_p};
  const Array totals = known_at_most(spec.shape[direction.axis], 1)
                           ? x.array
                           : bind_one(*primitives[static_cast<std::size_t>(reduction)], {x.array},
                                      direction.params());
  return options.include_initial
             ? with_initial(totals, loops::identity_of(reduction, spec.dtype), direction)
             : totals;
}

Array widened_total(std::string_view op, Reduction reduction, const Operand& x,
                    std::optional<std::int64_t> axis, const CumulativeOptions& options) {
  const CallSite site(x.location);
  const Array terms = sum(axis ? x.array : ravel(x), {});  // over no axes, it only widens
  return running_total(op, reduction, {terms, x.location}, axis.value_or(0), options);
}

void require_axis(std::string_view op, const Operand& x, std::optional<std::int64_t> axis) {
  const CallSite site(x.location);
  if (!axis && shape_of(x.array).size() > 1)
    fail("{} needs an axis for {}, which has more than one", op, spec_of(x.array));
}

}  // namespace

Array previous(const Array& x, Scalar initial, Direction direction) {
  return slice_along(with_initial(x, initial, direction), direction.axis,
                     direction.is_reverse ? 1 : 0, shape_of(x)[direction.axis]);
}

Array recurrence(const Array& terms, const Array& factors, Direction direction) {
  return bind_one(recurrence_p, {terms, factors}, direction.params());
}

}  // namespace detail

using namespace detail;

Array cumsum(Operand x, std::optional<std::int64_t> axis, const CumulativeOptions& options) {
  return widened_total("cumsum", Reduction::sum, x, axis, options);
}
Array cumprod(Operand x, std::optional<std::int64_t> axis, const CumulativeOptions& options) {
  return widened_total("cumprod", Reduction::product, x, axis, options);
}

Array cumulative_sum(Operand x, std::optional<std::int64_t> axis,
                     const CumulativeOptions& options) {
  require_axis("cumulative_sum", x, axis);
  return widened_total("cumulative_sum", Reduction::sum, x, axis, options);
}
Array cumulative_prod(Operand x, std::optional<std::int64_t> axis,
                      const CumulativeOptions& options) {
  require_axis("cumulative_prod", x, axis);
  return widened_total("cumulative_prod", Reduction::product, x, axis, options);
}

Array cummax(Operand x, std::int64_t axis, const CumulativeOptions& options) {
  return running_total("cummax", Reduction::max, x, axis, options);
}
Array cummin(Operand x, std::int64_t axis, const CumulativeOptions& options) {
  return running_total("cummin", Reduction::min, x, axis, options);
}

// The sum is held relative to the greatest element so far, and rescaled when that changes. In f32,
// the errors of those factors would add up.
Array cumlogsumexp(Operand x, std::int64_t axis, const CumulativeOptions& options) {
  const CallSite site(x.location);
  const DefaultDevice device(x.array);
  const Direction direction{resolve_axis("cumlogsumexp", axis, spec_of(x.array)), options.reverse};
  promote("cumlogsumexp", Domain::floats, {&x.array, 1});
  const Array wide = cast(x.array, f64);
  const Array finite = minimum(maximum(stop_gradient(wide), -DBL_MAX), DBL_MAX);
  const Array peak = cummax(finite, axis, {.reverse = options.reverse});
  const Array sums =
      recurrence(exp(wide - peak), exp(previous(peak, -DBL_MAX, direction) - peak), direction);
  const Array totals = cast(peak + log(sums), spec_of(x.array).dtype);
  return options.include_initial ? with_initial(totals, -INFINITY, direction) : totals;
}

}  // namespace cotan
