// The other names that NumPy and the array API standard have for the same things.
#pragma once

#include <cotan/create.hpp>
#include <cotan/elementwise.hpp>
#include <cotan/rearrange.hpp>

namespace cotan {

inline Array absolute(Operand x) { return abs(std::move(x)); }
inline Array arcsin(Operand x) { return asin(std::move(x)); }
inline Array arccos(Operand x) { return acos(std::move(x)); }
inline Array arctan(Operand x) { return atan(std::move(x)); }
inline Array arctan2(Operand y, Operand x) { return atan2(std::move(y), std::move(x)); }
inline Array arcsinh(Operand x) { return asinh(std::move(x)); }
inline Array arccosh(Operand x) { return acosh(std::move(x)); }
inline Array arctanh(Operand x) { return atanh(std::move(x)); }
inline Array power(Operand a, Operand b) { return pow(std::move(a), std::move(b)); }
inline Array true_divide(Operand a, Operand b) { return divide(std::move(a), std::move(b)); }
inline Array invert(Operand x) { return bitwise_not(std::move(x)); }
inline Array bitwise_invert(Operand x) { return bitwise_not(std::move(x)); }
inline Array bitwise_left_shift(Operand x, Operand count) {
  return left_shift(std::move(x), std::move(count));
}
inline Array bitwise_right_shift(Operand x, Operand count) {
  return right_shift(std::move(x), std::move(count));
}

inline Array concat(const std::vector<Array>& arrays, std::int64_t axis = 0,
                    Location location = Location::current()) {
  return concatenate(arrays, axis, location);
}
inline Array permute_dims(Operand x, const Axes& axes) { return transpose(std::move(x), axes); }
inline Array flipud(Operand x) { return flip(std::move(x), 0); }
inline Array fliplr(Operand x) { return flip(std::move(x), 1); }
inline Array identity(Dim size, std::optional<DType> dtype = {},
                      Location location = Location::current()) {
  return eye(size, dtype, location);
}

/// Every dtype is real, so these give `x`, and `imag` gives zeros.
inline Array positive(Operand x) { return std::move(x.array); }
inline Array real(Operand x) { return std::move(x.array); }
inline Array conj(Operand x) { return std::move(x.array); }
inline Array imag(Operand x) { return zeros_like(std::move(x)); }

/// Zeros, as an array cannot be filled in later.
inline Array empty(const Shape& shape, std::optional<DType> dtype = {},
                   Location location = Location::current()) {
  return zeros(shape, dtype, location);
}
inline Array empty_like(Operand x) { return zeros_like(std::move(x)); }

/// An array or a number as it is, or what `array` makes of anything else; then in `dtype`.
inline Array asarray(Operand x, std::optional<DType> dtype = {}) {
  return dtype ? astype(std::move(x), *dtype) : std::move(x.array);
}
inline Array asarray(std::initializer_list<detail::Literal> values, std::optional<DType> dtype = {},
                     Location location = Location::current()) {
  return array(values, dtype, location);
}
template <class C>
  requires(detail::NumberRange<C> || std::same_as<C, std::vector<bool>>)
Array asarray(const C& values, std::optional<DType> dtype = {},
              Location location = Location::current()) {
  return asarray(Operand(array(values, {-1}, location), location), dtype);
}

}  // namespace cotan
