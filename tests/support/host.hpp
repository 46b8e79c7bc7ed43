// Arrays in plain C++ memory, so that expected values owe nothing to the library's arithmetic.
#pragma once

#include <cotan/cotan.hpp>

#include <gtest/gtest.h>

namespace cotan::test {

/// Wide enough to hold every value of every dtype exactly.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

inline constexpr DType every_dtype[] = {bool_, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64};

struct Host {
  DType dtype = f64;
  Shape shape;
  std::vector<Real> values;
};

/// A 0-d array and a vector, with their values rounded to `dtype`.
Host number(Real value, DType dtype = f64);
Host list(std::vector<Real> values, DType dtype = f64);
Host filled(const Shape& shape, Real value, DType dtype = f64);
/// A vector of `length` elements that cycles through those of `x`.
Host tiled(const Host& x, std::size_t length);

Host to_host(const Array& x);
Array to_array(const Host& x);

int bit_width(DType dtype);
Real lowest(DType integer);
Real highest(DType integer);
/// An integer modulo 2^64.
std::uint64_t bits(Real integer);
/// What `dtype` keeps of `value`: floats round and integers wrap.
Real stored(Real value, DType dtype);

/// How far a float may be from the expected one: `relative * (|expected| + floor)`.
struct Margin {
  Real narrow = 1e-6;  // `relative` for f32
  Real wide = 1e-12;   // and for f64
  Real floor = 0;
  bool signed_zeros = false;
};

/// Dtypes, shapes, integers, infinities and NaN must be the same, and other floats close.
testing::AssertionResult matches(const Host& actual, const Host& expected,
                                 const Margin& margin = {});

/// "f32{2,3}".
std::string describe(const Host& x);

}  // namespace cotan::test
