// A thread takes a block of C at a time. For each slab of the depth it packs a group of B's columns
// into the second-level cache, and streams them past a few rows of A, which stay in the first.
#include "backends/cpu/product.hpp"

#include "core/buffer.hpp"
#include "core/per_thread.hpp"
#include "core/thread_pool.hpp"

#include <cotan/threads.hpp>

#include <algorithm>
#include <cstring>

namespace cotan::detail {
namespace {

using Size = std::int64_t;

constexpr Size max_slab = 256;
constexpr Size most_tile_rows = 8;
constexpr Size max_block_rows_bytes = 1056;  // 264 f32 rows: a whole number of tiles of 6 or 8
constexpr Size max_block_columns = 512;
constexpr Size group_bytes = 512;  // of a row of B: what is packed and finished at once
constexpr Size first_level_bytes = 24 << 10;
constexpr Size line_bytes = 64;
constexpr double least_multiplies_per_task = 1 << 17;
constexpr Size tasks_per_thread = 4;

struct Scratch : Buffer {};

Size ceil_div(Size a, Size b) { return (a + b - 1) / b; }
Size round_up(Size a, Size b) { return ceil_div(a, b) * b; }

template <class T>
struct Matrix {
  const T* data;
  Size row, column;  // strides

  [[nodiscard]] Matrix from(Size i, Size j) const {
    return {data + i * row + j * column, row, column};
  }
  [[nodiscard]] Matrix transposed() const { return {data, column, row}; }
};

// Writes the transpose of a square of 16-byte vectors.
template <class T>
void transpose_square(const T* from, Size from_row, T* to, Size to_row) {
  using Vector [[gnu::vector_size(16)]] = T;
  constexpr int n = 16 / sizeof(T);
  Vector v[n];
  for (int i = 0; i < n; ++i) std::memcpy(&v[i], from + i * from_row, 16);
  const auto put = [&](int i, Vector row) { std::memcpy(to + i * to_row, &row, 16); };
  if constexpr (n == 2) {
    put(0, __builtin_shufflevector(v[0], v[1], 0, 2));
    put(1, __builtin_shufflevector(v[0], v[1], 1, 3));
  } else {
    const Vector low01 = __builtin_shufflevector(v[0], v[1], 0, 4, 1, 5);
    const Vector low23 = __builtin_shufflevector(v[2], v[3], 0, 4, 1, 5);
    const Vector high01 = __builtin_shufflevector(v[0], v[1], 2, 6, 3, 7);
    const Vector high23 = __builtin_shufflevector(v[2], v[3], 2, 6, 3, 7);
    put(0, __builtin_shufflevector(low01, low23, 0, 1, 4, 5));
    put(1, __builtin_shufflevector(low01, low23, 2, 3, 6, 7));
    put(2, __builtin_shufflevector(high01, high23, 0, 1, 4, 5));
    put(3, __builtin_shufflevector(high01, high23, 2, 3, 6, 7));
  }
}

// Whole panels of contiguous rows. With a constant width, each copy is a few vector moves.
template <class T, Size Width>
void pack_rows(Matrix<T> source, Size depth, Size panels, T* packed) {
  for (Size k = 0; k < depth; ++k)
    for (Size panel = 0; panel < panels; ++panel)
      std::memcpy(packed + (panel * depth + k) * Width, source.from(k, panel * Width).data,
                  Width * sizeof(T));
}

template <class T, Size... Widths>
bool try_pack_rows(Matrix<T> source, Size depth, Size panels, Size width, T* packed) {
  return source.column == 1 &&
         ((width == Widths && (pack_rows<T, Widths>(source, depth, panels, packed), true)) || ...);
}

// Cuts `depth` by `count` elements into dense panels `width` wide, and pads the last with zeros.
template <class T>
void pack_panels(Matrix<T> source, Size depth, Size count, Size width, T* packed) {
  const bool has_whole_panels =
      try_pack_rows<T, 4, 6, 8, 16, 32, 64>(source, depth, count / width, width, packed);
  for (Size first = has_whole_panels ? count / width * width : 0; first < count; first += width) {
    const Matrix<T> from = source.from(0, first);
    T* const panel = packed + first * depth;
    const Size used = std::min(width, count - first);
    if (used < width) std::fill_n(panel, depth * width, T{});

    constexpr Size square = 16 / sizeof(T);
    const Size square_columns = from.row == 1 ? used / square * square : 0;
    const Size square_depth = depth / square * square;
    for (Size j = 0; j < square_columns; j += square)
      for (Size k = 0; k < square_depth; k += square)
        transpose_square(from.from(k, j).data, from.column, panel + k * width + j, width);
    for (Size k = square_columns == used ? square_depth : 0; k < depth; ++k)
      for (Size j = k < square_depth ? square_columns : 0; j < used; ++j)
        panel[k * width + j] = *from.from(k, j).data;
  }
}

// Packs elements that lie at `depths[k] + columns[j]`. Neighbouring columns are most often
// neighbours in memory, so each row is copied in runs, which are found once.
template <class T, Size most_columns>
void pack_gathered(const T* source, std::span<const Size> depths, std::span<const Size> columns,
                   Size width, T* packed) {
  constexpr Size wide = 64 / sizeof(T), narrow = 16 / sizeof(T);
  struct Copies {
    struct {
      Size from, to;
    } list[most_columns];
    Size count = 0;
  } wides, narrows, singles;

  const Size used = std::ssize(columns), panel = std::ssize(depths) * width;
  for (Size first = 0, end = 0; first < used; first = end) {
    for (++end; end < used && end % width != 0 && columns[end] == columns[end - 1] + 1;) ++end;
    const Size run = end - first, step = run >= wide ? wide : run >= narrow ? narrow : 1;
    Copies& copies = step == wide ? wides : step == narrow ? narrows : singles;
    for (Size j = first; j < end; j += step) {
      const Size start = std::min(j, end - step);  // the last may overlap the one before
      copies.list[copies.count++] = {columns[start], start / width * panel + start % width};
    }
  }
  if (used % width != 0) std::fill_n(packed + used / width * panel, panel, T{});

  for (const Size depth : depths) {
    const auto copy = [&]<Size count>(const Copies& copies) {
      for (const auto& [from, to] : std::span(copies.list, copies.count))
        std::memcpy(packed + to, source + depth + from, count * sizeof(T));
    };
    copy.template operator()<wide>(wides);
    copy.template operator()<narrow>(narrows);
    copy.template operator()<1>(singles);
    packed += width;
  }
}

template <class T>
class BlockedProduct {
 public:
  explicit BlockedProduct(const ProductCall& call)
      : call_(call),
        a_{static_cast<const T*>(call.a), call.a_row, call.a_column},
        b_{static_cast<const T*>(call.b), call.b_row, call.b_column},
        slab_(call.depth <= max_slab ? call.depth
                                     : ceil_div(call.depth, ceil_div(call.depth, max_slab))) {
    choose_blocks();
  }

  [[nodiscard]] Size tasks() const { return ceil_div(call_.rows, block_rows_) * tasks_across(); }
  [[nodiscard]] bool is_worth_threads() const { return is_worth_threads_; }

  // Neighbours in a row of tasks are taken as one block, so that they pack their rows of A once.
  void run(Size begin, Size end) const {
    for (Size task = begin; task < end;) {
      const Size across = task % tasks_across();
      const Size count =
          std::min({end - task, tasks_across() - across, max_block_columns / task_columns_});
      run_block(task / tasks_across() * block_rows_, across * task_columns_, count * task_columns_);
      task += count;
    }
  }

 private:
  void run_block(Size row, Size column, Size most_columns) const {
    Buffer& scratch = per_thread<Scratch>();
    scratch.reserve(sizeof(T) * (a_capacity + b_capacity + c_capacity));
    T* const packed_a = reinterpret_cast<T*>(scratch.data());
    T* const packed_b = packed_a + a_capacity;
    T* const block = packed_b + b_capacity;

    const Size rows = std::min(block_rows_, call_.rows - row);
    const Size columns = std::min(most_columns, call_.columns - column);
    // With one slab, each group is finished at once, and all can share one place.
    const bool is_one_slab = slab_ == call_.depth;
    const Size stride = (is_one_slab ? std::min(most_columns, group) : most_columns) + padding;

    Size k = 0;
    do {  // once even with no depth, to write the zeros
      const Size depth = std::min(slab_, call_.depth - k);
      const Left left =
          call_.row_offsets != nullptr
              ? Left{{a_}, std::span(call_.row_offsets + row, rows), call_.depth_offsets + k}
              : Left{left_panels(a_.from(row, k), rows, depth, columns, packed_a)};
      for (Size j = 0; j < columns; j += group) {
        const Size width = std::min(group, columns - j);
        const Panels right =
            call_.column_offsets != nullptr
                ? gathered_panels(k, depth, column + j, width, packed_b)
                : right_panels(b_.from(k, column + j), depth, width, rows, packed_b);
        T* const c = is_one_slab ? block : block + j;
        // Whole tiles that nothing more happens to go straight to their place.
        const bool is_final =
            is_one_slab && call_.epilogue == nullptr && width % call_.tile_columns == 0;
        const Size direct = is_final ? rows / call_.tile_rows * call_.tile_rows : 0;
        if (direct > 0)
          multiply(left, right, 0, direct, width, false, dense_at(row, column + j), call_.columns);
        multiply(left, right, direct, rows, width, k > 0, c, stride);
        if (k + depth == call_.depth)
          finish(row + direct, column + j, rows - direct, width, c + direct * stride, stride);
      }
      k += slab_;
    } while (k < call_.depth);
  }

  static constexpr Size bytes = sizeof(T);
  static constexpr Size group = group_bytes / bytes;
  static constexpr Size padding = line_bytes / bytes;  // spreads rows over the cache's sets
  static constexpr Size max_block_rows = max_block_rows_bytes / bytes / 24 * 24;
  static constexpr Size a_capacity = max_block_rows * (max_slab + padding);
  static constexpr Size b_capacity = max_slab * group;
  static constexpr Size c_capacity = max_block_rows * (max_block_columns + padding);

  // An operand as `depth` by `count`, cut into panels. The first `in_place` columns are read where
  // they lie, and the rest from a packed copy.
  struct Panels {
    Matrix<T> source;
    Size in_place = 0;
    const T* packed = nullptr;
    Size width = 0, depth = 0;

    [[nodiscard]] Matrix<T> at(Size first) const {
      if (first < in_place) return source.from(0, first);
      return {packed + (first - in_place) * depth, width, 1};
    }
  };

  // A gathered factor is read where it lies, through the offsets of the block's rows and depths.
  struct Left {
    Panels panels;
    std::span<const Size> rows = {};
    const Size* depths = nullptr;

    // A tile that runs past the last row reads the first again, by way of `spare`.
    [[nodiscard]] Matrix<T> tile_at(Size first, Size count, Size* spare) const {
      if (rows.empty()) return panels.at(first).transposed();
      const Size* offsets = rows.data() + first;
      if (first + count > std::ssize(rows)) {
        std::fill(std::ranges::copy(rows.subspan(first), spare).out, spare + count, rows[0]);
        offsets = spare;
      }
      return {panels.source.data, reinterpret_cast<Size>(offsets), reinterpret_cast<Size>(depths)};
    }
  };

  static Panels panels(Matrix<T> source, Size depth, Size count, Size width, bool packs,
                       T* packed) {
    const Size in_place = packs ? 0 : count / width * width;
    pack_panels(source.from(0, in_place), depth, count - in_place, width, packed);
    return {source, in_place, packed, width, depth};
  }

  Panels left_panels(Matrix<T> a, Size rows, Size depth, Size columns, T* packed) const {
    const Size width = call_.tile_rows;
    const bool is_reused = columns > 2 * call_.tile_columns;
    if (a.column != 1)
      return panels(a.transposed(), depth, rows, width, is_reused && is_scattered(a.column, depth),
                    packed);
    // Rows that lie a multiple of a page apart would fight over a few cache sets.
    if (columns > 4 * call_.tile_columns && a.row * bytes % 2048 == 0) {
      const Size stride = round_up(depth, padding) + padding, whole = rows / width * width;
      for (Size i = 0; i < whole; ++i)
        std::memcpy(packed + i * stride, a.from(i, 0).data, depth * bytes);
      pack_panels(a.from(whole, 0).transposed(), depth, rows - whole, width,
                  packed + whole * stride);
      return {{packed, 1, stride}, whole, packed + whole * stride, width, depth};
    }
    return panels(a.transposed(), depth, rows, width, false, packed);
  }

  Panels right_panels(Matrix<T> b, Size depth, Size columns, Size rows, T* packed) const {
    const bool is_reused = rows > 2 * call_.tile_rows;
    return panels(b, depth, columns, call_.tile_columns,
                  b.column != 1 || (is_reused && is_scattered(b.row, depth)), packed);
  }

  Panels gathered_panels(Size k, Size depth, Size column, Size columns, T* packed) const {
    const Size width = call_.tile_columns;
    pack_gathered<T, group>(b_.data, std::span(call_.b_depth_offsets + k, depth),
                            std::span(call_.column_offsets + column, columns), width, packed);
    return {b_, 0, packed, width, depth};
  }

  static bool is_scattered(Size stride, Size depth) {
    return std::abs(stride) * depth * bytes > first_level_bytes;
  }

  void multiply(const Left& left, const Panels& right, Size first_row, Size end_row, Size columns,
                bool adds, T* c, Size stride) const {
    alignas(line_bytes) static constexpr T zeros[group] = {};
    for (Size i = first_row; i < end_row; i += call_.tile_rows) {
      Size spare[most_tile_rows];
      const Matrix<T> a = left.tile_at(i, call_.tile_rows, spare);
      for (Size j = 0; j < columns; j += call_.tile_columns) {
        const Matrix<T> b = right.at(j);
        T* const tile = c + i * stride + j;
        call_.tile(right.depth, a.data, a.row, a.column, b.data, b.row, adds ? tile : zeros,
                   adds ? stride : 0, tile, stride);
      }
    }
  }

  [[nodiscard]] T* dense_at(Size row, Size column) const {
    return static_cast<T*>(call_.closure) + row * call_.columns + column;
  }

  void finish(Size row, Size column, Size rows, Size columns, const T* block, Size stride) const {
    if (call_.epilogue != nullptr)
      return call_.epilogue(call_.closure, row, column, rows, columns, block, stride);
    T* const c = dense_at(row, column);
    for (Size i = 0; i < rows; ++i)
      std::memcpy(c + i * call_.columns, block + i * stride, columns * bytes);
  }

  [[nodiscard]] Size tasks_across() const { return ceil_div(call_.columns, task_columns_); }

  // Rows are cut as little as the scratch space and the threads allow, as each cut packs B again.
  void choose_blocks() {
    const double multiplies = double(call_.rows) * double(call_.columns) * double(call_.depth);
    const auto affordable =
        static_cast<Size>(std::min(multiplies / least_multiplies_per_task, 1e6));
    const Size wanted = std::min<Size>(affordable, tasks_per_thread * usable_threads());
    is_worth_threads_ = wanted > 1 && usable_threads() > 1;

    Size down = ceil_div(call_.rows, max_block_rows);
    task_columns_ = std::min(group, round_up(call_.columns, call_.tile_columns));
    if (is_worth_threads_) {
      const Size narrowest = std::max(call_.tile_columns, 2 * line_bytes / bytes);
      const Size even =
          round_up(ceil_div(call_.columns, ceil_div(wanted, down)), call_.tile_columns);
      task_columns_ = std::min(task_columns_, std::max(even, narrowest));
      down = std::max(down, wanted / tasks_across());
    }
    block_rows_ = round_up(ceil_div(call_.rows, down), call_.tile_rows);
  }

  const ProductCall& call_;
  Matrix<T> a_, b_;
  Size slab_;
  Size block_rows_ = 0, task_columns_ = 0;
  bool is_worth_threads_ = false;
};

template <class T>
void run_typed(loops::CallFrame& frame, const ProductCall& call) {
  const BlockedProduct<T> product(call);
  const auto run = [&](Size begin, Size end) {
    try {
      product.run(begin, end);
    } catch (const std::exception&) {
      static const loops::Check no_memory{"out of memory for a matrix product's scratch space", {}};
      frame.failure.record(no_memory, 0, 0);
    }
  };
  if (product.is_worth_threads()) return parallel_for(product.tasks(), run);
  run(0, product.tasks());
}

}  // namespace

void run_product(loops::CallFrame* frame, const ProductCall* call) noexcept {
  if (call->rows == 0 || call->columns == 0) return;
  if (call->element_bytes == 4)
    run_typed<float>(*frame, *call);
  else
    run_typed<double>(*frame, *call);
}

}  // namespace cotan::detail
