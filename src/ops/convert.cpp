// Changes of dtype, and the rules of promotion.
#include "graph/precision.hpp"
#include "ops/elementwise.hpp"
#include "ops/halves.hpp"

#include <algorithm>

namespace cotan {
namespace detail {
namespace {

using loops::Value;

Specs infer_converted(const OperandSpecs& in, const Params& params) {
  return {{static_cast<DType>(params.ints[0]), in[0]->shape,
           params.ints[1] != 0 && in[0]->shape.empty()}};
}

Params target(DType dtype, bool weak = false) {
  return {{static_cast<std::int64_t>(dtype), weak ? 1 : 0}};
}

std::string misfit(std::string_view number, DType dtype) {
  return fmt::format(
      "the integer {} does not fit in {}, the dtype of the array that it meets. "
      "Convert that array with astype",
      number, dtype);
}

const Primitive convert_p{
    .name = "convert",
    .infer = infer_converted,
    .jvp = linear_jvp,
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          op.add(0, cast(op.cotangent(), op.spec(0).dtype, op.spec(0).weak));
        },
    .lowering = {.element =
                     [](Lowering& at, const Position& position) {
                       return convert_element(at.read(0, position), at.operand(0).dtype,
                                              at.result().dtype);
                     },
                 .cost = 1},
    .is_elementwise = true,
    .takes_halves = true,
};

// A weak integer takes a dtype that it must fit.
const Primitive narrow_p{
    .name = "narrow",
    .infer = infer_converted,
    .lowering = {.element =
                     [](Lowering& at, const Position& position) {
                       const DType dtype = at.result().dtype;
                       const Value wide = at.read(0, position), narrow = convert(wide, dtype);
                       const Value fits =
                           (convert(narrow, wide.dtype()) == wide) & ((narrow < 0) == (wide < 0));
                       const Value shown = convert(min(wide, INT64_MAX), i64);
                       at.out().check(fits, shown, shown, {misfit("{}", dtype), at.location()});
                       return narrow;
                     }},
    .is_elementwise = true,
    .can_fail = true,
};

const Primitive bitcast_p{
    .name = "bitcast",
    .infer = infer_converted,
    .lowering = {.element =
                     [](Lowering& at, const Position& position) {
                       return bitcast(at.read(0, position), at.result().dtype);
                     }},
    .is_elementwise = true,
    .keeps_bytes = true,
};

// A size that is not known until the program runs.
const Primitive size_p{
    .name = "size",
    .infer = [](const OperandSpecs&, const Params&) -> Specs { return {{i64, {}, true}}; },
    .lowering = {.element = [](Lowering& at,
                               const Position&) { return at.out().size(at.params().dims[0]); }},
};

const Primitive stop_gradient_p = [] {
  Primitive primitive = elementwise("stop_gradient").expand([](In x) { return x; });
  primitive.keeps_bytes = true;
  return primitive;
}();

const Savable convert_primitives{&convert_p, &narrow_p, &bitcast_p, &size_p, &stop_gradient_p};

bool admits(Domain domain, DType dtype) {
  if (domain == Domain::floats) return is_floating(dtype);
  if (dtype == bool_) return domain == Domain::any || domain == Domain::bits;
  return !is_floating(dtype) || (domain != Domain::bits && domain != Domain::integers);
}

// The shape of the result is that of a scalar: only its dtype and weakness count.
Spec common_type(Domain domain, std::span<const Array> operands) {
  DType typed = bool_, weak = bool_;
  bool all_scalars = true;
  for (const Array& operand : operands) {
    const Spec& spec = spec_of(operand);
    DType& joined = spec.weak ? weak : typed;
    // Among weak integers, one too large for i64 makes them all u64, and not floats.
    joined = spec.weak ? std::max(joined, spec.dtype) : promote_types(joined, spec.dtype);
    all_scalars &= spec.shape.empty();
  }
  const bool needs_float = is_floating(weak) || domain == Domain::floats;
  const bool needs_number = needs_float || weak != bool_ || domain == Domain::counting;
  if (typed == bool_ && needs_number) {
    // Comparing weak values gives plain bools, which therefore leave other weak values weak.
    if (all_scalars && weak != bool_) return {needs_float ? f64 : weak, {}, true};
    return {needs_float ? default_float() : default_int()};
  }
  if (!needs_float || is_floating(typed)) return {typed};
  return {itemsize(typed) == 8 && !is_floating(weak) ? f64 : default_float()};
}

}  // namespace

Array cast(Array x, DType dtype, bool weak) {
  const Spec& spec = spec_of(x);
  if (spec.dtype == dtype && spec.weak == weak) return x;
  if (const std::optional<Scalar> value = scalar_value(x))
    return make_scalar(*value, {dtype, {}, weak});
  return bind_one(convert_p, {&x, 1}, target(dtype, weak));
}

Array cast_now(const Array& x, DType dtype) {
  return spec_of(x).dtype == dtype ? x : evaluate_now({convert_p, {&x, 1}, target(dtype)})[0];
}

Array adapt(Array x, DType dtype) {
  const Spec& spec = spec_of(x);
  if (spec.weak && is_integer(spec.dtype) && is_integer(dtype) && dtype != spec.dtype) {
    const std::optional<Scalar> value = scalar_value(x);
    if (!value) return bind_one(narrow_p, {&x, 1}, target(dtype));
    if (!fits(*value, dtype)) throw Error(misfit(to_string(*value), dtype));
  }
  return cast(std::move(x), dtype);
}

Array widened(Array x) { return is_half(spec_of(x).dtype) ? cast(std::move(x), f32) : x; }

Array narrowed(Array result, const Array& like) {
  const DType dtype = spec_of(like).dtype;
  return is_half(dtype) ? cast(std::move(result), dtype) : result;
}

Array strengthen(Array x) {
  if (!spec_of(x).weak) return x;
  const DType dtype = x.dtype();
  return noting_default(adapt(std::move(x), dtype));
}

void promote(std::string_view op, Domain domain, std::span<Array> operands) {
  const Spec& first = spec_of(operands[0]);
  const auto is_like_first = [&](In x) {
    return spec_of(x).dtype == first.dtype && spec_of(x).weak == first.weak;
  };
  if (admits(domain, first.dtype) && std::ranges::all_of(operands.subspan(1), is_like_first))
    return;

  const Spec common = common_type(domain, operands);
  if (!admits(domain, common.dtype))
    fail("{} does not take {}{}. Convert with astype", op, first,
         operands.size() > 1 ? fmt::format(" and {}", spec_of(operands[1])) : "");
  const auto of_common_type = std::ranges::find_if(
      operands, [&](In x) { return spec_of(x).dtype == common.dtype && !spec_of(x).weak; });
  if (common.dtype == f64 && of_common_type != operands.end())
    for (In x : operands) warn_if_default_meets(x, *of_common_type);
  const bool takes_default = common.dtype == f32 && std::ranges::none_of(operands, [](In x) {
                               return is_floating(spec_of(x).dtype) && !spec_of(x).weak;
                             });
  for (Array& x : operands) {
    x = common.weak ? cast(std::move(x), common.dtype, true) : adapt(std::move(x), common.dtype);
    if (takes_default) x = noting_default(std::move(x));
  }
}

Array constant_like(Scalar value, const Array& like) { return make_scalar(value, spec_of(like)); }

Array zeros_of(const Spec& spec) { return broadcast_to(make_scalar(0, spec), spec.shape); }

}  // namespace detail

using namespace detail;

Array Array::weak_size(Dim size) {
  return size.is_constant() ? Array(size.value()) : bind_one(size_p, {}, {.dims = {size}});
}

Array Array::astype(DType dtype, Location location) const {
  return cotan::astype({*this, location}, dtype);
}

Array astype(Operand x, DType dtype) {
  const CallSite site(x.location);
  return with_mark(cast(std::move(x.array), dtype), {});
}

Array bitcast_convert_type(Operand x, DType dtype) {
  const CallSite site(x.location);
  Array source = strengthen(std::move(x.array));
  const Spec& spec = spec_of(source);
  if (spec.dtype == dtype) return source;
  if (itemsize(spec.dtype) != itemsize(dtype) || spec.dtype == bool_ || dtype == bool_)
    fail("bitcast_convert_type needs two numeric dtypes of one size, not {} and {}", spec, dtype);
  return bind_one(bitcast_p, {source}, target(dtype));
}

Array stop_gradient(Operand x) { return promote_and_bind(stop_gradient_p, Domain::any, x); }

}  // namespace cotan
