// Arrays from literals, from the user's data, and from formulas.
#include "graph/placement.hpp"
#include "graph/precision.hpp"
#include "ops/elementwise.hpp"
#include "ops/named_sizes.hpp"

#include <algorithm>
#include <cmath>

namespace cotan {
namespace detail {
namespace {

void flatten(const Literal& literal, const Shape& shape, std::size_t axis,
             std::vector<Scalar>& numbers) {
  if (literal.is_list != (axis < shape.size()) || (literal.is_list && shape[axis] != literal.count))
    fail(
        "the lists given to array are ragged: the first ones make the shape {}, and a later one "
        "differs",
        shape);
  if (!literal.is_list) numbers.push_back(literal.number);
  for (std::size_t i = 0; i < literal.count; ++i)
    flatten(literal.items[i], shape, axis + 1, numbers);
}

DType natural_dtype(const std::vector<Scalar>& numbers) {
  const auto has = [&](DType dtype) {
    return std::ranges::count(numbers, dtype, &Scalar::dtype) > 0;
  };
  return numbers.empty() || has(f64) ? default_float()
         : has(u64)                  ? u64
         : has(i64)                  ? default_int()
                                     : bool_;
}

Array as_dtype(Array value, std::optional<DType> dtype) {
  return dtype ? with_mark(adapt(std::move(value), *dtype), {}) : strengthen(std::move(value));
}

Scalar read_number(std::string_view op, In x) {
  if (!shape_of(x).empty()) fail("{} takes scalars, not {}", op, spec_of(x));
  return *scalar_value(on_host(stored(x)));
}

std::int64_t count_steps(Scalar start, Scalar stop, Scalar step) {
  const long double steps =
      is_floating(start.dtype)
          ? (stop.real - start.real) / step.real
          : (as<long double>(stop) - as<long double>(start)) / as<long double>(step);
  if (!(steps < 0x1p60) || as<double>(step) == 0)
    fail("arange from {} to {} in steps of {} has no size that fits", to_string(start),
         to_string(stop), to_string(step));
  return steps > 0 ? static_cast<std::int64_t>(std::ceil(steps)) : 0;
}

void assume_fits(Dim last, DType dtype) {
  if (is_floating(dtype) || itemsize(dtype) == 8) return;
  const auto what = [&] {
    return fmt::format("arange reaches {}, which must fit in {}", last, dtype);
  };
  if (!assume(as<std::int64_t>(highest(dtype)) - last, SizeCondition::Kind::not_negative, what))
    fail("{}", what());
}

// `values`, whose dtype is `asked` or else that of `source`.
Array typed_by(Array values, In source, std::optional<DType> asked) {
  if (asked) return values;
  return spec_of(source).weak ? noting_default(std::move(values))
                              : marked_like(std::move(values), source);
}

Array named_range(std::span<const Array> given, std::optional<DType> dtype) {
  const auto as_size = [](In x) -> Dim {
    const std::optional<Dim> named = named_size_of(x);
    return named ? *named : Dim(as<std::int64_t>(read_number("arange", x)));
  };
  const Dim start = as_size(given[0]), stop = as_size(given[1]);
  const std::int64_t step = as_size(given[2]);
  const std::optional<Dim> count = step == 0 ? std::nullopt : steps_within(stop - start, step);
  if (!count)
    fail("arange from {} to {} needs a step that is known to divide, not {}", start, stop, step);
  const DType chosen = dtype.value_or(given[0].dtype());
  if (known_at_most(*count, 0)) return iota(0, chosen);
  const Dim last = start + (*count - 1) * step;
  assume_fits(step > 0 ? last : start, chosen);
  if (!is_floating(chosen) && chosen != i64) {
    const auto subject = [&] { return fmt::format("arange in {}", chosen); };
    const Dim least = step > 0 ? start : last;
    if (!assume_at_least(least, as<std::int64_t>(lowest(chosen)), subject))
      fail("arange reaches {}, which does not fit in {}", least, chosen);
  }
  return cast(Array(start) + iota(*count, i64) * step, chosen);
}

}  // namespace

const Primitive iota_p{
    .name = "iota",
    .infer = [](const OperandSpecs&, const Params& params) -> Specs {
      return {{static_cast<DType>(params.ints[0]), params.dims}};
    },
    .lowering = {.element =
                     [](Lowering& at, const Position& position) {
                       // Vectors convert from i32 in one instruction, and from i64 a lane at a
                       // time.
                       const loops::Value index = at.out().value_of(position[0]);
                       const bool narrows = is_floating(at.result().dtype) &&
                                            known_at_most(at.result().shape[0], INT32_MAX);
                       return convert(narrows ? convert(index, i32) : index, at.result().dtype);
                     },
                 .cost = 1},
};

const Savable create_primitives{&iota_p};

Array iota(Dim count, DType dtype, std::size_t axis, std::size_t rank) {
  check_size({dtype, {count}});
  if (is_half(dtype)) return cast(iota(count, f32, axis, rank), dtype);
  Shape shape;
  shape.resize(rank, 1);
  shape[axis] = count;
  return reshape(bind_one(iota_p, {}, {{static_cast<std::int64_t>(dtype)}, {count}}), shape);
}

DType position_dtype(Dim size) {
  if (!size.is_constant() && default_int() == i32)
    assume(INT32_MAX - size, SizeCondition::Kind::not_negative, [&] {
      return fmt::format("positions along a size {} must fit in i32, the default integer", size);
    });
  return size.is_constant() && size > INT32_MAX ? i64 : default_int();
}

Array copy_of(const void* data, DType dtype, std::size_t count, const Shape& shape,
              Location location) {
  const CallSite site(location);
  Array copy = allocate_array({dtype, resolve_shape(shape, {dtype, {count}})});
  if (count > 0) std::memcpy(node_of(copy).data, data, count * itemsize(dtype));
  return on_default_device(std::move(copy));
}

Array count_up(Dim stop, std::optional<DType> dtype, Location location) {
  const CallSite site(location);
  if (stop.is_constant() && stop <= 0) stop = 0;
  const DType chosen = dtype.value_or(position_dtype(stop));
  if (stop.is_constant() && stop > 0 && !is_floating(chosen) && !fits(stop.value() - 1, chosen))
    fail("arange reaches {}, which does not fit in {}", stop - 1, chosen);
  if (!stop.is_constant()) assume_fits(stop - 1, chosen);
  return iota(stop, chosen);
}

}  // namespace detail

using namespace detail;

Array array(const Literal& values, std::optional<DType> dtype, Location location) {
  const CallSite site(location);
  Shape shape;
  for (const Literal* first = &values; first != nullptr && first->is_list;
       first = first->count > 0 ? first->items : nullptr)
    shape.push_back(first->count);
  std::vector<Scalar> numbers;
  flatten(values, shape, 0, numbers);

  const DType chosen = dtype.value_or(natural_dtype(numbers));
  Array result = allocate_array({chosen, shape});
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (is_integer(chosen) && is_integer(numbers[i].dtype) && !fits(numbers[i], chosen))
      fail("the integer {} does not fit in {}. Give array a wider dtype",
           detail::to_string(numbers[i]), chosen);
    store_scalar(node_of(result).data, chosen, static_cast<std::int64_t>(i), numbers[i]);
  }
  return noting_default(on_default_device(std::move(result)), dtype);
}

Array scalar(Operand value, std::optional<DType> dtype) {
  const CallSite site(value.location);
  if (!shape_of(value.array).empty())
    fail("scalar takes a number or a 0-d array, not {}", spec_of(value.array));
  return as_dtype(std::move(value.array), dtype);
}

Array full(const Shape& shape, Operand value, std::optional<DType> dtype) {
  const CallSite site(value.location);
  return broadcast_to(as_dtype(std::move(value.array), dtype), shape);
}

Array zeros(const Shape& shape, std::optional<DType> dtype, Location location) {
  return full(shape, {0.0, location}, dtype);
}
Array ones(const Shape& shape, std::optional<DType> dtype, Location location) {
  return full(shape, {1.0, location}, dtype);
}
Array zeros_like(Operand x) { return full_like(std::move(x), 0); }
Array ones_like(Operand x) { return full_like(std::move(x), 1); }

Array full_like(Operand x, Operand value) {
  const CallSite site(x.location);
  const DefaultDevice device(x.array);
  const Spec& spec = spec_of(x.array);
  if (spec.weak)
    return broadcast_to(cast(value.array, spec.dtype, shape_of(value.array).empty()), {});
  return marked_like(full(spec.shape, std::move(value), spec.dtype), x.array);
}

Array arange(Operand start, Operand stop, Operand step, std::optional<DType> dtype) {
  const CallSite site(start.location);
  Array given[] = {std::move(start.array), std::move(stop.array), std::move(step.array)};
  promote("arange", Domain::counting, given);
  const DefaultDevice device(given);
  if (std::ranges::any_of(given, [](In x) { return named_size_of(x).has_value(); }))
    return named_range(given, dtype);
  const Scalar first = read_number("arange", given[0]), stride = read_number("arange", given[2]);
  const std::int64_t count = count_steps(first, read_number("arange", given[1]), stride);

  const DType chosen = dtype.value_or(given[0].dtype()),
              wide = is_floating(first.dtype) ? f64 : i64;
  const auto value_at = [&](In i) {
    return make_scalar(first, {wide}) + i * make_scalar(stride, {wide});
  };
  if (wide == i64 && is_integer(chosen) && count > 0)
    for (const Array& end : {value_at(0), value_at(count - 1)})
      if (const Scalar value = convert(*scalar_value(end), first.dtype); !fits(value, chosen))
        fail("arange reaches {}, which does not fit in {}", detail::to_string(value), chosen);
  return typed_by(cast(value_at(iota(count, wide)), chosen), given[0], dtype);
}

Array linspace(Operand start, Operand stop, Dim count, std::optional<DType> dtype) {
  const CallSite site(start.location);
  Array ends[] = {std::move(start.array), std::move(stop.array)};
  promote("linspace", Domain::floats, ends);
  const DefaultDevice device(ends);
  const DType chosen = dtype.value_or(ends[0].dtype());
  const Array first = cast(ends[0], f64), last = cast(ends[1], f64), span = last - first;
  const Array steps = iota(count, f64, 0, shape_of(span).size() + 1),
              intervals = maximum(count - 1, 1);
  const Array values = where(steps == intervals, last, first + steps * (span / intervals));
  return typed_by(cast(is_floating(chosen) ? values : floor(values), chosen), ends[0], dtype);
}

Array eye(Dim size, std::optional<DType> dtype, Location location) {
  return eye(size, size, dtype, location);
}

Array eye(Dim rows, Dim columns, std::optional<DType> dtype, Location location) {
  const CallSite site(location);
  const DType chosen = dtype.value_or(default_float());
  check_size({chosen, {rows, columns}});
  const Array row = iota(rows, position_dtype(rows), 0, 2);
  return noting_default(cast(row == iota(columns, position_dtype(columns)), chosen), dtype);
}

}  // namespace cotan
