// The innermost kernel of a matrix product: a block of C that is held in vector registers.
#pragma once

#include "compile/target.hpp"
#include "loops/loops.hpp"

namespace cotan::detail {

struct TileShape {
  DType dtype;
  int rows, vectors, lanes;
  bool is_gathered = false;

  [[nodiscard]] int columns() const { return vectors * lanes; }
};

/// The shape that wastes least on a product of this size, of those that fill the registers.
TileShape choose_tile(const loops::Product& product, DType dtype, const Target& target);

/// Sets a whole tile of `c` to `start + a b`. Columns of `b`, `start` and `c` are contiguous, and
/// the other strides are given. `start` may be `c`. If `a` is gathered, the addresses of tables of
/// offsets stand in the place of its strides.
using TileKernel = void (*)(std::int64_t depth, const void* a, std::int64_t a_row,
                            std::int64_t a_column, const void* b, std::int64_t b_row,
                            const void* start, std::int64_t start_row, void* c, std::int64_t c_row);

/// A function with the parameters of TileKernel.
loops::Function make_tile_kernel(const TileShape& shape);

}  // namespace cotan::detail
