// Elementwise functions that a few other ops make up.
#include "ops/composed/composed.hpp"
#include "ops/loop.hpp"

#include <cotan/assemble.hpp>
#include <cotan/dtype_info.hpp>
#include <cotan/numeric.hpp>

#include <cmath>
#include <numbers>

namespace cotan {

using namespace detail;

namespace {

using std::numbers::ln2, std::numbers::pi;

// Operands in their common float type, which is widened if it is a half.
class Floats {
 public:
  Floats(std::string_view op, Location location, std::initializer_list<Array> operands)
      : site_(location), wide_(operands) {
    promote(op, Domain::floats, wide_);
    like_ = wide_[0];
    for (Array& x : wide_) x = widened(x);
  }

  const Array& operator[](std::size_t i) const { return wide_[i]; }
  [[nodiscard]] Array result(Array wide) const { return narrowed(std::move(wide), like_); }

 private:
  CallSite site_;
  Arrays wide_;
  Array like_;
};

int width_of(DType dtype) { return 8 * static_cast<int>(itemsize(dtype)); }

DType unsigned_like(DType dtype) {
  const int width = width_of(dtype);
  return width == 8 ? u8 : width == 16 ? u16 : width == 32 ? u32 : u64;
}

Array bits_of(In x) { return bitcast_convert_type(x, unsigned_like(x.dtype())); }

int exponent_bias(DType dtype) { return dtype == f64 ? 1023 : 127; }

Array power_of_two(In exponent, DType dtype) {
  const Array biased = cast(exponent + exponent_bias(dtype), unsigned_like(dtype));
  return bitcast_convert_type(left_shift(biased, finfo(dtype).nmant), dtype);
}

// Adds neighbouring counts in ever wider fields, and then all the bytes with one multiply.
Array count_ones(Array bits) {
  const int width = width_of(bits.dtype());
  const std::uint64_t every = ~std::uint64_t{0} >> (64 - width);
  bits -= right_shift(bits, 1) & (every / 3);
  bits = (bits & (every / 5)) + (right_shift(bits, 2) & (every / 5));
  bits = (bits + right_shift(bits, 4)) & (every / 17);
  return right_shift(bits * (every / 255), width - 8);
}

// How far each of a byte's bits is from the lowest, along the axis after `axis`.
Array bit_shifts(BitOrder order, std::size_t axis, std::size_t rank) {
  const Array rising = iota(8, u8, axis + 1, rank + 1);
  return order == BitOrder::little ? rising : 7 - rising;
}

}  // namespace

// Modulo twice the divisor, what is left shows whether the nearest multiple is even.
Array remainder(Operand a, Operand b) {
  const Floats in("remainder", a.location, {a.array, b.array});
  const Array is_negative = signbit(in[0]), divisor = abs(in[1]);
  const Array left = fmod(where(is_negative, -in[0], in[0]), 2 * divisor), past = left - divisor;
  const Array nearest =
      where(2 * left > divisor, where(2 * past >= divisor, past - divisor, past), left);
  return in.result(where(is_negative, -nearest, nearest));
}

std::pair<Array, Array> divmod(Operand a, Operand b) { return {floor_divide(a, b), mod(a, b)}; }

std::pair<Array, Array> modf(Operand x) {
  const CallSite site(x.location);
  const Array value = as_floats(x.array);
  return {where(isinf(value), copysign(0, value), fmod(value, 1)), trunc(value)};
}

Array nextafter(Operand x, Operand towards) {
  const CallSite site(x.location);
  Array both[] = {x.array, towards.array};
  promote("nextafter", Domain::floats, both);
  const Array moving = strengthen(both[0]), from = stop_gradient(moving),
              to = stop_gradient(strengthen(both[1]));
  const Array bits = bits_of(where(from == 0, copysign(0, to), from));
  const Array grows = (from == 0) | ((from < to) == (from > 0));
  const Array neighbour = bitcast_convert_type(where(grows, bits + 1, bits - 1), from.dtype());
  const Array next = where(isnan(from) | isnan(to), NAN, where(from == to, to, neighbour));
  return next - where(isfinite(from), from - moving, 0);  // a zero that carries the slope
}

// Three normal powers of two span the whole range. With the largest last, only it can round.
Array ldexp(Operand x, Operand exponent) {
  const Floats in("ldexp", x.location, {x.array});
  require_integers("ldexp", "the exponent", exponent.array);
  const Array value = strengthen(in[0]);
  const int limit = exponent_bias(value.dtype()) - 1;
  const Array total = clip(cast(cast(exponent.array, f32), i32), -3 * limit, 3 * limit);
  const Array last = clip(total, -limit, limit), second = clip(total - last, -limit, limit);
  Array scaled = value;
  for (const Array& part : {total - last - second, second, last})
    scaled *= power_of_two(part, value.dtype());
  return in.result(scaled);
}

std::pair<Array, Array> frexp(Operand x) {
  const Floats in("frexp", x.location, {x.array});
  const Array value = strengthen(in[0]), magnitude = abs(stop_gradient(value));
  const FloatInfo info = finfo(value.dtype());
  const Array is_subnormal = magnitude < info.smallest_normal;
  const Array normal = where(is_subnormal, magnitude / info.eps, magnitude);
  const Array field = cast(right_shift(bits_of(normal), info.nmant), i32);
  const Array unbiased = field - (exponent_bias(value.dtype()) - 1);
  const Array exponent = where(isfinite(value) & (value != 0),
                               where(is_subnormal, unbiased - info.nmant, unbiased), 0);
  return {in.result(ldexp(value, -exponent)), exponent};
}

Array lerp(Operand a, Operand b, Operand t) {
  const Floats in("lerp", a.location, {a.array, b.array, t.array});
  const Array &from = in[0], &to = in[1], &share = in[2], span = to - from, rest = 1 - share;
  const Array from_nearer_end = where(share < 0.5, from + share * span, to - rest * span);
  // An infinite end counts only if it has some weight.
  return in.result(where(isfinite(span), from_nearer_end, scale(from, rest) + scale(to, share)));
}

Array around(Operand x, int decimals) {
  const CallSite site(x.location);
  const Spec& spec = spec_of(x.array);
  if (!is_floating(spec.dtype)) {
    if (decimals < 0) fail("around cannot round {} to {} decimals. Use floats", spec, decimals);
    return x.array;
  }
  const double power = std::pow(10.0, std::fmin(std::fabs(static_cast<double>(decimals)), 308));
  const Array wide = stop_gradient(cast(x.array, f64));
  const Array scaled = decimals < 0 ? wide / power : wide * power;
  const Array rounded = decimals < 0 ? rint(scaled) * power : rint(scaled) / power;
  return cast(where(abs(scaled) < 0x1p52, rounded, wide), spec.dtype, spec.weak);
}

// Near 0 the quotient's derivatives cancel, so the Taylor series stands in.
Array sinc(Operand x) {
  const Floats in("sinc", x.location, {x.array});
  const Array angle = pi * in[0], is_small = abs(angle) < 0.5;
  const Array squared = square(where(is_small, angle, 0)), large = where(is_small, 1, angle);
  Array series = 1.0;
  for (int n = spec_of(angle).dtype == f64 ? 16 : 10; n > 0; n -= 2)
    series = 1 - squared * (series * (1.0 / (n * (n + 1))));
  return in.result(where(is_small, series, sin(large) / large));
}

Array heaviside(Operand x, Operand at_zero) {
  const Floats in("heaviside", x.location, {x.array, at_zero.array});
  return in.result(where(in[0] == 0, in[1], maximum(sign(in[0]), 0)));
}

Array logaddexp2(Operand a, Operand b) {
  const Floats in("logaddexp2", a.location, {a.array, b.array});
  return in.result(logaddexp(in[0] * ln2, in[1] * ln2) / ln2);
}

Array deg2rad(Operand x) {
  const Floats in("deg2rad", x.location, {x.array});
  return in.result(in[0] * (pi / 180));
}
Array rad2deg(Operand x) {
  const Floats in("rad2deg", x.location, {x.array});
  return in.result(in[0] * (180 / pi));
}

Array isposinf(Operand x) { return equal(std::move(x), INFINITY); }
Array isneginf(Operand x) { return equal(std::move(x), -INFINITY); }

Array nan_to_num(Operand x, const NanToNumOptions& options) {
  const CallSite site(x.location);
  const DType dtype = x.array.dtype();
  if (!is_floating(dtype)) return x.array;
  const auto or_else = [&](In option, double otherwise) {
    return cast(given_or(option, otherwise), dtype);
  };
  const Array finite = where(isposinf(x), or_else(options.posinf, finfo(dtype).max),
                             where(isneginf(x), or_else(options.neginf, finfo(dtype).min), x));
  return where(isnan(x), or_else(options.nan, 0), finite);
}

Array select(const std::vector<Array>& conditions, const std::vector<Array>& choices,
             Operand otherwise) {
  const CallSite site(otherwise.location);
  if (conditions.size() != choices.size())
    fail("select needs a choice for each of its {} conditions, not {}", conditions.size(),
         choices.size());
  std::vector<Array> values = choices;
  values.push_back(otherwise.array);
  promote("select", Domain::any, values);
  Array chosen = values.back();
  for (std::size_t i = conditions.size(); i-- > 0;)
    chosen = where(conditions[i], values[i], chosen);
  return chosen;
}

// Euclid's algorithm, on unsigned magnitudes so that the lowest integer has one.
Array gcd(Operand a, Operand b) {
  const Composing scope(a, b);
  std::vector<Array> both{a.array, b.array};
  promote("gcd", Domain::integers, both);
  both = broadcast_arrays(both);
  const Loop steps{.form = {.is_conditional = true},
                   .count = INT64_MAX,
                   .carries = {scalar(true), bits_of(abs(both[0])), bits_of(abs(both[1]))}};
  const auto step = [](In, std::span<const Array> carries, std::span<const Array>) {
    const Array &dividend = carries[1], &divisor = carries[2], left = mod(dividend, divisor);
    return Arrays{any(left), where(divisor == 0, dividend, divisor), left};
  };
  return cast(bind_loop(steps, step).carries[1], both[0].dtype());
}

Array lcm(Operand a, Operand b) {
  const CallSite site(a.location);
  return abs(floor_divide(a, gcd(a, b)) * b);
}

Array population_count(Operand x) {
  const CallSite site(x.location);
  require_integers("population_count", "its operand", x.array);
  return cast(count_ones(bits_of(x.array)), x.array.dtype());
}

Array bitwise_count(Operand x) {
  const CallSite site(x.location);
  if (x.array.dtype() == bool_) return cast(x.array, u8);
  require_integers("bitwise_count", "its operand", x.array);
  return cast(count_ones(bits_of(abs(x))), u8);
}

Array clz(Operand x) {
  const CallSite site(x.location);
  require_integers("clz", "its operand", x.array);
  Array smeared = bits_of(x.array);
  for (int shift = 1; shift < width_of(smeared.dtype()); shift *= 2)
    smeared = smeared | right_shift(smeared, shift);
  return cast(count_ones(~smeared), x.array.dtype());
}

Array packbits(Operand x, const BitOptions& options) {
  const Composing scope(x);
  if (x.array.dtype() != bool_) require_integers("packbits", "the bits", x.array);
  const Array bits = cast(cast(flattened_unless(options.axis, x.array), bool_), u8);
  const std::size_t axis = resolve_axis("packbits", options.axis.value_or(0), spec_of(bits));
  Shape shape = shape_of(bits);
  const std::optional<Dim> bytes = steps_within(shape[axis], 8);
  if (!bytes) fail("packbits needs the size {} to be a multiple of 8, plus a number", shape[axis]);

  std::vector<PadWidths::Pair> widths(shape.size());
  widths[axis].second = 8 * *bytes - shape[axis];
  shape[axis] = *bytes;
  shape.insert(axis + 1, 8);
  const Array placed = left_shift(reshape(pad(bits, widths), shape),
                                  bit_shifts(options.bitorder, axis, bits.ndim()));
  return reduce(loops::Reduction::sum, placed, {static_cast<std::int64_t>(axis + 1)});
}

Array unpackbits(Operand x, const BitOptions& options) {
  const Composing scope(x);
  if (x.array.dtype() != u8) fail("unpackbits needs u8, not {}", spec_of(x.array));
  const Array bytes = flattened_unless(options.axis, x.array);
  const std::size_t axis = resolve_axis("unpackbits", options.axis.value_or(0), spec_of(bytes));
  Shape shape = shape_of(bytes);
  shape[axis] *= 8;
  const Array shifts = bit_shifts(options.bitorder, axis, shape.size());
  return reshape(right_shift(expand_dims(bytes, axis + 1), shifts) & 1, shape);
}

}  // namespace cotan
