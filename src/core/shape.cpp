#include "core/shape.hpp"

#include "core/error.hpp"
#include "core/size_conditions.hpp"

#include <ostream>

namespace cotan {

Dim Shape::count() const {
  if (contains(0)) return 0;
  Dim product = 1;
  for (const Dim size : *this) product *= size;
  return product;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Dim size : shape) text += (text.empty() ? "" : ",") + to_string(size);
  return "{" + text + "}";
}

std::string to_string(const Spec& spec) {
  return fmt::format("{}{}{}", spec.weak ? "weak " : "", spec.dtype, spec.shape);
}

std::ostream& operator<<(std::ostream& out, Dim size) { return out << to_string(size); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, const Spec& spec) { return out << to_string(spec); }

namespace detail {

void check_size(const Spec& spec) {
  if (spec.shape.size() > max_rank)
    fail("an array has at most {} axes, and this one would have {}", max_rank, spec.shape.size());
  constexpr std::int64_t max_bytes = std::int64_t{1} << 60;
  auto bytes = static_cast<std::int64_t>(itemsize(spec.dtype));
  for (const Dim size : spec.shape) {
    if (!size.is_constant())
      assume(size, SizeCondition::Kind::not_negative, [&] {
        return fmt::format("the shape {} needs {} to be at least 0", spec.shape, size);
      });
    if (!size.is_constant() || size == 0) continue;
    if (size < 0) fail("the shape {} has a negative size", spec.shape);
    if (__builtin_mul_overflow(bytes, size.value(), &bytes) || bytes > max_bytes)
      fail("the size of {} overflows: an array is limited to 2^60 bytes", spec);
  }
}

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  Dim* size = result.end() - shorter.size();
  for (const Dim other : shorter) {
    if (*size == 1)
      *size = other;
    else if (other != 1 && other != *size)
      return {};
    ++size;
  }
  return result;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  Dim stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

std::size_t resolve_axis(std::string_view op, std::int64_t axis, const Spec& array,
                         std::size_t added) {
  const auto count = static_cast<std::int64_t>(array.shape.size() + added);
  if (axis < -count || axis >= count)
    fail("{} was given axis {}, which is out of range for {}", op, axis, array);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Ints resolve_axes(std::string_view op, const Axes& axes, const Spec& array, std::size_t added) {
  if (axes.is_every()) return first_axes(array.shape.size());
  Ints resolved;
  for (const std::int64_t given : axes.list()) {
    const auto axis = static_cast<std::int64_t>(resolve_axis(op, given, array, added));
    if (resolved.contains(axis)) fail("{} was given axis {} twice", op, axis);
    resolved.push_back(axis);
  }
  return resolved;
}

Ints first_axes(std::size_t count) {
  Ints axes;
  for (std::size_t axis = 0; axis < count; ++axis) axes.push_back(static_cast<std::int64_t>(axis));
  return axes;
}

}  // namespace detail
}  // namespace cotan
