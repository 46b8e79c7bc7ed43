#include "core/scalar.hpp"

#include <fmt/core.h>

namespace cotan::detail {

Scalar lowest(DType dtype) { return dtype == bool_ ? false : convert(-__builtin_inf(), dtype); }
Scalar highest(DType dtype) { return convert(__builtin_inf(), dtype); }

bool fits(Scalar value, DType dtype) {
  const Scalar converted = convert(value, dtype);
  return converted.integer == value.integer &&
         (as<double>(converted) < 0) == (as<double>(value) < 0);
}

std::string to_string(Scalar scalar) {
  if (is_half(scalar.dtype)) scalar = shortest_decimal(scalar.real, scalar.dtype);
  return with_type(scalar.dtype, [&]<class T>(T) { return fmt::format("{}", as<T>(scalar)); });
}

}  // namespace cotan::detail
