#include "compile/math/arithmetic.hpp"

#include <cmath>

namespace cotan::detail::vector_math {
namespace {

// By masking, which unlike a multiplication cannot overflow.
Pair halves_of(Value x) {
  const int dropped = format_of(x).fraction_bits / 2 + 1;
  const Value high = bitcast(bits_of(x) >> dropped << dropped, x.dtype());
  return {high, x - high};
}

}  // namespace

Format format_of(Value x) {
  return itemsize(x.dtype()) == 4 ? Format{f32, u32, 32, 23, 127} : Format{f64, u64, 64, 52, 1023};
}

// Adding 0 turns a product of -0 into +0, and it is free where there is FMA.
Value odd_polynomial(Value x, const Table& coefficients) {
  const Value square = x * x;
  return multiply_add(x, multiply_add(square, polynomial(square, coefficients), 0), x);
}

Value subtract_multiple(Value x, Value n, const Table& constant) {
  for (const double part : constant.like(x)) x = multiply_add(n, -part, x);
  return x;
}

Value flip_sign(Value x, Value word) {
  return bitcast(bits_of(x) ^ (word & bits_of(x.like(-0.0))), x.dtype());
}

// Floats as large as `shift` are 1 apart, so adding it rounds, into the low bits.
Whole nearest_whole(Value x, double factor, int bias) {
  const double shift = std::ldexp(1.5, format_of(x).fraction_bits) + bias;
  const Value shifted = factor == 1 ? x + shift : multiply_add(x, factor, shift);
  return {shifted - shift, bits_of(shifted)};
}

Value power_of_two(Value word) {
  const Format format = format_of(word);
  return bitcast(word << format.fraction_bits, format.real);
}

Pair exact_sum(ValueOrNumber a, ValueOrNumber b) {
  const Value sum = a + b;
  return {sum, b - (sum - a)};
}

Pair exact_product(Value a, Value b, bool has_fma) {
  const Value product = a * b;
  if (has_fma) return {product, multiply_add(a, b, -product)};
  const auto [a_high, a_low] = halves_of(a);
  const auto [b_high, b_low] = halves_of(b);
  Value error = a_high * b_high - product;
  error = error + a_high * b_low;
  error = error + a_low * b_high;
  return {product, error + a_low * b_low};
}

Value patch(Value usual, Value is_rare, FunctionRef<Value()> rare) {
  loops::Builder& out = *usual.builder;
  const int lanes = usual.type().lanes;
  loops::Address result{out.allocate(usual.dtype(), lanes)};
  if (lanes > 1) result.index = affine(out.lane_index(lanes));
  out.store(result, usual);
  out.branch(out.reduce_lanes(loops::Reduction::max, is_rare),
             [&] { out.store(result, select(is_rare, rare(), usual)); });
  return out.load(result);
}

Value patch(Value usual, Value is_rare, loops::Math function, Value x) {
  return patch(usual, is_rare, [&] { return loops::math(function, {&x, 1}); });
}

}  // namespace cotan::detail::vector_math
