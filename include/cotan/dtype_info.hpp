// The limits of each dtype, and how dtypes relate.
#pragma once

#include <cotan/create.hpp>

namespace cotan {

struct FloatInfo {
  int bits;
  int nmant;   // the bits after the binary point
  double eps;  // from 1 to the next number
  double min, max;
  double smallest_normal, smallest_subnormal;
};
/// The limits of a float type.
[[nodiscard]] FloatInfo finfo(DType dtype, Location location = Location::current());

struct IntegerInfo {
  int bits;
  Array min, max;  // weak scalars, as no one C++ integer holds the limits of both i64 and u64
};
/// The limits of an integer type.
[[nodiscard]] IntegerInfo iinfo(DType dtype, Location location = Location::current());

enum class DTypeKind : std::uint8_t {
  boolean,
  signed_integer,
  unsigned_integer,
  integral,
  real_floating,
  numeric,  // all but bool
};
/// Whether `dtype` is of this kind.
[[nodiscard]] bool isdtype(DType dtype, DTypeKind kind);

/// Whether `to` holds every value of `from`. As in NumPy, f64 is taken to hold every integer.
[[nodiscard]] bool can_cast(DType from, DType to);

namespace detail {
inline Array example_of(DType dtype) { return scalar(0, dtype); }
inline Array example_of(Array x) { return x; }
DType result_dtype(std::initializer_list<Array> operands);
}  // namespace detail

/// The dtype of an operation on these arrays, numbers and dtypes.
template <class First, class... Rest>
[[nodiscard]] DType result_type(const First& first, const Rest&... rest) {
  return detail::result_dtype({detail::example_of(first), detail::example_of(rest)...});
}

}  // namespace cotan
