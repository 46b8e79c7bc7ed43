// Holding arrays that come from the user's rules and passes to the types that a graph needs.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// `arrays` as exactly these types, with weak scalars adapted. Any other difference is an error, in
/// which `what` names the list, as in "the operands of add".
Arrays expect_types(std::string_view what, std::span<const Array> arrays,
                    std::span<const Spec> specs);

}  // namespace cotan::detail
