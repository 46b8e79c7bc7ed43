// A thread packs a group of B's columns into its second-level cache, and runs strips of A's rows
// against it. Where the whole depth fits there, each strip is finished while it is still hot.
#include "backends/cpu/product.hpp"

#include "backends/cpu/tiles/tiles.hpp"
#include "compile/target.hpp"
#include "core/buffer.hpp"
#include "core/per_thread.hpp"
#include "core/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace cotan::detail {
namespace {

using tiles::Size;

constexpr Size max_slab = 256;
constexpr Size dot_slab = 2048;        // spread over a vector's lanes
constexpr Size strip_rows = 48;        // a whole number of tiles of 6 or 8, and of cache lines
constexpr Size most_block_rows = 528;  // whose sums wait for the rest of the depth
constexpr Size narrowest_group_bytes = 512, widest_group_bytes = 1024;
constexpr Size most_gathered_columns = 128;
// A large B that few rows use is read where it lies, along as many rows as a core can prefetch.
constexpr Size least_streamed_bytes = 1 << 20, streamed_rows = 32, widest_streamed_bytes = 4096;
constexpr Size first_level_bytes = 24 << 10, line_bytes = 64;
constexpr double least_multiplies_per_thread = 1 << 17;
// A product with so few results shares out its depth instead.
constexpr Size most_results_in_parts = 64 * 64, least_part_depth = 512, most_parts = 16;

struct Scratch : Buffer {
  std::pair<std::uint64_t, Size> packed;  // the product and the column whose group it holds
};
struct PartialSums : Buffer {};

Size ceil_div(Size a, Size b) { return (a + b - 1) / b; }
Size round_up(Size a, Size b) { return ceil_div(a, b) * b; }
// The step of at most `most` that cuts `size` into equal pieces.
Size even_step(Size size, Size most, Size multiple = 1) {
  return size <= 0 ? most : round_up(ceil_div(size, ceil_div(size, most)), multiple);
}

template <class T>
const tiles::Kernels<T>& kernels_for([[maybe_unused]] const ProductCall& call) {
  const tiles::KernelSet* set = &tiles::baseline;
#ifdef __x86_64__
  static const Isa host = host_isa();
  const Isa isa = std::min(static_cast<Isa>(call.isa), host);
  if (isa != Isa::baseline) set = isa == Isa::avx2 ? &tiles::avx2 : &tiles::avx512;
#endif
  if constexpr (sizeof(T) == 4)
    return set->f32;
  else
    return set->f64;
}

template <class F>
void guarded(loops::CallFrame& frame, const F& work) noexcept {
  try {
    work();
  } catch (const std::exception&) {
    static const loops::Check no_memory{"out of memory for a matrix product's scratch space", {}};
    frame.failure.record(no_memory, 0, 0);
  }
}

// Packs elements that lie at `depths[k] + columns[j]`. Neighbouring columns are most often
// neighbours in memory, so each row is copied in runs, which are found once.
template <class T>
void pack_gathered(const T* source, std::span<const Size> depths, std::span<const Size> columns,
                   Size width, T* packed) {
  constexpr Size wide = 64 / sizeof(T), narrow = 16 / sizeof(T);
  struct Copies {
    struct {
      Size from, to;
    } list[most_gathered_columns];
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
  explicit BlockedProduct(const ProductCall& call) : call_(call), kernels_(kernels_for<T>(call)) {
    choose_kernel();
    choose_blocks();
  }

  void run(loops::CallFrame& frame) const {
    const auto run_tasks = [&](Size begin, Size end) { guarded(frame, [&] { run(begin, end); }); };
    const Size tasks = strips() * ceil_div(call_.columns, group_);
    if (threads_ > 1) return parallel_for(tasks, run_tasks);
    run_tasks(0, tasks);
  }

 private:
  static constexpr Size bytes = sizeof(T);
  static constexpr Size granule = Target::product_granule_bytes / bytes;
  static constexpr Size padding = line_bytes / bytes;  // spreads rows over the cache's sets

  void choose_kernel() {
    const auto [rows, columns, depth] = std::tuple(call_.rows, call_.columns, call_.depth);
    const auto is_scattered = [&](Size stride) {
      return std::abs(stride) * std::min(depth, max_slab) * bytes > first_level_bytes;
    };
    const Size lanes = kernels_.lanes;
    // In vector instructions, of which a transposed vector takes about six, as does a sum of lanes.
    const double turning = 6.0 * double(columns * ceil_div(depth, lanes));
    const double as_tiles = double(rows * depth) * double(ceil_div(columns, lanes)) +
                            (call_.b_column != 1 ? turning : 0);
    const double as_dots = double(rows * columns) * (1.25 * double(ceil_div(depth, lanes)) + 6) +
                           (call_.b_row != 1 ? 2 * turning : 0);
    uses_dots_ = call_.a_column == 1 && call_.row_offsets == nullptr &&
                 call_.column_offsets == nullptr && as_dots < as_tiles;
    slab_ = uses_dots_ ? even_step(depth, dot_slab, lanes) : even_step(depth, max_slab);
    // The wider a panel, the less is lost by reading it where it lies.
    const bool is_reused = rows > kernels_.panel * bytes / 2;
    packs_b_ = uses_dots_ ? call_.b_row != 1
                          : call_.b_column != 1 || call_.column_offsets != nullptr ||
                                (is_reused && is_scattered(call_.b_row));
    streams_b_ = !uses_dots_ && !packs_b_ && is_scattered(call_.b_row) &&
                 depth * columns * bytes > least_streamed_bytes;
    if (streams_b_) slab_ = streamed_rows;
    packs_a_ = call_.row_offsets == nullptr && call_.a_row == 1 && is_scattered(call_.a_column);
    widest_ = call_.column_offsets != nullptr ? most_gathered_columns : widest_group_bytes / bytes;
    if (streams_b_) widest_ = widest_streamed_bytes / bytes;
  }

  void choose_blocks() {
    const double multiplies =
        double(call_.rows) * double(round_up(call_.columns, kernels_.lanes)) * double(call_.depth);
    threads_ = static_cast<Size>(
        std::clamp<double>(multiplies / least_multiplies_per_thread, 1, usable_threads()));
    static const auto room = static_cast<Size>(second_level_cache_bytes() / 2 / bytes);
    const Size fitting = room / std::max<Size>(call_.depth, 1) / granule * granule;
    group_ = packs_b_ || call_.rows > strip_rows
                 ? std::clamp(fitting, std::min(narrowest_group_bytes / bytes, widest_), widest_)
                 : widest_;
    // Threads that share out the rows each pack all of B, so the longer side is the one to cut.
    Size groups = ceil_div(call_.columns, group_);
    if (call_.columns > call_.rows || call_.rows < threads_ * 12)
      groups = round_up(groups, threads_);
    group_ = std::min(round_up(ceil_div(call_.columns, groups), granule),
                      round_up(call_.columns, kernels_.lanes));
    const Size slabs = uses_dots_ ? 1 : std::max<Size>(room / group_ / slab_, 1);
    stretch_ = streams_b_ ? slab_ : even_step(call_.depth, slabs * slab_, slab_);

    const Size cuts = ceil_div(threads_, ceil_div(call_.columns, group_));
    const Size most = stretch_ < call_.depth ? most_block_rows : strip_rows;
    const Size pieces = round_up(ceil_div(call_.rows, most), cuts);
    const Size each = ceil_div(call_.rows, pieces);
    strip_ = round_up(each, each > 36 ? 24 : 2);
  }

  [[nodiscard]] Size strips() const { return ceil_div(call_.rows, strip_); }

  void run(Size begin, Size end) const {
    Scratch& scratch = per_thread<Scratch>();
    const Size b_size =
                   packs_b_ ? round_up(group_, kernels_.panel) * round_up(stretch_, padding) : 0,
               a_size = packs_a_ ? strip_rows * stretch_ : 0,
               c_size = call_.epilogue != nullptr ? strip_ * (group_ + padding) : 0;
    scratch.reserve(bytes * (b_size + a_size + c_size));
    T* const packed_b = reinterpret_cast<T*>(scratch.data());
    T* const packed_a = packed_b + b_size;

    for (Size task = begin; task < end; ++task) {
      const Size row = task % strips() * strip_, column = task / strips() * group_;
      const Size rows = std::min(strip_, call_.rows - row);
      tiles::Block<T> block{.columns = std::min(group_, call_.columns - column), .slab = slab_};
      T* const c = c_size > 0 ? packed_a + a_size
                              : static_cast<T*>(call_.closure) + row * call_.columns + column;
      block.c_row = c_size > 0 ? group_ + padding : call_.columns;
      Size k = 0;
      do {  // once even with no depth, to write the zeros
        block.depth = std::min(stretch_, call_.depth - k);
        block.adds = k > 0;
        const bool is_packed =
            std::exchange(scratch.packed, {number_, column}) == std::pair(number_, column) &&
            block.depth == call_.depth;
        set_right(block, k, column, packed_b, is_packed);
        for (Size i = 0; i < rows; i += strip_rows) {
          block.rows = std::min(strip_rows, rows - i);
          block.c = c + i * block.c_row;
          set_left(block, row + i, k, packed_a);
          (uses_dots_ ? kernels_.dots : kernels_.multiply)(block);
          if (c_size > 0 && k + block.depth == call_.depth)
            call_.epilogue(call_.closure, row + i, column, block.rows, block.columns, block.c,
                           block.c_row);
        }
      } while ((k += stretch_) < call_.depth);
    }
  }

  void set_left(tiles::Block<T>& block, Size row, Size k, T* packed) const {
    block.a = static_cast<const T*>(call_.a);
    if (call_.row_offsets != nullptr) {
      block.a_rows = call_.row_offsets + row;
      block.a_depths = call_.depth_offsets + k;
      return;
    }
    block.a += row * call_.a_row + k * call_.a_column;
    block.a_row = call_.a_row;
    block.a_column = packs_a_ ? strip_rows : call_.a_column;
    if (!packs_a_) return;
    kernels_.copy(block.a, call_.a_column, block.depth, block.rows, packed, strip_rows);
    block.a = packed;
  }

  void set_right(tiles::Block<T>& block, Size k, Size column, T* packed, bool is_packed) const {
    const T* const all = static_cast<const T*>(call_.b);
    const T* const b = all + k * call_.b_row + column * call_.b_column;
    const Size panel = kernels_.panel, width = std::min(panel, group_);
    block.b = packs_b_ ? packed : b;
    block.b_row = uses_dots_ ? (packs_b_ ? round_up(block.depth, padding) : call_.b_column)
                             : (packs_b_ ? width : call_.b_row);
    block.b_panel = packs_b_ ? block.depth * width : panel;
    if (!packs_b_ || is_packed) return;
    if (uses_dots_)
      return pack(b, call_.b_column, call_.b_row, block.columns, block.depth, packed, block.b_row);
    if (call_.column_offsets != nullptr)
      return pack_gathered<T>(all, std::span(call_.b_depth_offsets + k, block.depth),
                              std::span(call_.column_offsets + column, block.columns), width,
                              packed);
    // A few rows at a time, so that each is read from end to end.
    const Size step = call_.b_column == 1 ? 8 : max_slab;
    for (Size i = 0; i < block.depth; i += step)
      for (Size j = 0; j < block.columns; j += panel)
        pack(b + i * call_.b_row + j * call_.b_column, call_.b_row, call_.b_column,
             std::min(step, block.depth - i), std::min(panel, block.columns - j),
             packed + j * block.depth + i * width, width);
  }

  void pack(const T* from, Size row, Size column, Size rows, Size columns, T* to,
            Size to_row) const {
    if (column == 1) return kernels_.copy(from, row, rows, columns, to, to_row);
    if (row == 1) return kernels_.transpose(from, column, columns, rows, to, to_row);
    for (Size i = 0; i < rows; ++i)
      for (Size j = 0; j < columns; ++j) to[i * to_row + j] = from[i * row + j * column];
  }

  // Unique in the process, with no cache line that threads share.
  static std::uint64_t next_number() {
    static constinit std::atomic<std::uint64_t> ranges = 0;
    static constinit thread_local std::uint64_t next = 0;
    if (next % (1 << 16) == 0) next = ++ranges << 16;
    return next++ * 2 + (bytes == 4 ? 1 : 0);
  }

  const ProductCall& call_;
  const tiles::Kernels<T>& kernels_;
  std::uint64_t number_ = next_number();
  bool uses_dots_ = false, packs_a_ = false, packs_b_ = false, streams_b_ = false;
  Size threads_ = 1, widest_ = 0;
  Size slab_ = 0, stretch_ = 0;  // of the depth: what is summed apart, and what is packed at once
  Size group_ = 0, strip_ = 0;   // the columns and rows of a task
};

template <class T>
void run_in_parts(loops::CallFrame& frame, const ProductCall& call) {
  const Size each =
      even_step(call.depth, std::max(least_part_depth, ceil_div(call.depth, most_parts)), 16);
  const Size parts = ceil_div(call.depth, each), count = call.rows * call.columns;
  const Size stride = round_up(count, line_bytes);
  Buffer& buffer = per_thread<PartialSums>();
  buffer.reserve(sizeof(T) * parts * stride);
  T* const sums = reinterpret_cast<T*>(buffer.data());
  parallel_for(parts, [&](Size begin, Size end) {
    const ThreadLimit alone(1);
    for (Size i = begin; i < end; ++i) {
      const auto advance = [&](const void*& start, const Size*& offsets, Size step) {
        if (offsets != nullptr)
          offsets += i * each;
        else
          start = static_cast<const T*>(start) + i * each * step;
      };
      ProductCall part = call;
      advance(part.a, part.depth_offsets, call.a_column);
      advance(part.b, part.b_depth_offsets, call.b_row);
      part.depth = std::min(each, call.depth - i * each);
      part.epilogue = nullptr;
      part.closure = sums + i * stride;
      BlockedProduct<T>(part).run(frame);
    }
  });
  for (Size i = 1; i < parts; ++i) kernels_for<T>(call).add(sums + i * stride, count, sums);
  if (call.epilogue != nullptr)
    call.epilogue(call.closure, 0, 0, call.rows, call.columns, sums, call.columns);
  else
    std::copy_n(sums, count, static_cast<T*>(call.closure));
}

template <class T>
void run_typed(loops::CallFrame& frame, const ProductCall& call) {
  if (call.rows * call.columns > most_results_in_parts || call.depth < 4 * least_part_depth)
    return BlockedProduct<T>(call).run(frame);
  guarded(frame, [&] { run_in_parts<T>(frame, call); });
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
