// Included once for each instruction set, by a file with its flags. Nothing here may call an inline
// function of the standard library, as the linker could hand that copy to the whole program.
#pragma once

#include "backends/cpu/tiles/tiles.hpp"

#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace cotan::detail::tiles {
namespace {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64, registers = 32;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32, registers = 16;
#elif defined(__aarch64__)
constexpr int vector_bytes = 16, registers = 32;
#else
constexpr int vector_bytes = 16, registers = 16;
#endif

// Sums take three quarters of the registers. Each row also takes one for its address.
constexpr int most_sums = registers * 3 / 4, panel_vectors = most_sums / 6, most_rows = 8;

constexpr Size least(Size a, Size b) { return a < b ? a : b; }

// Calls `f<n>()`, for `n` from 1 to `most`.
template <int most, class F>
[[gnu::always_inline]] inline void with_constant(Size n, const F& f) {
  if constexpr (most > 1)
    if (n < most) return with_constant<most - 1>(n, f);
  f.template operator()<most>();
}

template <class T>
struct Tiles {
  using Vector [[gnu::vector_size(vector_bytes)]] = T;
  static constexpr int lanes = vector_bytes / sizeof(T), panel = panel_vectors * lanes;
  using Lanes = std::make_integer_sequence<int, lanes>;

  static Vector load(const T* from) {
    Vector vector;
    __builtin_memcpy(&vector, from, sizeof vector);
    return vector;
  }
  static void store(T* to, Vector vector) { __builtin_memcpy(to, &vector, sizeof vector); }

  // The lanes past `count` are zeros.
  static Vector load_first(const T* from, Size count) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4)
      return _mm512_maskz_loadu_ps((1U << count) - 1, from);
    else
      return _mm512_maskz_loadu_pd((1U << count) - 1, from);
#elif defined(__AVX2__)
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(int(count * sizeof(T) / 4)),
                                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return Vector(_mm256_maskload_ps(reinterpret_cast<const float*>(from), mask));
#else
    Vector vector{};
    for (int i = 0; i < lanes; ++i) vector[i] = i < count ? from[i] : 0;
    return vector;
#endif
  }
  static void store_first(T* to, Vector vector, Size count) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4)
      _mm512_mask_storeu_ps(to, (1U << count) - 1, vector);
    else
      _mm512_mask_storeu_pd(to, (1U << count) - 1, vector);
#else  // a masked store takes tens of cycles on some AVX2 cores
    if (count == lanes) return store(to, vector);
#pragma GCC unroll 8
    for (int i = 0; i < lanes; ++i)
      if (i < count) to[i] = vector[i];
#endif
  }

  // One slab of one tile, whose last vector has `rest` lanes.
  template <int rows, int vectors, bool is_gathered, bool is_ragged>
  [[gnu::noinline]] static void tile(const Block<T>& block, Size row, Size first, Size depth,
                                     const T* b, T* c, Size rest) {
    const auto get = [&](const T* from, int j) {
      return is_ragged && j == vectors - 1 ? load_first(from + j * lanes, rest)
                                           : load(from + j * lanes);
    };
    const T* a[rows];
    Vector sums[rows][vectors];
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i) {
      a[i] = block.a + (is_gathered ? block.a_rows[row + i] : (row + i) * block.a_row);
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) sums[i][j] = Vector{};
    }
    const Size a_column = block.a_column, b_row = block.b_row;
    const Size* const a_depths = block.a_depths;
    for (Size k = first, next = first * a_column; k < first + depth; ++k, b += b_row) {
      const Size column = is_gathered ? a_depths[k] : next;
      next += a_column;
      Vector right[vectors];
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) right[j] = get(b, j);
#pragma GCC unroll 8
      for (int i = 0; i < rows; ++i)
#pragma GCC unroll 4
        for (int j = 0; j < vectors; ++j) sums[i][j] += a[i][column] * right[j];
    }
    const bool adds = block.adds || first > 0;
    const Size c_row = block.c_row;
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i, c += c_row)
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) {
        const Vector total = adds ? get(c, j) + sums[i][j] : sums[i][j];
        if (is_ragged && j == vectors - 1)
          store_first(c + j * lanes, total, rest);
        else
          store(c + j * lanes, total);
      }
  }

  using Tile = void (*)(const Block<T>&, Size, Size, Size, const T*, T*, Size);

  static Tile tile_for(Size rows, Size columns, bool is_gathered) {
    Tile chosen = nullptr;
    with_constant<panel_vectors>((columns + lanes - 1) / lanes, [&]<int vectors>() {
      with_constant<least(most_rows, most_sums / vectors)>(rows, [&]<int count>() {
        if (columns % lanes != 0)
          chosen =
              is_gathered ? tile<count, vectors, true, true> : tile<count, vectors, false, true>;
        else
          chosen =
              is_gathered ? tile<count, vectors, true, false> : tile<count, vectors, false, false>;
      });
    });
    return chosen;
  }

  // A few rows of `a` stay in the first-level cache, and the panels of `b` stream past them.
  static void multiply(const Block<T>& block) {
    const Size vectors = least(panel_vectors, (block.columns + lanes - 1) / lanes);
    const Size height = least(most_rows, most_sums / vectors);
    const Size panels = (block.columns + panel - 1) / panel,
               last = block.columns - (panels - 1) * panel;
    Tile whole = nullptr, edge = nullptr;
    for (Size i = 0; i < block.rows; i += height) {
      if (const Size rows = least(height, block.rows - i); i == 0 || rows < height) {
        whole = tile_for(rows, panel, block.a_rows != nullptr);
        edge = tile_for(rows, last, block.a_rows != nullptr);
      }
      Size k = 0;
      do {  // once even with no depth, to write the zeros
        for (Size j = 0; j < panels; ++j)
          (j + 1 < panels ? whole : edge)(block, i, k, least(block.slab, block.depth - k),
                                          block.b + j * block.b_panel + k * block.b_row,
                                          block.c + i * block.c_row + j * panel,
                                          j + 1 < panels ? lanes : (last - 1) % lanes + 1);
      } while ((k += block.slab) < block.depth);
    }
  }

  template <int step = lanes / 2, int... lane>
  static T sum_of(Vector vector, std::integer_sequence<int, lane...> all) {
    if constexpr (step == 0)
      return vector[0];
    else
      return sum_of<step / 2>(vector + __builtin_shufflevector(vector, vector, (lane ^ step)...),
                              all);
  }

  template <int rows, int columns>
  [[gnu::noinline]] static void dot_tile(const Block<T>& block, const T* a, const T* b, T* c) {
    Vector sums[rows][columns] = {};
    const auto step = [&](auto get) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int i = 0; i < rows; ++i)
#pragma GCC unroll 4
        for (int j = 0; j < columns; ++j)
          sums[i][j] += get(a + i * block.a_row) * get(b + j * block.b_row);
    };
    Size k = 0;
    for (; k + lanes <= block.depth; k += lanes) step([&](const T* row) { return load(row + k); });
    if (k < block.depth) step([&](const T* row) { return load_first(row + k, block.depth - k); });
#pragma GCC unroll 4
    for (int i = 0; i < rows; ++i, c += block.c_row)
#pragma GCC unroll 4
      for (int j = 0; j < columns; ++j)
        c[j] = (block.adds ? c[j] : 0) + sum_of(sums[i][j], Lanes());
  }

  static void dots(const Block<T>& block) {
    constexpr int side = registers > 16 ? 4 : 3;
    for (Size i = 0; i < block.rows; i += side)
      for (Size j = 0; j < block.columns; j += side)
        with_constant<side>(block.rows - i, [&]<int rows>() {
          with_constant<side>(block.columns - j, [&]<int columns>() {
            dot_tile<rows, columns>(block, block.a + i * block.a_row, block.b + j * block.b_row,
                                    block.c + i * block.c_row + j);
          });
        });
  }

  static void add(const T* from, Size count, T* to) {
    for (Size i = 0; i < count; i += lanes) {
      const Size rest = least(lanes, count - i);
      store_first(to + i, load_first(to + i, rest) + load_first(from + i, rest), rest);
    }
  }

  static void copy(const T* from, Size from_row, Size rows, Size columns, T* to, Size to_row) {
    for (Size i = 0; i < rows; ++i, from += from_row, to += to_row) {
      Size j = 0;
      for (; j + lanes <= columns; j += lanes) store(to + j, load(from + j));
      if (j < columns) store_first(to + j, load_first(from + j, columns - j), columns - j);
    }
  }

  // Exchanges the blocks of side `step` that lie off the diagonal, and then the smaller ones.
  template <int step = lanes / 2, int... lane>
  [[gnu::always_inline]] static void transpose_square(Vector (&square)[lanes],
                                                      std::integer_sequence<int, lane...> all) {
#pragma GCC unroll 16
    for (int i = 0; i < lanes; ++i) {
      if ((i & step) != 0) continue;
      const Vector x = square[i], y = square[i + step];
      square[i] = __builtin_shufflevector(x, y, (lane & step ? lanes + lane - step : lane)...);
      square[i + step] =
          __builtin_shufflevector(x, y, (lane & step ? lanes + lane : lane + step)...);
    }
    if constexpr (step > 1) transpose_square<step / 2>(square, all);
  }

  static void transpose(const T* from, Size from_row, Size rows, Size columns, T* to, Size to_row) {
    for (Size i = 0; i < rows; i += lanes)
      for (Size j = 0; j < columns; j += lanes) {
        const T* const source = from + i * from_row + j;
        T* const target = to + j * to_row + i;
        const Size height = least(lanes, rows - i), width = least(lanes, columns - j);
        if (height * width <= lanes * lanes / 4) {
          for (Size y = 0; y < height; ++y)
            for (Size x = 0; x < width; ++x) target[x * to_row + y] = source[y * from_row + x];
          continue;
        }
        Vector square[lanes];
#pragma GCC unroll 16
        for (int y = 0; y < lanes; ++y)
          square[y] = y < height ? load_first(source + y * from_row, width) : Vector{};
        transpose_square(square, Lanes());
#pragma GCC unroll 16
        for (int x = 0; x < lanes; ++x)
          if (x < width) store_first(target + x * to_row, square[x], height);
      }
  }

  static constexpr Kernels<T> kernels{lanes, panel, multiply, dots, add, copy, transpose};
};

constexpr KernelSet this_set{Tiles<float>::kernels, Tiles<double>::kernels};

}  // namespace
}  // namespace cotan::detail::tiles
