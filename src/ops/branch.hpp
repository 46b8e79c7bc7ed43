// Primitives that run one of their regions once. Each region takes every operand but the index.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// Runs `body(index)`, for an i64 scalar from 0 to `count - 1`. Each body is traced once, and all
/// must give exactly the same types. What they capture becomes the operands.
Arrays bind_branch(const Array& index, std::size_t count, FunctionRef<Arrays(std::size_t)> body);

/// Runs a shared body. It survives every transform, and is inlined only when compiling.
Arrays call(const Region& body, std::span<const Array> operands);

}  // namespace cotan::detail
