// Reductions, and the statistics that are made of them.
#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"
#include "ops/tape.hpp"

#include <cotan/cumulative.hpp>

#include <algorithm>

namespace cotan {
namespace detail {
namespace {

using loops::Reduction;

// A longer f32 sum runs in f64. Up to here, the worst order of summation loses about 3e-5.
constexpr std::int64_t longest_f32_sum = 2048;

Dim count_along(const Shape& shape, const Ints& axes) {
  Dim count = 1;
  for (const std::int64_t axis : axes) count *= shape[axis];
  return count;
}

// `reduced` with its axes put back, ready to broadcast against an array of `shape`.
Array unreduced(In reduced, const Shape& shape, const Ints& axes) {
  return reshape(reduced, reduced_shape(shape, axes, true));
}

// Reducing first walks memory in order, and leaves less to transpose.
Array reduce_before_transposing(const Application& op) {
  const Trace::Origin origin = Trace::origin_of(op[0]);
  if (origin.primitive != &transpose_p) return {};
  Ints axes, kept;
  for (std::size_t axis = 0; axis < origin.params.ints.size(); ++axis)
    (op.params.ints.contains(static_cast<std::int64_t>(axis)) ? axes : kept)
        .push_back(origin.params.ints[axis]);
  std::ranges::sort(axes);
  for (std::int64_t& source : kept) source -= std::ranges::lower_bound(axes, source) - axes.begin();
  return transpose(bind_one(op.primitive, origin.operands, {axes}), Axes(kept));
}

Primitive reduction(std::string_view name, Reduction kind, Array (*jvp)(const Tangents&)) {
  return {
      .name = name,
      .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
        return {{in[0]->dtype, reduced_shape(in[0]->shape, params.ints, false)}};
      },
      .jvp = jvp,
      .batch = [](const Batching& op) { return batch_along_axes(op, op.params.ints.size()); },
      .simplify = reduce_before_transposing,
      .lowering = {.reduction = kind},
  };
}

Array extreme_jvp(const Tangents& op) {
  const Ints& axes = op.params.ints;
  const Array is_extreme = op[0] == unreduced(op.result, shape_of(op[0]), axes);
  const Array ties = reduce(Reduction::sum, cast(is_extreme, spec_of(op[0]).dtype), axes);
  return scale(reduce(Reduction::sum, where(is_extreme, op.tangents[0], 0), axes), 1 / ties);
}

// Along a named size there is no fixed tree. The slope in each factor is the product of those
// before it and those after it.
Array named_product_jvp(const Tangents& op) {
  const Ints& axes = op.params.ints;
  const Shape &shape = shape_of(op[0]), &kept = shape_of(op.result);
  const Dim count = count_along(shape, axes);
  Ints order = axes;
  for (const std::int64_t axis : first_axes(shape.size()))
    if (!axes.contains(axis)) order.push_back(axis);
  const auto in_a_line = [&](In x) {
    return reshape(transpose(x, Axes(order)), with_batch(count, kept));
  };
  const auto before = [&](In x) {
    return slice_along(concatenate({ones(with_batch(1, kept), x.dtype()), cumprod(x, 0)}), 0, 0,
                       count);
  };
  const Array factors = in_a_line(op[0]);
  const Array others = before(factors) * flip(before(flip(factors, 0)), 0);
  return reduce(Reduction::sum, scale(in_a_line(op.tangents[0]), others), {0});
}

// The product rule on a tree of halves. It never divides, so zeros are right to any order.
Array product_jvp(const Tangents& op) {
  struct Partial {
    Array value, tangent;

    [[nodiscard]] Partial part(std::size_t axis, Dim start, Dim count) const {
      return {slice_along(value, axis, start, count), slice_along(tangent, axis, start, count)};
    }
    Partial operator*(const Partial& other) const {
      return {value * other.value, scale(tangent, other.value) + scale(other.tangent, value)};
    }
  };

  const Dim factors = count_along(shape_of(op[0]), op.params.ints);
  if (factors == 0) return {};
  if (!factors.is_constant()) return named_product_jvp(op);
  Partial total{op[0], op.tangents[0]};
  for (const std::size_t axis : op.params.ints) {
    std::vector<Partial> odd_ones;
    for (Dim count = shape_of(total.value)[axis]; count > 1; count = count / 2) {
      if (count % 2 == 1) odd_ones.push_back(total.part(axis, count - 1, 1));
      total = total.part(axis, 0, count / 2) * total.part(axis, count / 2, count / 2);
    }
    for (const Partial& odd : odd_ones) total = total * odd;
  }
  return reshape(total.tangent, shape_of(op.result));
}

const Primitive sum_p = [] {
  Primitive primitive = reduction("sum", Reduction::sum, linear_jvp);
  primitive.transpose = [](Transposition& op, const RegionTransforms&) {
    op.add(0, broadcast_to(unreduced(op.cotangent(), op.spec(0).shape, op.params.ints),
                           op.spec(0).shape));
  };
  primitive.simplify = [](const Application& op) {
    const Array reordered = reduce_before_transposing(op);
    const Spec& spec = spec_of(op[0]);
    if (reordered.has_value() || spec.dtype != f32 ||
        known_at_most(count_along(spec.shape, op.params.ints), longest_f32_sum))
      return reordered;
    return cast(bind_one(op.primitive, {cast(op[0], f64)}, op.params), f32);
  };
  return primitive;
}();
const Primitive prod_p = reduction("prod", Reduction::product, product_jvp);
const Primitive min_p = reduction("min", Reduction::min, extreme_jvp);
const Primitive max_p = reduction("max", Reduction::max, extreme_jvp);

// Its params are the axis, the Reduction and the result's dtype. It keeps the axis.
const Primitive arg_extreme_p{
    .name = "arg_extreme",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      return {{static_cast<DType>(params.ints[2]),
               reduced_shape(in[0]->shape, {params.ints[0]}, true)}};
    },
    .batch = [](const Batching& op) { return batch_along_axes(op, 1); },
    .expand = [](const Application& op) -> Arrays {
      const Ints axis{op.params.ints[0]};
      const auto dtype = static_cast<DType>(op.params.ints[2]);
      const Shape& shape = shape_of(op[0]);
      const Array wins =
          (op[0] == reduce(static_cast<Reduction>(op.params.ints[1]), op[0], axis, true)) |
          isnan(op[0]);
      const Array positions = iota(shape[axis[0]], dtype, axis[0], shape.size());
      return {reduce(Reduction::min, where(wins, positions, make_scalar(highest(dtype), {dtype})),
                     axis, true)};
    },
};

const Savable reduce_primitives{&sum_p, &prod_p, &min_p, &max_p, &arg_extreme_p};

void require_elements(std::string_view op, In x, const Ints& axes) {
  for (const std::int64_t axis : axes)
    if (!assume_at_least(shape_of(x)[axis], 1, [&] {
          return fmt::format("{} over axis {} of {}", op, axis, spec_of(x));
        }))
      fail("{} has no value over axis {} of {}, which is empty", op, axis, spec_of(x));
}

Array extreme(std::string_view op, Reduction kind, const Operand& x, const Axes& axes,
              KeepDims keep) {
  const CallSite site(x.location);
  const Ints resolved = sorted_axes(op, axes, x.array);
  require_elements(op, x.array, resolved);
  return reduce(kind, x.array, resolved, keep.keep);
}

Array arg_extreme(std::string_view op, Reduction kind, const Operand& x,
                  std::optional<std::int64_t> axis, KeepDims keep) {
  const CallSite site(x.location);
  const Array source = axis ? x.array : ravel(x);
  const Ints along = sorted_axes(op, axis.value_or(0), source);
  require_elements(op, source, along);
  const DType dtype = position_dtype(shape_of(source)[along[0]]);
  const Array kept =
      bind_one(arg_extreme_p, {source},
               {{along[0], static_cast<std::int64_t>(kind), static_cast<std::int64_t>(dtype)}});
  const Shape& shape = shape_of(x.array);
  return reshape(kept, reduced_shape(shape, axis ? along : first_axes(shape.size()), keep.keep));
}

Array accumulate(std::string_view op, Reduction kind, const Operand& x, const Axes& axes,
                 KeepDims keep) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  const DType integer = default_int(), wide = !is_unsigned_integer(spec.dtype) ? integer
                                              : integer == i32                 ? u32
                                                                               : u64;
  const bool widens = !is_floating(spec.dtype) && itemsize(spec.dtype) < itemsize(wide);
  return reduce(kind, widens ? cast(x.array, wide) : x.array, sorted_axes(op, axes, x.array),
                keep.keep);
}

Array truth(std::string_view op, Reduction kind, const Operand& x, const Axes& axes,
            KeepDims keep) {
  const CallSite site(x.location);
  return reduce(kind, cast(x.array, bool_), sorted_axes(op, axes, x.array), keep.keep);
}

}  // namespace

Ints sorted_axes(std::string_view op, const Axes& axes, const Array& x) {
  Ints resolved = resolve_axes(op, axes, spec_of(x));
  std::ranges::sort(resolved);
  return resolved;
}

Shape reduced_shape(const Shape& shape, const Ints& axes, bool keeps_axes) {
  Shape reduced;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!axes.contains(static_cast<std::int64_t>(axis)))
      reduced.push_back(shape[axis]);
    else if (keeps_axes)
      reduced.push_back(1);
  }
  return reduced;
}

Array reduce(Reduction reduction, const Array& x, const Ints& axes, bool keeps_axes) {
  const Primitive* const primitives[] = {&sum_p, &prod_p, &min_p, &max_p};
  const bool is_trivial = count_along(shape_of(x), axes) == 1;
  const Array reduced =
      is_trivial ? x : bind_one(*primitives[static_cast<std::size_t>(reduction)], {x}, {axes});
  return reshape(reduced, reduced_shape(shape_of(x), axes, keeps_axes));
}

Array sum_to_shape(const Array& x, const Shape& shape) {
  const Shape& wide = shape_of(x);
  if (wide == shape) return x;
  const std::size_t added = wide.size() - shape.size();
  Ints axes;
  for (std::size_t axis = 0; axis < wide.size(); ++axis)
    if (axis < added || shape[axis - added] != wide[axis])
      axes.push_back(static_cast<std::int64_t>(axis));
  return reshape(
      spec_of(x).dtype == tape_dtype ? sum_tapes(x, axes) : reduce(Reduction::sum, x, axes), shape);
}

}  // namespace detail

using namespace detail;

Array sum(Operand x, const Axes& axes, KeepDims keep) {
  return accumulate("sum", Reduction::sum, x, axes, keep);
}
Array prod(Operand x, const Axes& axes, KeepDims keep) {
  return accumulate("prod", Reduction::product, x, axes, keep);
}
Array amax(Operand x, const Axes& axes, KeepDims keep) {
  return extreme("max", Reduction::max, x, axes, keep);
}
Array amin(Operand x, const Axes& axes, KeepDims keep) {
  return extreme("min", Reduction::min, x, axes, keep);
}
Array any(Operand x, const Axes& axes, KeepDims keep) {
  return truth("any", Reduction::max, x, axes, keep);
}
Array All::operator()(Operand x, const Axes& axes, KeepDims keep) const {
  return truth("all", Reduction::min, x, axes, keep);
}
Array argmax(Operand x, std::optional<std::int64_t> axis, KeepDims keep) {
  return arg_extreme("argmax", Reduction::max, x, axis, keep);
}
Array argmin(Operand x, std::optional<std::int64_t> axis, KeepDims keep) {
  return arg_extreme("argmin", Reduction::min, x, axis, keep);
}

Array mean(Operand x, const Axes& axes, KeepDims keep) {
  const CallSite site(x.location);
  const Ints resolved = sorted_axes("mean", axes, x.array);
  promote("mean", Domain::floats, {&x.array, 1});
  const Array total = reduce(Reduction::sum, widened(x.array), resolved, keep.keep);
  return narrowed(total / count_along(shape_of(x.array), resolved), x.array);
}

Array var(Operand x, const Axes& axes, const VarOptions& options) {
  const CallSite site(x.location);
  const Ints resolved = sorted_axes("var", axes, x.array);
  const Array squares = square(widened(x.array) - mean(widened(x.array), axes, keepdims));
  const Array freedom = maximum(count_along(shape_of(x.array), resolved) - options.ddof, 0);
  return narrowed(reduce(Reduction::sum, squares, resolved, options.keepdims) / freedom, x.array);
}

Array var(Operand x, const Axes& axes, KeepDims keep) {
  return var(std::move(x), axes, {.keepdims = keep.keep});
}
Array std_(Operand x, const Axes& axes, KeepDims keep) {
  return std_(std::move(x), axes, {.keepdims = keep.keep});
}

Array std_(Operand x, const Axes& axes, const VarOptions& options) {
  const CallSite site(x.location);
  return narrowed(sqrt(var(widened(x.array), axes, options)), x.array);
}

}  // namespace cotan
