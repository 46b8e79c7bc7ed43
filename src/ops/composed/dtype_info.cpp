#include "ops/ops.hpp"

#include <cotan/dtype_info.hpp>

#include <cmath>

namespace cotan {

using namespace detail;

FloatInfo finfo(DType dtype, Location location) {
  const CallSite site(location);
  if (!is_floating(dtype)) fail("finfo needs a float type, not {}. Use iinfo for integers", dtype);
  const int bits = 8 * static_cast<int>(itemsize(dtype));
  const int exponent_bits = dtype == f16 ? 5 : dtype == f64 ? 11 : 8;
  const int nmant = bits - 1 - exponent_bits, bias = (1 << (exponent_bits - 1)) - 1;
  const double eps = std::ldexp(1.0, -nmant), largest = std::ldexp(2 - eps, bias),
               smallest = std::ldexp(1.0, 1 - bias);
  return {bits, nmant, eps, -largest, largest, smallest, smallest * eps};
}

IntegerInfo iinfo(DType dtype, Location location) {
  const CallSite site(location);
  if (!is_integer(dtype)) fail("iinfo needs an integer type, not {}. Use finfo for floats", dtype);
  return {8 * static_cast<int>(itemsize(dtype)), as<std::int64_t>(lowest(dtype)),
          as<std::uint64_t>(highest(dtype))};
}

bool isdtype(DType dtype, DTypeKind kind) {
  switch (kind) {
    case DTypeKind::boolean: return dtype == bool_;
    case DTypeKind::signed_integer: return is_signed_integer(dtype);
    case DTypeKind::unsigned_integer: return is_unsigned_integer(dtype);
    case DTypeKind::integral: return is_integer(dtype);
    case DTypeKind::real_floating: return is_floating(dtype);
    case DTypeKind::numeric: break;
  }
  return dtype != bool_;
}

bool can_cast(DType from, DType to) {
  if (from == to || from == bool_ || to == f64) return true;
  const bool keeps_kind =
      is_floating(to) || is_unsigned_integer(from) || (is_integer(from) && is_signed_integer(to));
  return keeps_kind && itemsize(to) > itemsize(from);
}

DType detail::result_dtype(std::initializer_list<Array> operands) {
  Arrays scalars;
  for (const Array& x : operands) scalars.push_back(constant_like(0, x));
  promote("result_type", Domain::any, scalars);
  return scalars[0].dtype();
}

}  // namespace cotan
