// Matrix products: the blocking, packing and threads around the kernels of `tiles/`.
#pragma once

#include "loops/call_frame.hpp"

namespace cotan::detail {

/// Consumes a finished block of the product, which starts at this row and column. Columns are cut
/// only at multiples of `Target::product_granule_bytes`.
using Epilogue = void (*)(void* closure, std::int64_t row, std::int64_t column, std::int64_t rows,
                          std::int64_t columns, const void* block, std::int64_t stride);

/// Generated code fills this in as a list of 64-bit words, in order.
struct ProductCall {
  std::int64_t isa, element_bytes;
  std::int64_t rows, columns, depth;
  std::int64_t a_row, a_column, b_row, b_column;
  const void* a;
  const void* b;
  const std::int64_t *row_offsets, *depth_offsets;  // if not null, they replace the strides of `a`
  const std::int64_t *column_offsets, *b_depth_offsets;  // and these those of `b`
  Epilogue epilogue;  // if null, `closure` is a dense matrix for the result
  void* closure;
};

/// The order of each element's sum depends on the sizes and strides alone.
void run_product(loops::CallFrame* frame, const ProductCall* call) noexcept;

}  // namespace cotan::detail
