// Sums of products in Einstein's notation.
#pragma once

#include <cotan/array.hpp>

namespace cotan {
namespace detail {

/// Converting to this records the caller's line, for which a variadic function has no default.
struct Subscripts {
  template <std::convertible_to<std::string_view> T>
  Subscripts(const T& notation, Location at = Location::current()) : text(notation), location(at) {}

  std::string_view text;
  Location location;
};

}  // namespace detail

/// `einsum("bij,bjk->bik", a, b)` multiplies the operands, and sums over each letter that the
/// output lacks. `...` stands for axes that broadcast. With no `->`, the output is `...` and then
/// the letters that occur once, in ASCII order.
Array einsum(detail::Subscripts subscripts, const std::vector<Array>& operands);
template <std::convertible_to<Array>... Operands>
Array einsum(detail::Subscripts subscripts, const Operands&... operands) {
  return einsum(subscripts, std::vector<Array>{Array(operands)...});
}

struct EinsumPath {
  /// Each step removes the operands at two positions of the list, and appends their product.
  std::vector<std::pair<std::size_t, std::size_t>> steps;
  double multiplies = 0;
};
/// The order in which `einsum` multiplies operands of these shapes.
[[nodiscard]] EinsumPath einsum_path(detail::Subscripts subscripts,
                                     const std::vector<Shape>& shapes);

}  // namespace cotan
