// f16 and bf16 on the host. They are only stored: ops compute on them in f32.
#pragma once

#include <cotan/dtype.hpp>

namespace cotan::detail {

constexpr bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }
/// What Loops sees of a dtype.
constexpr DType storage_of(DType dtype) { return is_half(dtype) ? u16 : dtype; }
/// What its arithmetic is done in.
constexpr DType computed_in(DType dtype) { return is_half(dtype) ? f32 : dtype; }

/// Rounds to the nearest, and a tie to even.
std::uint16_t half_bits(double value, DType half);
double half_value(std::uint16_t bits, DType half);
/// The number with the fewest decimal digits that rounds to the same half.
double shortest_decimal(double value, DType half);

}  // namespace cotan::detail
