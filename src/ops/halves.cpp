#include "ops/halves.hpp"

namespace cotan::detail {
namespace {

using loops::Value;

// As bits of an f32.
constexpr unsigned infinity = 0x7F800000, rebias = (127 - 15) << 23;
constexpr unsigned least_normal_f16 = 0x38800000, beyond_f16 = 0x47800000;

Value widen(Value half, DType dtype) {
  const Value bits = convert(half, u32);
  if (dtype == bf16) return bitcast(bits << 16, f32);
  const Value size = bits & 0x7FFF, shifted = size << 13;
  const Value subnormal = bitcast(convert(bitcast(size, i32), f32) * 0x1p-24, u32);
  const Value magnitude =
      select(size < 0x400, subnormal, select(size < 0x7C00, shifted + rebias, shifted | infinity));
  return bitcast(magnitude | (bits ^ size) << 16, f32);
}

// `bits` without its lowest `count`, rounded to the nearest and a tie to even.
Value rounded_shift(Value bits, int count) {
  return (bits + ((1U << (count - 1)) - 1) + (bits >> count & 1)) >> count;
}

Value narrow(Value x, DType dtype) {
  const Value bits = bitcast(x, u32);
  if (dtype == bf16)
    return convert(select(is_nan(x), bits >> 16 | 0x40, rounded_shift(bits, 16)), u16);
  // Beside a half, the last place of an f32 is that of a subnormal f16.
  const Value size = bitcast(abs(x), u32), subnormal = bitcast(abs(x) + 0.5, u32) & 0x7FF;
  const Value finite = select(size < least_normal_f16, subnormal, rounded_shift(size - rebias, 13));
  const Value magnitude = select(is_nan(x), 0x7E00, select(size < beyond_f16, finite, 0x7C00));
  return convert(magnitude | (bits ^ size) >> 16, u16);
}

// Rounding twice can be wrong, unless the first marks an inexact result by making it odd.
Value rounded_to_odd(Value wide) {
  const Value nearest = convert(wide, f32), back = convert(nearest, f64);
  const Value bits = bitcast(nearest, u32);
  const Value odd = select(abs(back) > abs(wide), bits - 1, bits) | 1;
  return select(back == wide, nearest, bitcast(odd, f32));
}

}  // namespace

Value convert_element(Value x, DType from, DType to) {
  if (is_half(from)) x = widen(x, from);
  if (!is_half(to)) return convert(x, to);
  const bool fits_f32 = x.dtype() == f32 || itemsize(x.dtype()) <= 2;
  return narrow(fits_f32 ? convert(x, f32) : rounded_to_odd(convert(x, f64)), to);
}

}  // namespace cotan::detail
