#include "ops/expect.hpp"

#include <cotan/graph.hpp>

namespace cotan::detail {

void require_count(std::string_view what, std::size_t given, std::size_t wanted) {
  if (given != wanted) fail("{} must be {} in number, not {}", what, wanted, given);
}

Arrays expect_types(std::string_view what, std::span<const Array> arrays,
                    std::span<const Spec> specs) {
  require_count(what, arrays.size(), specs.size());
  Arrays typed;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i].has_value()) fail("among {}, number {} is an empty Array", what, i);
    const Spec &given = spec_of(arrays[i]), &wanted = specs[i];
    const bool adapts = (given.weak && is_floating(wanted.dtype)) ||
                        ((given.weak || wanted.weak) && wanted.dtype != bool_ &&
                         is_floating(given.dtype) == is_floating(wanted.dtype));
    if (given.shape != wanted.shape || (given.dtype != wanted.dtype && !adapts))
      fail("among {}, number {} must be {}, not {}", what, i, wanted, given);
    typed.push_back(given == wanted ? arrays[i]
                    : wanted.weak   ? cast(arrays[i], wanted.dtype, true)
                                    : adapt(arrays[i], wanted.dtype));
  }
  return typed;
}

}  // namespace cotan::detail
