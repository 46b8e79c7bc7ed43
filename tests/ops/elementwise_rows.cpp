// The op table's elementwise rows: a name, the op, and the same thing in plain C++.
#include "ops/table.hpp"

#include <cotan/detail/draws.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace cotan::test {
namespace {

bool numbers(DType dtype) { return dtype != bool_; }
bool integers_and_bools(DType dtype) { return !is_floating(dtype); }
template <DType wanted>
bool only(DType dtype) {
  return dtype == wanted;
}
template <DType result>
DType always(DType /*operand*/) {
  return result;
}

constexpr Interval positive{0.25, 3}, within_one{-0.9, 0.9};

constexpr Elementwise arithmetic{.takes = numbers};
constexpr Elementwise floats{.takes = is_floating};
constexpr Elementwise math{.gives = to_float};
constexpr Elementwise math_of_positive{.gives = to_float, .first = positive};
constexpr Elementwise math_within_one{.gives = to_float, .first = within_one};
constexpr Elementwise predicate{.gives = always<bool_>};
constexpr Elementwise bitwise{.takes = integers_and_bools};
constexpr Elementwise selection{.extremes = Extremes::either_zero};
constexpr Elementwise activation{.takes = is_floating, .extremes = Extremes::either_zero};
constexpr Elementwise gated{.takes = is_floating, .extremes = Extremes::unspecified};
constexpr Elementwise division{
    .takes = numbers, .others = {0.75, 2}, .extremes = Extremes::either_zero};

Real truncated_remainder(Real a, Real b, DType dtype) {
  return b == 0 && is_integer(dtype) ? 0 : std::fmod(a, b);
}

Real floored_remainder(Real a, Real b, DType dtype) {
  const Real rest = truncated_remainder(a, b, dtype);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Real floored_quotient(Real a, Real b, DType dtype) {
  return b == 0 ? 0 : std::round((a - floored_remainder(a, b, dtype)) / b);
}

Real power(Real base, int exponent, DType dtype) {
  if (is_floating(dtype)) return std::pow(base, exponent);
  std::uint64_t product = 1;
  for (int i = 0; i < exponent; ++i) product *= bits(base);
  return product;
}

Real larger(Real a, Real b) { return std::isunordered(a, b) ? nan : std::max(a, b); }
Real smaller(Real a, Real b) { return -larger(-a, -b); }
Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }

Real log_of_exps(Real a, Real b) {
  if (a == b) return a + std::numbers::ln2_v<Real>;
  return larger(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

Real tanh_gelu(Real x) {
  const Real scale = std::sqrt(2 / std::numbers::pi_v<Real>);
  return x / 2 * (1 + std::tanh(scale * (x + 0.044715L * x * x * x)));
}

Real inverse_erf(Real y) {
  if (!(std::abs(y) <= 1)) return nan;
  if (y == 0 || std::abs(y) == 1) return y == 0 ? y : y * inf;
  Real low = -7, high = 7;
  for (int i = 0; i < 80; ++i) {
    const Real middle = (low + high) / 2;
    (std::erf(middle) < y ? low : high) = middle;
  }
  return low;
}

Real shifted_left(Real x, Real count, DType dtype) {
  return count < 0 || count >= bit_width(dtype) ? 0 : bits(x) << bits(count);
}

Real shifted_right(Real x, Real count, DType dtype) {
  const int places = count < 0 || count > 64 ? 64 : static_cast<int>(count);
  return std::floor(std::ldexp(x, -std::min(places, bit_width(dtype))));
}

/// From Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::uint32_t k0 = key >> 32, k1 = key, keys[] = {k0, k1, k0 ^ k1 ^ 0x1bd11bda};
  std::uint32_t x0 = (counter >> 32) + k0, x1 = counter + k1;
  for (int round = 1; round <= 20; ++round) {
    x0 += x1;
    x1 = std::rotl(x1, rotations[(round - 1) % 8]) ^ x0;
    if (round % 4 != 0) continue;
    x0 += keys[round / 4 % 3];
    x1 += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return std::uint64_t{x0} << 32 | x1;
}

Real converted(Real x, DType from, DType to) {
  if (!is_floating(from) || !is_integer(to)) return x;
  return std::isnan(x) ? 0 : std::clamp(std::trunc(x), lowest(to), highest(to));
}

template <DType to>
Row conversion(const char* name) {
  return {name, OP(astype(a, to)),
          unary(REF(converted(a, dtype, to)), {.gives = always<to>, .first = {-300, 300}}),
          Derivatives::unchecked};
}

std::vector<Row> elementwise_rows() {
  return {
      // Arithmetic.
      {"add", OP(a + b), binary(REF(is_floating(dtype) ? a + b : bits(a) + bits(b)))},
      {"subtract", OP(a - b),
       binary(REF(is_floating(dtype) ? a - b : bits(a) - bits(b)), arithmetic)},
      {"multiply", OP(a * b), binary(REF(is_floating(dtype) ? a * b : bits(a) * bits(b)))},
      {"divide", OP(a / b), binary(REF(a / b), {.gives = to_float, .others = positive})},
      {"divide_by_constant", OP(a / 3), unary(REF(a / 3), math)},
      {"floor_divide", OP(floor_divide(a, b)),
       binary(REF(floored_quotient(a, b, dtype)),
              {.takes = numbers, .others = {-2, -0.5}, .extremes = Extremes::unspecified})},
      {"floor_divide_by_constant", OP(floor_divide(a, 4)),
       unary(REF(floored_quotient(a, 4, dtype)), {.takes = is_integer})},
      {"mod", OP(a % b), binary(REF(floored_remainder(a, b, dtype)), division)},
      {"mod_by_constant", OP(a % 4), unary(REF(floored_remainder(a, 4, dtype)), division)},
      {"fmod", OP(fmod(a, b)), binary(REF(truncated_remainder(a, b, dtype)), division)},
      {"pow", OP(pow(a, b)),
       binary(REF(std::pow(a, b)), {.takes = is_floating, .first = positive})},
      {"pow_of_integers", OP(pow(a, b & 15)),
       binary(REF(power(a, bits(b) & 15, dtype)), {.takes = is_integer})},
      {"pow_0", OP(pow(a, 0)), unary(REF(1), arithmetic)},
      {"pow_3", OP(pow(a, 3)), unary(REF(power(a, 3, dtype)), arithmetic)},
      {"pow_minus_2", OP(pow(a, -2)),
       unary(REF(std::pow(a, -2)), {.takes = is_floating, .first = {-3, -0.5}})},
      {"pow_half", OP(pow(a, 0.5)), unary(REF(std::pow(a, 0.5L)), math_of_positive)},
      {"pow_of_constant", OP(pow(1.5, a)), unary(REF(std::pow(1.5L, a)), floats)},
      {"negative", OP(-a), unary(REF(-a), arithmetic)},
      {"positive", OP(+a), unary(REF(a), arithmetic)},
      {"reciprocal", OP(reciprocal(a)), unary(REF(1 / a), math_of_positive)},
      {"square", OP(square(a)), unary(REF(power(a, 2, dtype)), arithmetic)},
      {"abs", OP(abs(a)), unary(REF(std::abs(a)), arithmetic)},
      {"fabs", OP(fabs(a)), unary(REF(std::abs(a)), math)},
      {"sign", OP(sign(a)),
       unary(REF(std::isnan(a) ? a : (a > 0) - (a < 0)),
             {.takes = numbers, .extremes = Extremes::either_zero})},
      {"copysign", OP(copysign(a, b)), binary(REF(std::copysign(a, b)), math)},
      {"maximum", OP(maximum(a, b)), binary(REF(larger(a, b)), selection)},
      {"minimum", OP(minimum(a, b)), binary(REF(smaller(a, b)), selection)},
      {"max_of_two", OP(max(a, b)), binary(REF(larger(a, b)), activation)},
      {"min_with_constant", OP(min(a, 0.5)), unary(REF(smaller(a, 0.5)), activation)},
      {"fmax", OP(fmax(a, b)), binary(REF(std::fmax(a, b)), selection)},
      {"fmin", OP(fmin(a, b)), binary(REF(std::fmin(a, b)), selection)},
      {"clip", OP(clip(a, b, c)), ternary(REF(smaller(larger(a, b), c)), selection)},

      // Rounding.
      {"floor", OP(floor(a)), unary(REF(std::floor(a)), arithmetic)},
      {"ceil", OP(ceil(a)), unary(REF(std::ceil(a)), arithmetic)},
      {"trunc", OP(trunc(a)), unary(REF(std::trunc(a)), arithmetic)},
      {"round", OP(round(a)), unary(REF(std::round(a)), arithmetic)},
      {"rint", OP(rint(a)), unary(REF(std::rint(a)), arithmetic)},

      // The functions of <cmath>.
      {"sqrt", OP(sqrt(a)), unary(REF(std::sqrt(a)), math_of_positive)},
      {"rsqrt", OP(rsqrt(a)), unary(REF(1 / std::sqrt(a)), math_of_positive)},
      {"cbrt", OP(cbrt(a)), unary(REF(std::cbrt(a)), {.gives = to_float, .first = {-9, -0.25}})},
      {"hypot", OP(hypot(a, b)), binary(REF(std::hypot(a, b)), math)},
      {"exp", OP(exp(a)), unary(REF(std::exp(a)), math)},
      {"exp2", OP(exp2(a)), unary(REF(std::exp2(a)), math)},
      {"expm1", OP(expm1(a)), unary(REF(std::expm1(a)), math)},
      {"log", OP(log(a)), unary(REF(std::log(a)), math_of_positive)},
      {"log2", OP(log2(a)), unary(REF(std::log2(a)), math_of_positive)},
      {"log10", OP(log10(a)), unary(REF(std::log10(a)), math_of_positive)},
      {"log1p", OP(log1p(a)), unary(REF(std::log1p(a)), math_within_one)},
      {"logaddexp", OP(logaddexp(a, b)),
       binary(REF(log_of_exps(a, b)), {.gives = to_float, .extremes = Extremes::either_zero})},
      {"sin", OP(sin(a)), unary(REF(std::sin(a)), math)},
      {"cos", OP(cos(a)), unary(REF(std::cos(a)), math)},
      {"tan", OP(tan(a)), unary(REF(std::tan(a)), math_within_one)},
      {"asin", OP(asin(a)), unary(REF(std::asin(a)), math_within_one)},
      {"acos", OP(acos(a)), unary(REF(std::acos(a)), math_within_one)},
      {"atan", OP(atan(a)), unary(REF(std::atan(a)), math)},
      {"atan2", OP(atan2(a, b)), binary(REF(std::atan2(a, b)), math)},
      {"sinh", OP(sinh(a)), unary(REF(std::sinh(a)), math)},
      {"cosh", OP(cosh(a)), unary(REF(std::cosh(a)), math)},
      {"tanh", OP(tanh(a)), unary(REF(std::tanh(a)), math)},
      {"asinh", OP(asinh(a)), unary(REF(std::asinh(a)), math)},
      {"acosh", OP(acosh(a)), unary(REF(std::acosh(a)), {.gives = to_float, .first = {1.25, 5}})},
      {"atanh", OP(atanh(a)), unary(REF(std::atanh(a)), math_within_one)},
      {"erf", OP(erf(a)), unary(REF(std::erf(a)), math)},
      {"erfc", OP(erfc(a)), unary(REF(std::erfc(a)), math)},
      {"erfinv", OP(erfinv(a)), unary(REF(inverse_erf(a)), math_within_one)},

      // Activations.
      {"relu", OP(relu(a)),
       unary(REF(larger(a, 0)), {.takes = numbers, .extremes = Extremes::either_zero})},
      {"sigmoid", OP(sigmoid(a)), unary(REF(logistic(a)), activation)},
      {"softplus", OP(softplus(a)), unary(REF(log_of_exps(a, 0)), activation)},
      {"log_sigmoid", OP(log_sigmoid(a)), unary(REF(-log_of_exps(-a, 0)), activation)},
      {"silu", OP(silu(a)), unary(REF(a * logistic(a)), gated)},
      {"gelu", OP(gelu(a)), unary(REF(tanh_gelu(a)), gated)},
      {"gelu_exact", OP(gelu(a, {.approximate = false})),
       unary(REF(a / 2 * std::erfc(-a / std::sqrt(2.0L))), gated)},

      // Comparisons and tests.
      {"equal", OP(a == b), binary(REF(a == b), predicate)},
      {"not_equal", OP(a != b), binary(REF(a != b), predicate)},
      {"less", OP(a < b), binary(REF(a < b), predicate)},
      {"less_equal", OP(a <= b), binary(REF(a <= b), predicate)},
      {"greater", OP(a > b), binary(REF(a > b), predicate)},
      {"greater_equal", OP(a >= b), binary(REF(a >= b), predicate)},
      {"isnan", OP(isnan(a)), unary(REF(std::isnan(a)), predicate)},
      {"isinf", OP(isinf(a)), unary(REF(std::isinf(a)), predicate)},
      {"isfinite", OP(isfinite(a)), unary(REF(std::isfinite(a)), predicate)},
      {"signbit", OP(signbit(a)), unary(REF(std::signbit(a)), predicate)},
      {"isclose", OP(isclose(a, b, {.rtol = 0.5, .atol = 0.25})),
       binary(REF(a == b || (std::isfinite(b) && std::abs(a - b) <= 0.25 + std::abs(b) / 2)),
              {.takes = is_floating, .gives = always<bool_>})},
      {"isclose_equal_nan", OP(isclose(a, b, {.equal_nan = true})),
       binary(REF(a == b || (std::isnan(a) && std::isnan(b))),
              {.takes = is_floating, .gives = always<bool_>})},

      // Logic.
      {"logical_and", OP(a && b), binary(REF(a != 0 && b != 0), predicate)},
      {"logical_or", OP(a || b), binary(REF(a != 0 || b != 0), predicate)},
      {"logical_xor", OP(logical_xor(a, b)), binary(REF((a != 0) != (b != 0)), predicate)},
      {"logical_not", OP(!a), unary(REF(a == 0), predicate)},
      {"where", OP(where(a > 0, b, c)), ternary(REF(a > 0 ? b : c))},
      {"where_with_constant", OP(where(a > 0, 7, b)), binary(REF(a > 0 ? 7 : b), arithmetic)},

      // Bits.
      {"bitwise_and", OP(a & b), binary(REF(bits(a) & bits(b)), bitwise)},
      {"bitwise_or", OP(a | b), binary(REF(bits(a) | bits(b)), bitwise)},
      {"bitwise_xor", OP(a ^ b), binary(REF(bits(a) ^ bits(b)), bitwise)},
      {"bitwise_not", OP(~a), unary(REF(dtype == bool_ ? a == 0 : ~bits(a)), bitwise)},
      {"left_shift", OP(left_shift(a, b)),
       binary(REF(shifted_left(a, b, dtype)), {.takes = is_integer})},
      {"right_shift", OP(right_shift(a, b)),
       binary(REF(shifted_right(a, b, dtype)), {.takes = is_integer})},
      {"bitcast_f32_to_u32", OP(bitcast_convert_type(a, u32)),
       unary(REF(std::bit_cast<std::uint32_t>(static_cast<float>(a))),
             {.takes = only<f32>, .gives = always<u32>}),
       Derivatives::checked, Halves::unchecked},
      {"bitcast_u64_to_f64", OP(bitcast_convert_type(a, f64)),
       unary(REF(std::bit_cast<double>(bits(a))), {.takes = only<u64>, .gives = always<f64>})},
      {"threefry_2x32", OP(detail::threefry_2x32(a, b)),
       binary(REF(threefry(bits(a), bits(b))), {.takes = only<u64>})},

      // Conversions. Finite differences cannot see these derivatives; promotion_test.cpp has them.
      conversion<bool_>("astype_bool"),
      conversion<i8>("astype_i8"),
      conversion<i16>("astype_i16"),
      conversion<i32>("astype_i32"),
      conversion<i64>("astype_i64"),
      conversion<u8>("astype_u8"),
      conversion<u16>("astype_u16"),
      conversion<u32>("astype_u32"),
      conversion<u64>("astype_u64"),
      conversion<f32>("astype_f32"),
      conversion<f64>("astype_f64"),
      {"stop_gradient", OP(stop_gradient(a)), unary(REF(a)), Derivatives::unchecked},
  };
}

const Rows elementwise_added(Made::with_primitives, elementwise_rows);

}  // namespace
}  // namespace cotan::test
