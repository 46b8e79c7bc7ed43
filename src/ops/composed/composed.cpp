#include "ops/composed/composed.hpp"

namespace cotan::detail {

Composing::Composing(const Operand& x) : site_(x.location), device_(x.array) {}
Composing::Composing(const Operand& a, const Operand& b)
    : Composing(std::initializer_list<Array>{a.array, b.array}, a.location) {}
Composing::Composing(std::span<const Array> operands, Location location)
    : site_(location), device_(operands) {}

Array take_unchecked(In x, In positions, std::int64_t axis) {
  return take(x, positions, axis, {.mode = OutOfRange::clip});
}

Array flattened_unless(std::optional<std::int64_t> axis, In x) { return axis ? x : ravel(x); }

Array along_axis(In vector, std::size_t axis, std::size_t rank) {
  Shape shape;
  shape.resize(rank, 1);
  shape[axis] = vector.size();
  return reshape(vector, shape);
}

Array as_floats(Array x) {
  promote("a function of floats", Domain::floats, {&x, 1});
  return x;
}

Array given_or(In option, In otherwise) { return option.has_value() ? option : otherwise; }

Array scalar_option(std::string_view op, std::string_view name, In option, In x) {
  const Array value = given_or(option, 0);
  if (value.ndim() != 0) fail("{} needs a scalar for {}, not {}", op, name, spec_of(value));
  if (is_floating(value.dtype()) && !is_floating(x.dtype()))
    fail("{} cannot store the float {} in {}. Convert one of them with astype", op, name,
         spec_of(x));
  return adapt(value, x.dtype());
}

void require_integers(std::string_view op, std::string_view what, In x) {
  if (!is_integer(x.dtype())) fail("{} needs integers for {}, not {}", op, what, spec_of(x));
}

void require_vector(std::string_view op, std::string_view what, In x) {
  if (x.ndim() != 1) fail("{} needs a vector for {}, not {}", op, what, spec_of(x));
}

Array require_size(std::string_view op, std::string_view what, In x, std::size_t axis, Dim size) {
  Array sized = with_size(op, x, axis, size);
  if (shape_of(sized)[axis] != size)
    fail("{} needs the size {} along axis {} of {}, not {}", op, size, axis, what, spec_of(x));
  return sized;
}

void require_at_least(std::string_view op, std::string_view what, Dim size, Dim least) {
  if (!assume_at_least(size, least, [&] { return std::string(op); }))
    fail("{} needs {} to be at least {}, not {}", op, what, least, size);
}

bool known_anywhere(In condition) {
  const Array known = try_stored(any(condition));
  return known.has_value() && known.item<bool>();
}

std::optional<Dim> known_size(In count) {
  if (const std::optional<Dim> named = named_size_of(count)) return named;
  const Array known = try_stored(count);
  if (!known.has_value()) return {};
  return known.item<std::int64_t>();
}

Dim result_length(std::string_view op, std::string_view option, std::optional<Dim> given,
                  In count) {
  if (given) require_at_least(op, option, *given, 0);
  if (const std::optional<Dim> length = given ? given : known_size(count)) return *length;
  fail(
      "the length of the result of {} depends on values that are being traced. Give it {{.{} = n}}",
      op, option);
}

}  // namespace cotan::detail
