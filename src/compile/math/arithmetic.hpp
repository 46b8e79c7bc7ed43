// The steps that the vector functions are made of. Each works on f32 and on f64.
#pragma once

#include "loops/polynomial.hpp"

#include <limits>

namespace cotan::detail::vector_math {

using loops::Table;
using loops::Value;
using loops::ValueOrNumber;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The layout of a float.
struct Format {
  DType real, word;  // the float, and the unsigned integer of its width
  int width, fraction_bits, bias;
};
/// `x` is a float, or the word that holds its bits.
Format format_of(Value x);

/// The number that suits the dtype of `x`.
inline double by_dtype(Value x, double for_f32, double for_f64) {
  return x.dtype() == f32 ? for_f32 : for_f64;
}

/// `x + x^3 P(x^2)`, which keeps the sign of a zero.
Value odd_polynomial(Value x, const Table& coefficients);
/// `x - n * constant`, a part at a time.
Value subtract_multiple(Value x, Value n, const Table& constant);

// One instruction each, and NaN passes through.
inline Value at_most(Value x, double high) { return select(x > high, high, x); }
inline Value at_least(Value x, double low) { return select(x < low, low, x); }
inline Value clamp(Value x, double low, double high) { return at_most(at_least(x, low), high); }

inline Value bits_of(Value x) { return bitcast(x, format_of(x).word); }
/// `x`, negated where the top bit of `word` is set.
Value flip_sign(Value x, Value word);

/// A small integer, held both ways because conversions are slow.
struct Whole {
  Value value;  // as a float
  Value word;   // its low bits hold the integer plus a bias
};
/// The integer nearest to `x * factor`.
Whole nearest_whole(Value x, double factor, int bias);
/// The float whose exponent field is the low bits of `word`.
Value power_of_two(Value word);

/// A number of twice the precision: the sum of the two.
struct Pair {
  Value high, low;
};
/// Needs `a` to be the larger of the two, or else a multiple of the last place of `b`.
Pair exact_sum(ValueOrNumber a, ValueOrNumber b);
Pair exact_product(Value a, Value b, bool has_fma);

/// `select(is_rare, rare(), usual)`, where `rare()` runs only if some lane needs it.
Value patch(Value usual, Value is_rare, FunctionRef<Value()> rare);
/// The same, with libm for the rare lanes.
Value patch(Value usual, Value is_rare, loops::Math function, Value x);

}  // namespace cotan::detail::vector_math
