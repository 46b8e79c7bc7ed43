#include "ops/named_sizes.hpp"

#include <algorithm>

namespace cotan::detail {

bool is_negative(Dim position) {
  if (position.is_constant()) return position < 0;
  return std::ranges::all_of(
             polynomial_of(position),
             [](const Monomial& term) { return term.factors.empty() || term.coefficient < 0; }) &&
         polynomial_of(position).front().coefficient < 0;
}

bool assume_at_least(Dim size, Dim least, FunctionRef<std::string()> subject) {
  return assume(size - least, SizeCondition::Kind::not_negative, [&] {
    return fmt::format("{} needs {} to be at least {}", subject(), size, least);
  });
}

void assume_indexable(Dim size, const Shape& indices) {
  if (size.is_constant() || indices.contains(size) || indices.contains(0)) return;
  Dim product = size - 1;  // negative only if the axis is empty and the indices are not
  for (const Dim extent : indices)
    if (!extent.is_constant()) product *= extent;
  assume(product, SizeCondition::Kind::not_negative, [&] {
    return fmt::format("indexing an axis of size {0} needs {0} to be at least 1", size);
  });
}

Array with_size(std::string_view op, const Array& x, std::size_t axis, Dim size) {
  const Dim own = shape_of(x)[axis];
  if (!may_be_equal(own, size)) return x;
  assume(own - size, SizeCondition::Kind::zero, [&] {
    return fmt::format("{} needs the size {} in {} to equal {}", op, own, spec_of(x), size);
  });
  return slice_along(x, axis, 0, size);
}

Array with_sizes(std::string_view op, Array x, const Shape& shape) {
  const std::size_t rank = shape_of(x).size();
  for (std::size_t back = 1; back <= std::min(rank, shape.size()); ++back)
    if (shape_of(x)[rank - back] != 1)
      x = with_size(op, x, rank - back, shape[shape.size() - back]);
  return x;
}

void unify_sizes(std::string_view op, std::span<Array> operands) {
  const auto is_fixed = [](const Array& x) {
    return std::ranges::all_of(shape_of(x), &Dim::is_constant);
  };
  if (std::ranges::all_of(operands, is_fixed)) return;
  Shape common;
  for (const Array& x : operands) {
    const Shape& shape = shape_of(x);
    while (common.size() < shape.size()) common.insert(0, 1);
    Dim* size = common.end() - shape.size();
    for (const Dim own : shape) {
      if (*size == 1 || (own != 1 && own.is_constant() && !size->is_constant())) *size = own;
      ++size;
    }
  }
  for (Array& x : operands) x = with_sizes(op, x, common);
}

std::optional<Dim> steps_within(Dim span, std::int64_t step) {
  const Polynomial terms = polynomial_of(span);
  const std::int64_t number =
      !terms.empty() && terms.front().factors.empty() ? terms.front().coefficient : 0;
  const std::optional<Dim> whole = exact_quotient(span - number, step);
  if (!whole) return {};
  const bool rounds_up = number % step != 0 && (number < 0) == (step < 0);
  return *whole + (number / step + (rounds_up ? 1 : 0));
}

std::optional<Dim> named_size_of(const Array& x) {
  const Trace::Origin origin = Trace::origin_of(x);
  const bool is_size =
      origin.primitive != nullptr && origin.primitive->name == "size" && origin.operands.empty();
  return is_size && origin.params.dims.size() == 1 ? std::optional(origin.params.dims[0])
                                                   : std::nullopt;
}

}  // namespace cotan::detail
