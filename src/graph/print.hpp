// Arrays as text.
#pragma once

#include <cotan/array.hpp>

namespace cotan::detail {

/// The elements of a stored array, without its device and type.
std::string elements_to_string(const Array& array);

}  // namespace cotan::detail
