// The blocking and packing around the generated tile kernel. It only moves data, so it is compiled
// ahead of time, and a program's first call pays for no more than its tile and its epilogue.
#pragma once

#include "compile/product_tile.hpp"
#include "loops/call_frame.hpp"

namespace cotan::detail {

/// Consumes a finished block of the product, which starts at this row and column.
using Epilogue = void (*)(void* closure, std::int64_t row, std::int64_t column, std::int64_t rows,
                          std::int64_t columns, const void* block, std::int64_t stride);

/// Generated code fills this in as a list of 64-bit words, in order.
struct ProductCall {
  TileKernel tile;
  std::int64_t tile_rows, tile_columns, element_bytes;
  std::int64_t rows, columns, depth;
  std::int64_t a_row, a_column, b_row, b_column;
  const void* a;
  const void* b;
  const std::int64_t *row_offsets, *depth_offsets;  // if not null, they replace the strides of `a`
  const std::int64_t *column_offsets, *b_depth_offsets;  // and these those of `b`
  Epilogue epilogue;  // if null, `closure` is a dense matrix for the result
  void* closure;
};

/// The order of each element's sum depends on the depth alone.
void run_product(loops::CallFrame* frame, const ProductCall* call) noexcept;

}  // namespace cotan::detail
