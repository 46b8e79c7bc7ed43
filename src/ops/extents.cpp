// The run-time side of shapes that are declared in a type.
#include "ops/named_sizes.hpp"

#include <cotan/detail/extents.hpp>

namespace cotan::detail {
namespace {

std::string type_name(std::span<const Extent> extents) {
  std::string list;
  for (const Extent& extent : extents)
    list += (list.empty() ? "" : ", ") +
            (extent.is_named() ? fmt::format("\"{}\"", +extent.name) : std::to_string(extent.size));
  return "Tensor<" + list + ">";
}

std::optional<Dim> size_called(const Extent& name, const Declaration& x) {
  const auto found = std::ranges::find(x.extents, name);
  if (found == x.extents.end() || shape_of(*x.array).size() != x.extents.size()) return {};
  return shape_of(*x.array)[found - x.extents.begin()];
}

}  // namespace

Array with_extents(Array x, std::span<const Extent> extents, Location location) {
  const CallSite site(location);
  const Spec given = spec_of(x);
  bool fits = given.shape.size() == extents.size();
  for (std::size_t axis = 0; fits && axis < extents.size(); ++axis) {
    const Extent& extent = extents[axis];
    const Dim wanted = extent.is_named() ? *size_called(extent, {&x, extents}) : Dim(extent.size);
    x = with_size("a Tensor", x, axis, wanted);
    fits = shape_of(x)[axis] == wanted;
  }
  if (!fits) fail("a {} cannot hold {}", type_name(extents), given);
  return x;
}

void require_equal_names(std::initializer_list<Declaration> arrays, Location location) {
  const CallSite site(location);
  for (const Declaration* a = arrays.begin(); a != arrays.end(); ++a)
    for (const Declaration* b = a + 1; b != arrays.end(); ++b)
      for (const Extent& extent : a->extents) {
        if (!extent.is_named()) continue;
        const std::optional<Dim> first = size_called(extent, *a), second = size_called(extent, *b);
        if (first && second && *first != *second && !may_be_equal(*first, *second))
          fail("the size \"{}\" is {} in a {} and {} in a {}", +extent.name, *first,
               type_name(a->extents), *second, type_name(b->extents));
      }
}

Array reshape_extents(const Declaration& x, std::span<const Extent> to, Location location) {
  const CallSite site(location);
  Shape shape;
  for (const Extent& extent : to)
    shape.push_back(extent.is_named() ? size_called(extent, x).value_or(-1) : Dim(extent.size));
  return reshape(with_extents(*x.array, x.extents, location), shape);
}

Array conformed(std::string_view op, Array x, const Shape& shape) {
  if (shape_of(x).size() == shape.size())
    for (std::size_t axis = 0; axis < shape.size(); ++axis) x = with_size(op, x, axis, shape[axis]);
  return x;
}

Axes axes_at(std::span<const Extent> positions) {
  Ints axes;
  for (const Extent& position : positions) axes.push_back(position.size);
  return axes.empty() ? Axes(none) : Axes(axes);
}

}  // namespace cotan::detail
