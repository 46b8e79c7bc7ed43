// The less common elementwise functions: on the parts of floats, on angles, and on bits.
#pragma once

#include <cotan/array.hpp>

namespace cotan {

/// `a - n * b` for the integer `n` nearest to `a / b`, as in <cmath>. NumPy's `remainder` is `mod`.
Array remainder(Operand a, Operand b);
/// `floor_divide` and `mod`.
[[nodiscard]] std::pair<Array, Array> divmod(Operand a, Operand b);
/// The fractional part and the whole part, both with the sign of `x`.
[[nodiscard]] std::pair<Array, Array> modf(Operand x);
/// The neighbour of `x` in its dtype, on the side of `towards`. Its slope in `x` is 1.
Array nextafter(Operand x, Operand towards);
/// `x` times 2 to an integer power, rounded once.
Array ldexp(Operand x, Operand exponent);
/// A mantissa whose magnitude is in [0.5, 1), and the i32 exponent with which `ldexp` gives `x`.
[[nodiscard]] std::pair<Array, Array> frexp(Operand x);
/// `a + t * (b - a)`, exact at 0 and 1, and where `a` equals `b`.
Array lerp(Operand a, Operand b, Operand t);
/// Rounds to a number of decimal places, with halves going to the even neighbour.
Array around(Operand x, int decimals = 0);

/// `sin(pi * x) / (pi * x)`, which is smooth at 0.
Array sinc(Operand x);
/// 0 below zero, 1 above it, and `at_zero` there.
Array heaviside(Operand x, Operand at_zero);
/// `log2(exp2(a) + exp2(b))`, without overflow.
Array logaddexp2(Operand a, Operand b);
/// Degrees to radians, and back.
Array deg2rad(Operand x);
Array rad2deg(Operand x);
inline Array radians(Operand x) { return deg2rad(std::move(x)); }
inline Array degrees(Operand x) { return rad2deg(std::move(x)); }

/// Whether each element is infinite, with that sign.
Array isposinf(Operand x);
Array isneginf(Operand x);

struct NanToNumOptions {
  detail::NamedOnly named_only = {};
  Array nan = {};                  // 0 by default
  Array posinf = {}, neginf = {};  // by default, the dtype's finite extremes
};
/// Replaces NaN and the infinities.
Array nan_to_num(Operand x, const NanToNumOptions& options = {});

/// At each element, the choice whose condition is the first to hold, or else `otherwise`.
Array select(const std::vector<Array>& conditions, const std::vector<Array>& choices,
             Operand otherwise = false);

/// The greatest common divisor and the least common multiple of the integers' magnitudes.
Array gcd(Operand a, Operand b);
Array lcm(Operand a, Operand b);

/// How many bits are set, in the dtype of `x`.
Array population_count(Operand x);
/// How many bits are set in the magnitude of `x`, as u8.
Array bitwise_count(Operand x);
/// How many zeros come before the highest bit that is set, in the dtype of `x`.
Array clz(Operand x);

enum class BitOrder : std::uint8_t { big, little };
struct BitOptions {
  detail::NamedOnly named_only = {};
  std::optional<std::int64_t> axis = {};  // by default, the array is flattened
  BitOrder bitorder = BitOrder::big;
};
/// A u8 for each eight integers or bools, with a bit set for each that is not zero.
Array packbits(Operand x, const BitOptions& options = {});
/// Eight zeros and ones for each u8.
Array unpackbits(Operand x, const BitOptions& options = {});

}  // namespace cotan
