// Reshaping, broadcasting, transposing and joining.
#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"
#include "ops/windows.hpp"

#include <algorithm>

namespace cotan {
namespace detail {
namespace {

constexpr std::size_t most_interleaved_parts = 32;

Specs infer_reshaped(const OperandSpecs& in, const Params& params) {
  return {{in[0]->dtype, params.dims}};
}

// For each axis of `from`, the end of the run of axes of `to` that it splits into. Nothing if the
// reshape merges axes: the way back would need a division, which an affine index cannot hold.
std::optional<Ints> split_axes(const Shape& from, const Shape& to) {
  Ints ends;
  std::size_t next = 0;
  for (const Dim size : from) {
    for (Dim covered = 1; covered != size; covered *= to[next++])
      if (next == to.size() || covered == 0) return {};
    ends.push_back(static_cast<std::int64_t>(next));
  }
  return ends;
}

Position reshape_source(const Lowering& at, const Position& position) {
  const Shape &from = at.operand(0).shape, &to = at.result().shape;
  Position source(from.size());
  const std::optional<Ints> ends = split_axes(from, to);
  if (!ends) source.back() = flat_index(position, to);
  for (std::size_t axis = 0, next = 0; ends && axis < from.size(); ++axis)
    for (; std::cmp_less(next, (*ends)[axis]); ++next)
      source[axis] = source[axis] * to[next] + position[next];
  return source;
}

// The parts share the loops over the first `shared` axes, so a CPU writes the result in order.
void lower_concatenate(Lowering& at, std::size_t shared) {
  const std::size_t axis = at.params().ints[0];
  if (at.operand_count() > most_interleaved_parts) shared = 0;
  at.for_each(
      loops::LoopKind::parallel, part_of(at.result().shape, 0, shared), [&](const Position& outer) {
        Dim start = 0;
        for (std::size_t i = 0; i < at.operand_count(); start += at.operand(i++).shape[axis]) {
          const Shape& shape = at.operand(i).shape;
          at.for_each(loops::LoopKind::parallel, part_of(shape, shared, shape.size() - shared),
                      [&](const Position& inner) {
                        Position position = outer;
                        position.append(inner);
                        const loops::Value element = at.read(i, position);
                        position[axis].offset += start;
                        at.write(position, element);
                      });
        }
      });
}

// Its one param is the axis.
const Primitive concatenate_p{
    .name = "concatenate",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      Spec joined = *in[0];
      for (std::size_t i = 1; i < in.size(); ++i)
        joined.shape[params.ints[0]] += in[i]->shape[params.ints[0]];
      return {joined};
    },
    .jvp =
        [](const Tangents& op) {
          Arrays parts(op.tangents);
          for (std::size_t i = 0; i < parts.size(); ++i)
            if (!parts[i].has_value()) parts[i] = zeros_of(spec_of(op[i]));
          return bind_one(op.primitive, parts, op.params);
        },
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          const std::size_t axis = op.params.ints[0];
          Dim start = 0;
          for (std::size_t i = 0; i < op.operands.size(); start += op.spec(i++).shape[axis])
            if (op.is_linear(i))
              op.add(i, slice_along(op.cotangent(), axis, start, op.spec(i).shape[axis]));
        },
    .batch =
        [](const Batching& op) {
          Arrays parts;
          for (std::size_t i = 0; i < op.operands.size(); ++i) parts.push_back(op.spread(i));
          return bind_one(op.primitive, parts, {{op.params.ints[0] + 1}});
        },
    .lowering = {.kernel = [](Lowering& at) { lower_concatenate(at, at.params().ints[0]); },
                 .gpu_kernel = [](Lowering& at) { lower_concatenate(at, 0); }},
    .takes_halves = true,
};

Arrays promoted(std::string_view op, const std::vector<Array>& arrays) {
  if (arrays.empty()) fail("{} needs at least one array", op);
  Arrays parts{std::span(arrays)};
  promote(op, Domain::any, parts);
  return parts;
}

}  // namespace

const Primitive reshape_p{
    .name = "reshape",
    .infer = infer_reshaped,
    .jvp = linear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          op.add(0, reshape(op.cotangent(), op.spec(0).shape));
        },
    .batch = [](const Batching& op) { return reshape(op[0], with_batch(op.size, op.params.dims)); },
    .simplify =
        [](const Application& op) {
          const Trace::Origin origin = Trace::origin_of(op[0]);
          if (origin.primitive == &op.primitive) return reshape(origin.operands[0], op.params.dims);
          // As a broadcast, a scalar stays in sight of the rules for constants.
          if (shape_of(op[0]).empty()) return broadcast_to(op[0], op.params.dims);
          const bool is_uniform =
              origin.primitive == &broadcast_p && shape_of(origin.operands[0]).empty();
          return is_uniform ? broadcast_to(origin.operands[0], op.params.dims) : Array();
        },
    .lowering = {.view = reshape_source,
                 .needs_dense_operand = [](const Shape& from,
                                           const Shape& to) { return !split_axes(from, to); }},
    .keeps_bytes = true,
};

const Primitive broadcast_p{
    .name = "broadcast",
    .infer = infer_reshaped,
    .jvp = linear_jvp,
    .transpose = [](Transposition& op, const RegionTransforms&) { op.add(0, op.cotangent()); },
    .batch =
        [](const Batching& op) {
          return broadcast_to(with_lane_rank(op[0], op.params.dims.size()),
                              with_batch(op.size, op.params.dims));
        },
    .simplify =
        [](const Application& op) {
          const Trace::Origin origin = Trace::origin_of(op[0]);
          return origin.primitive == &op.primitive
                     ? broadcast_to(origin.operands[0], op.params.dims)
                     : Array();
        },
    .lowering = {.view =
                     [](const Lowering& at, const Position& position) {
                       return broadcast_position(position, at.operand(0).shape);
                     }},
};

// Its params give, for each axis of the result, the operand's axis.
const Primitive transpose_p{
    .name = "transpose",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      Shape shape;
      for (const std::int64_t axis : params.ints) shape.push_back(in[0]->shape[axis]);
      return {{in[0]->dtype, shape}};
    },
    .jvp = linear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          Ints inverse = op.params.ints;
          for (std::size_t axis = 0; axis < inverse.size(); ++axis)
            inverse[op.params.ints[axis]] = static_cast<std::int64_t>(axis);
          op.add(0, transpose(op.cotangent(), Axes(inverse)));
        },
    .batch =
        [](const Batching& op) {
          Ints order{0};
          for (const std::int64_t axis : op.params.ints) order.push_back(axis + 1);
          return transpose(op[0], Axes(order));
        },
    .simplify =
        [](const Application& op) {
          Ints long_axes;
          Shape shape;
          for (const std::int64_t axis : op.params.ints) {
            shape.push_back(shape_of(op[0])[axis]);
            if (shape.back() != 1) long_axes.push_back(axis);
          }
          if (std::ranges::is_sorted(long_axes)) return reshape(op[0], shape);  // nothing moves
          const Trace::Origin origin = Trace::origin_of(op[0]);
          if (origin.primitive != &op.primitive) return Array();
          Ints composed;
          for (const std::int64_t axis : op.params.ints)
            composed.push_back(origin.params.ints[axis]);
          return transpose(origin.operands[0], Axes(composed));
        },
    .lowering = {.view =
                     [](const Lowering& at, const Position& position) {
                       Position source(position.size());
                       for (std::size_t axis = 0; axis < position.size(); ++axis)
                         source[at.params().ints[axis]] = position[axis];
                       return source;
                     }},
};

const Savable rearrange_primitives{&concatenate_p, &reshape_p, &broadcast_p, &transpose_p};

Shape with_batch(Dim size, Shape shape) {
  shape.insert(0, size);
  return shape;
}

Array spread(const Array& x, Dim size) {
  return broadcast_to(cast(x, spec_of(x).dtype), with_batch(size, shape_of(x)));
}

Array Batching::spread(std::size_t i) const {
  return is_batched[i] ? operands[i] : detail::spread(operands[i], size);
}

Array with_lane_rank(const Array& x, std::size_t rank) {
  Shape shape = shape_of(x);
  while (shape.size() <= rank) shape.insert(1, 1);
  return reshape(x, shape);
}

Array batch_along_axes(const Batching& op, std::size_t count) {
  Params params = op.params;
  for (std::size_t i = 0; i < count; ++i) ++params.ints[i];
  return bind_one(op.primitive, op.operands, params);
}

Shape resolve_shape(const Shape& shape, const Spec& source) {
  Shape resolved = shape;
  const Dim count = source.shape.count();
  Dim* const open = std::find(resolved.begin(), resolved.end(), -1);
  if (open != resolved.end()) *open = 1;
  check_size({source.dtype, resolved});
  const std::optional<Dim> rest =
      open != resolved.end() ? exact_quotient(count, resolved.count()) : std::nullopt;
  if (rest) *open = *rest;
  if (open != resolved.end() && !rest && !(count.is_constant() && resolved.count().is_constant()))
    fail(
        "cannot reshape {} to {}, as {} is not known to be a multiple of {}. Write it as a product "
        "in the Spec",
        source, shape, count, resolved.count());
  if (resolved.count() != count || (open != resolved.end() && !rest))
    fail("cannot reshape {}, which has {} elements, to {}", source, count, shape);
  return resolved;
}

}  // namespace detail

using namespace detail;

Array reshape(Operand x, const Shape& shape) {
  const CallSite site(x.location);
  if (shape_of(x.array) == shape) return std::move(x.array);
  if (!shape.contains(-1) && may_be_equal(shape_of(x.array).count(), shape.count()))
    x.array = with_size("reshape", ravel(x), 0, shape.count());
  const Shape resolved = resolve_shape(shape, spec_of(x.array));
  if (shape_of(x.array) == resolved) return std::move(x.array);
  return bind_one(reshape_p, {strengthen(std::move(x.array))}, {.dims = resolved});
}

Array Array::reshape(const Shape& shape, Location location) const {
  return cotan::reshape({*this, location}, shape);
}
Array Array::T(Location location) const { return transpose({*this, location}); }

Array ravel(Operand x) {
  const Dim count = x.array.size(x.location);
  return reshape(std::move(x), {count});
}

Array expand_dims(Operand x, const Axes& axes) {
  const CallSite site(x.location);
  Shape shape = shape_of(x.array);
  if (axes.is_every()) fail("expand_dims needs the positions of the new axes, not none");
  Ints added = resolve_axes("expand_dims", axes, spec_of(x.array), axes.list().size());
  std::ranges::sort(added);
  for (const std::int64_t axis : added) shape.insert(axis, 1);
  return reshape(std::move(x), shape);
}

Array squeeze(Operand x, const Axes& axes) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  Ints removed;
  for (const std::int64_t axis : resolve_axes("squeeze", axes, spec)) {
    const Dim size = spec.shape[axis];
    if (size == 1 || (!size.is_constant() && !axes.is_every()))
      removed.push_back(axis);
    else if (!size.is_constant())  // the rank would differ where the size is 1
      assume(size * (size - 2), SizeCondition::Kind::not_negative, [&] {
        return fmt::format("squeeze with no axes needs the size {} not to be 1", size);
      });
    else if (!axes.is_every())
      fail("squeeze cannot remove axis {} of {}, whose size is not 1", axis, spec);
  }
  Array source = x.array;
  for (const std::int64_t axis : removed) source = with_size("squeeze", source, axis, 1);
  return reshape(source, reduced_shape(spec.shape, removed, false));
}

Array broadcast_to(Operand x, const Shape& shape) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  if (spec.shape == shape) return std::move(x.array);
  check_size({x.array.dtype(), shape});
  if (try_broadcast(spec.shape, shape) != shape) {
    const Array resized = with_sizes("broadcasting", x.array, shape);
    if (try_broadcast(shape_of(resized), shape) != shape)
      fail("cannot broadcast {} to {}", spec, shape);
    return broadcast_to(resized, shape);
  }
  return bind_one(broadcast_p, {strengthen(std::move(x.array))}, {.dims = shape});
}

Shape broadcast_shapes(const Shape& a, const Shape& b, Location location) {
  const CallSite site(location);
  if (std::optional<Shape> common = try_broadcast(a, b)) return std::move(*common);
  fail("cannot broadcast {} with {}: counting from the last axis, sizes must be equal or 1", a, b);
}

Array transpose(Operand x, const Axes& axes) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  Ints order = resolve_axes("transpose", axes, spec);
  if (axes.is_every()) std::ranges::reverse(order);
  if (order.size() != spec.shape.size())
    fail("transpose needs all {} axes of {}, and got {}", spec.shape.size(), spec, order.size());
  return std::ranges::is_sorted(order) ? x.array : bind_one(transpose_p, {x.array}, {order});
}

Array swapaxes(Operand x, std::int64_t first, std::int64_t second) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  Ints order = first_axes(spec.shape.size());
  std::swap(order[resolve_axis("swapaxes", first, spec)],
            order[resolve_axis("swapaxes", second, spec)]);
  return transpose(std::move(x), Axes(order));
}

Array moveaxis(Operand x, std::int64_t source, std::int64_t destination) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  const std::size_t from = resolve_axis("moveaxis", source, spec),
                    to = resolve_axis("moveaxis", destination, spec);
  Ints order = first_axes(spec.shape.size());
  order.erase(from);
  order.insert(to, static_cast<std::int64_t>(from));
  return transpose(std::move(x), Axes(order));
}

Array matrix_transpose(Operand x) {
  const CallSite site(x.location);
  if (x.array.ndim() < 2)
    fail("matrix_transpose needs at least two axes, not {}", spec_of(x.array));
  return swapaxes(std::move(x), -2, -1);
}

Array concatenate(const std::vector<Array>& arrays, std::int64_t axis, Location location) {
  const CallSite site(location);
  Arrays parts = promoted("concatenate", arrays);
  const Spec& first = spec_of(parts[0]);
  const Ints along = resolve_axes("concatenate", axis, first);
  for (Array& part : std::span(parts).subspan(1))
    for (std::size_t i = 0; i < std::min(first.shape.size(), shape_of(part).size()); ++i)
      if (std::cmp_not_equal(i, along[0])) part = with_size("concatenate", part, i, first.shape[i]);
  for (const Array& part : parts)
    if (reduced_shape(shape_of(part), along, true) != reduced_shape(first.shape, along, true))
      fail("concatenate needs shapes that differ only along axis {}, not {} and {}", along[0],
           first, spec_of(part));
  return parts.size() == 1 ? parts[0] : bind_one(concatenate_p, parts, {along});
}

Array stack(const std::vector<Array>& arrays, std::int64_t axis, Location location) {
  const CallSite site(location);
  const Arrays parts = promoted("stack", arrays);
  const Spec& first = spec_of(parts[0]);
  const auto along = static_cast<std::int64_t>(resolve_axis("stack", axis, first, 1));
  std::vector<Array> slabs;
  for (Array part : parts) {
    for (std::size_t i = 0; i < std::min(first.shape.size(), shape_of(part).size()); ++i)
      part = with_size("stack", part, i, first.shape[i]);
    if (shape_of(part) != first.shape)
      fail("stack needs arrays of one shape, not {} and {}", first, spec_of(part));
    slabs.push_back(expand_dims(part, along));
  }
  return concatenate(slabs, along);
}

std::vector<Array> unstack(Operand x, std::int64_t axis) {
  const CallSite site(x.location);
  const std::size_t along = resolve_axis("unstack", axis, spec_of(x.array));
  if (!shape_of(x.array)[along].is_constant())
    fail("unstack cannot make a list as long as axis {} of {}, which is named. Use vmap or scan",
         along, spec_of(x.array));
  std::vector<Array> parts;
  for (std::int64_t i = 0; i < shape_of(x.array)[along]; ++i)
    parts.push_back(squeeze(slice_along(x.array, along, i, 1), along));
  return parts;
}

Array flip(Operand x, const Axes& axes) {
  const CallSite site(x.location);
  Array flipped = x.array;
  for (const std::int64_t axis : resolve_axes("flip", axes, spec_of(x.array))) {
    const Dim size = shape_of(x.array)[axis];
    if (size != 0 && size != 1) flipped = slice_along(flipped, axis, size - 1, size, -1);
  }
  return flipped;
}

}  // namespace cotan
