// Code that converts to and from f16 and bf16. It is integer work on their bits, so no back end
// needs to know of them.
#pragma once

#include "loops/builder.hpp"

namespace cotan::detail {

/// `x` is an element of an array of `from`. Either dtype may be a half, or neither.
loops::Value convert_element(loops::Value x, DType from, DType to);

}  // namespace cotan::detail
