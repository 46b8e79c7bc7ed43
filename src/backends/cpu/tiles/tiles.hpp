// The innermost loops of a matrix product, built once for each instruction set.
#pragma once

#include <cstdint>

namespace cotan::detail::tiles {

using Size = std::int64_t;

/// `c = a b`, or `c += a b`, on matrices of any size that suit the caches.
template <class T>
struct Block {
  Size rows, columns, depth;
  Size slab;  // each run of this many terms is summed apart, which loses fewer digits
  const T* a;
  Size a_row, a_column;
  const Size *a_rows, *a_depths;  // if not null, tables of offsets that replace the strides of `a`
  const T* b;
  Size b_row, b_panel;  // `multiply` reads `b` in panels of contiguous columns
  T* c;
  Size c_row;
  bool adds;
};

template <class T>
struct Kernels {
  Size lanes, panel;  // columns in a vector, and in a panel
  void (*multiply)(const Block<T>&);
  /// With vectors along the depth, which is contiguous on both sides: `b_row` steps over columns.
  /// The depth is one slab.
  void (*dots)(const Block<T>&);
  void (*add)(const T* from, Size count, T* to);
  /// The sizes are those of `from`.
  void (*copy)(const T* from, Size from_row, Size rows, Size columns, T* to, Size to_row);
  void (*transpose)(const T* from, Size from_row, Size rows, Size columns, T* to, Size to_row);
};

struct KernelSet {
  Kernels<float> f32;
  Kernels<double> f64;
};

extern const KernelSet baseline, avx2, avx512;

}  // namespace cotan::detail::tiles
