// Single numbers of a dtype known only at run time: reading, writing and converting them.
#pragma once

#include "core/half.hpp"

#include <cstring>
#include <limits>
#include <string>

namespace cotan::detail {

/// The dtype of a handle to a tape, where 0 is a tape of zeros. Only derivatives of loops make one.
inline constexpr auto tape_dtype = static_cast<DType>(static_cast<int>(f64) + 1);

/// Calls `f` with a zero of the C++ type that `dtype` stands for. For a half, that is its bits.
template <class F>
[[gnu::always_inline]] inline decltype(auto) with_type(DType dtype, F f) {
  switch (dtype) {
    case bool_: return f(bool{});
    case i8: return f(std::int8_t{});
    case i16: return f(std::int16_t{});
    case i32: return f(std::int32_t{});
    case i64: return f(std::int64_t{});
    case u8: return f(std::uint8_t{});
    case f16:
    case bf16:
    case u16: return f(std::uint16_t{});
    case u32: return f(std::uint32_t{});
    case u64: return f(std::uint64_t{});
    case f32: return f(float{});
    case f64: return f(double{});
  }
  return f(std::uint64_t{});  // a tape
}

/// `static_cast`, except that floats saturate as they become integers, and NaN becomes 0.
template <class To, class From>
To convert_number(From value) {
  if constexpr (std::is_floating_point_v<From> && Integer<To>) {
    using Limits = std::numeric_limits<To>;
    if (__builtin_isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): i8 is a number
}

template <class T>
Scalar make_scalar(T value) {
  Scalar scalar(value);
  scalar.dtype = dtype_of<T>;
  return scalar;
}

template <class T>
T as(Scalar scalar) {
  if (is_floating(scalar.dtype)) return convert_number<T>(scalar.real);
  if (scalar.dtype == u64) return convert_number<T>(static_cast<std::uint64_t>(scalar.integer));
  return convert_number<T>(scalar.integer);
}

inline Scalar half_scalar(std::uint16_t bits, DType half) {
  Scalar scalar(half_value(bits, half));
  scalar.dtype = half;
  return scalar;
}

inline Scalar convert(Scalar scalar, DType dtype) {
  if (is_half(dtype)) return half_scalar(half_bits(as<double>(scalar), dtype), dtype);
  return with_type(dtype, [&]<class T>(T) { return make_scalar(as<T>(scalar)); });
}

inline Scalar load_scalar(const void* data, DType dtype, std::int64_t index = 0) {
  const Scalar stored = with_type(dtype, [&]<class T>(T value) {
    std::memcpy(&value, static_cast<const T*>(data) + index, sizeof value);
    return make_scalar(value);
  });
  return is_half(dtype) ? half_scalar(as<std::uint16_t>(stored), dtype) : stored;
}

inline void store_scalar(void* data, DType dtype, std::int64_t index, Scalar scalar) {
  if (is_half(dtype)) scalar = half_bits(as<double>(scalar), dtype);
  with_type(dtype, [&]<class T>(T) {
    const T value = as<T>(scalar);
    std::memcpy(static_cast<T*>(data) + index, &value, sizeof value);
  });
}

/// The extremes of a dtype: infinities for floats.
Scalar lowest(DType dtype);
Scalar highest(DType dtype);

/// Whether an integer keeps its value in `dtype`.
bool fits(Scalar value, DType dtype);

/// The shortest text that reads back as the same number.
std::string to_string(Scalar scalar);

}  // namespace cotan::detail
