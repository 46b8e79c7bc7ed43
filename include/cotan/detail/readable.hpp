#pragma once

#include <cotan/array.hpp>

namespace cotan::detail {

/// False for a value that depends on the inputs of a function that is being traced.
bool can_read(const Array& x);

}  // namespace cotan::detail
