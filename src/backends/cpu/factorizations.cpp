// A MatrixRoutine on the CPU. The pool shares out a batch. A large triangular factorisation or
// solve is also halved again and again, so that nearly all its work is products: those run on
// cotan's own kernel and pool, and LAPACK gets the small blocks. Every cut depends on sizes alone.
#include "backends/cpu/lapack.hpp"
#include "backends/cpu/product.hpp"
#include "core/error.hpp"
#include "core/machine.hpp"
#include "core/matrix_routine.hpp"
#include "core/per_thread.hpp"
#include "core/thread_pool.hpp"

#include <algorithm>
#include <climits>

namespace cotan::detail {
namespace {

using Size = std::int64_t;
using Kind = MatrixRoutine::Kind;

constexpr int block_size = 32;
// A smaller matrix is not worth halving, and nor are fewer right-hand sides.
constexpr int least_blocked_size = 96, least_blocked_columns = 8;
constexpr int panel_columns = 128;  // of a right-hand side, for one task
constexpr double least_work_for_threads = 1 << 16;
// OpenBLAS has buffers for a fixed number of callers at a time.
constexpr int most_callers = 32;

struct FactorScratch : Buffer {};

template <class T>
struct View {
  T* data;
  int rows, columns, leading;
  bool is_by_rows;

  [[nodiscard]] Size row_stride() const { return is_by_rows ? leading : 1; }
  [[nodiscard]] Size column_stride() const { return is_by_rows ? 1 : leading; }
  [[nodiscard]] View transposed() const { return {data, columns, rows, leading, !is_by_rows}; }
  [[nodiscard]] View block(int i, int j, int height, int width) const {
    return {data + i * row_stride() + j * column_stride(), height, width, leading, is_by_rows};
  }
  [[nodiscard]] View above(int i) const { return block(0, 0, i, columns); }
  [[nodiscard]] View below(int i) const { return block(i, 0, rows - i, columns); }
  [[nodiscard]] View before(int j) const { return block(0, 0, rows, j); }
  [[nodiscard]] View after(int j) const { return block(0, j, rows, columns - j); }
};

int half_of(int size) { return (size / 2 + block_size - 1) / block_size * block_size; }

void share_out(Size count, bool is_worth_threads, TaskRun run) {
  const auto on_one_thread = [&](Size begin, Size end) {
    const lapack::OneThread one_thread;
    run(begin, end);
  };
  if (is_worth_threads) return parallel_for(count, on_one_thread);
  on_one_thread(0, count);
}

template <class T>
class Factorizer {
 public:
  Factorizer(const MatrixRoutine& routine, loops::CallFrame& frame)
      : routine_(routine),
        frame_(frame),
        rows_(static_cast<int>(routine.rows)),
        columns_(static_cast<int>(routine.columns)),
        shorter_(std::min(rows_, columns_)) {
    is_large_ = routine.kind == Kind::solve_triangular
                    ? rows_ >= least_blocked_size && columns_ >= least_blocked_columns
                    : shorter_ >= least_blocked_size && routine.kind <= Kind::lu;
  }

  void run(Size index) const {
    const Size count = routine_.rows * routine_.columns;
    T* const a = part<T>(routine_.matrix, index, count);
    std::copy_n(static_cast<const T*>(routine_.source) + index * count, count, a);
    T* const values = part<T>(routine_.values, index, shorter_);
    T* const left = part<T>(routine_.left, index, routine_.rows * routine_.left_columns);
    const View<T> by_rows{a, rows_, columns_, columns_, true};
    int& status = routine_.status[index] = 0;
    switch (routine_.kind) {
      case Kind::cholesky: status = cholesky(by_rows) ? 0 : 1; break;
      case Kind::solve_triangular: solve(index, by_rows); break;
      case Kind::lu:
        lu({a, rows_, columns_, rows_, false}, part<int>(routine_.values, index, shorter_));
        break;
      case Kind::qr: qr(a, values, left); break;
      case Kind::eigh: eigh(a, values, status); break;
      case Kind::svd:
        svd(a, values, left,
            part<T>(routine_.right, index, routine_.wants_vectors ? Size{columns_} * columns_ : 0),
            status);
    }
  }

 private:
  template <class Element>
  static Element* part(const void* all, Size index, Size count) {
    return static_cast<Element*>(const_cast<void*>(all)) + index * count;
  }

  [[nodiscard]] bool is_one_block(int size) const { return !is_large_ || size <= block_size; }

  static void subtract_block(void* closure, Size row, Size column, Size rows, Size columns,
                             const void* block, Size stride) {
    const View<T>& c = *static_cast<const View<T>*>(closure);
    for (Size i = 0; i < rows; ++i) {
      T* __restrict to = c.data + (row + i) * c.leading + column;
      const T* __restrict from = static_cast<const T*>(block) + i * stride;
      for (Size j = 0; j < columns; ++j) to[j] -= from[j];
    }
  }

  void subtract_product(View<T> c, View<T> a, View<T> b) const {
    if (!c.is_by_rows) return subtract_product(c.transposed(), b.transposed(), a.transposed());
    const ProductCall call{.isa = static_cast<Size>(selected_isa()),
                           .element_bytes = sizeof(T),
                           .rows = c.rows,
                           .columns = c.columns,
                           .depth = a.columns,
                           .a_row = a.row_stride(),
                           .a_column = a.column_stride(),
                           .b_row = b.row_stride(),
                           .b_column = b.column_stride(),
                           .a = a.data,
                           .b = b.data,
                           .epilogue = subtract_block,
                           .closure = &c};
    run_product(&frame_, &call);
  }

  // c -= a a^T, of which only the lower triangle is needed.
  void subtract_square(View<T> c, View<T> a) const {
    if (c.rows <= 2 * block_size) return subtract_product(c, a, a.transposed());
    const int half = half_of(c.rows);
    subtract_square(c.above(half).before(half), a.above(half));
    subtract_product(c.below(half).before(half), a.below(half), a.above(half).transposed());
    subtract_square(c.below(half).after(half), a.below(half));
  }

  struct Triangle {
    View<T> matrix;
    bool is_lower, is_unit;

    [[nodiscard]] Triangle part(int first, int size) const {
      return {matrix.block(first, first, size, size), is_lower, is_unit};
    }
  };

  // To BLAS, a matrix that is stored by rows is its transpose.
  void substitute_block(const Triangle& a, View<T> b) const {
    const View<T> stored = b.is_by_rows ? b.transposed() : b;
    lapack_.trsm(b.is_by_rows ? "R" : "L", a.is_lower != a.matrix.is_by_rows ? "L" : "U",
                 a.matrix.is_by_rows != b.is_by_rows ? "T" : "N", a.is_unit ? "U" : "N",
                 stored.rows, stored.columns, 1, a.matrix.data, a.matrix.leading, b.data, b.leading,
                 1, 1, 1, 1);
  }

  void substitute_panel(const Triangle& a, View<T> b) const {
    if (is_one_block(b.rows)) return substitute_block(a, b);
    const int half = half_of(b.rows);
    const Triangle top = a.part(0, half), bottom = a.part(half, b.rows - half);
    if (a.is_lower) {
      substitute_panel(top, b.above(half));
      subtract_product(b.below(half), a.matrix.below(half).before(half), b.above(half));
      substitute_panel(bottom, b.below(half));
    } else {
      substitute_panel(bottom, b.below(half));
      subtract_product(b.above(half), a.matrix.above(half).after(half), b.below(half));
      substitute_panel(top, b.above(half));
    }
  }

  void substitute(const Triangle& a, View<T> b) const {
    if (b.columns <= panel_columns) return substitute_panel(a, b);
    const double work = double(b.rows) * b.rows * b.columns;
    share_out((b.columns - 1) / panel_columns + 1, work > least_work_for_threads,
              [&](Size begin, Size end) {
                for (Size panel = begin; panel < end; ++panel) {
                  const View<T> rest = b.after(static_cast<int>(panel) * panel_columns);
                  substitute_panel(a, rest.before(std::min(panel_columns, rest.columns)));
                }
              });
  }

  void solve(Size index, View<T> b) const {
    const View<T> a{part<T>(routine_.triangle, index, Size{rows_} * rows_), rows_, rows_, rows_,
                    !routine_.is_transposed};
    substitute({a, routine_.is_lower != routine_.is_transposed, routine_.is_unit}, b);
  }

  [[nodiscard]] bool cholesky(View<T> a) const {
    if (is_one_block(a.rows)) {
      int info = 0;
      lapack_.potrf("U", a.rows, a.data, a.leading, info, 1);
      return info == 0;
    }
    const int half = half_of(a.rows);
    const View<T> top = a.above(half).before(half), side = a.below(half).before(half);
    if (!cholesky(top)) return false;
    substitute({top, true, false}, side.transposed());
    subtract_square(a.below(half).after(half), side);
    return cholesky(a.below(half).after(half));
  }

  void lu(View<T> a, int* pivots) const {
    const int steps = std::min(a.rows, a.columns);
    if (is_one_block(steps)) {
      int info = 0;  // a zero pivot is no failure: the factors still hold
      lapack_.getrf(a.rows, a.columns, a.data, a.leading, pivots, info);
      // After an overflow, the search for the largest element may point anywhere.
      for (int i = 0; i < steps; ++i) pivots[i] = std::clamp(pivots[i], i + 1, a.rows);
      return;
    }
    const int half = half_of(steps);
    const View<T> left = a.before(half), right = a.after(half);
    lu(left, pivots);
    lapack_.laswp(right.columns, right.data, a.leading, 1, half, pivots, 1);
    substitute({left.above(half), true, true}, right.above(half));
    subtract_product(right.below(half), left.below(half), right.above(half));
    lu(right.below(half), pivots + half);
    for (int i = half; i < steps; ++i) pivots[i] += half;
    lapack_.laswp(half, left.data, a.leading, half + 1, steps, pivots, 1);
  }

  // Calls `routine(work, size, integers)` to ask how much room it wants, and again to do its job.
  // Its answer may overflow, so it gets at least `least`.
  static void with_workspace(int least, int integer_count,
                             FunctionRef<void(T*, int, int*)> routine) {
    T wanted = 0;
    int wanted_integers = 0;
    routine(&wanted, -1, &wanted_integers);
    const auto size = static_cast<int>(  // as a float, it may have been rounded down
        std::clamp<double>(1 + double{wanted} * (1 + 0x1p-22), least, INT_MAX));
    Buffer& scratch = per_thread<FactorScratch>();
    scratch.reserve((std::size_t(size) + integer_count) * sizeof(T));  // an int is no wider
    T* const work = reinterpret_cast<T*>(scratch.data());
    routine(work, size, reinterpret_cast<int*>(work + size));
  }

  void qr(T* a, T* tau, T* q) const {
    int info = 0;
    with_workspace(columns_, 0, [&](T* work, int size, int*) {
      lapack_.geqrf(rows_, columns_, a, rows_, tau, work, size, info);
    });
    std::copy_n(a, Size{rows_} * shorter_, q);
    with_workspace(static_cast<int>(routine_.left_columns), 0, [&](T* work, int size, int*) {
      lapack_.orgqr(rows_, static_cast<int>(routine_.left_columns), shorter_, q, rows_, tau, work,
                    size, info);
    });
  }

  void eigh(T* a, T* values, int& status) const {
    const int integer_count = 3 + 5 * rows_;
    with_workspace(1, integer_count, [&](T* work, int size, int* integers) {
      lapack_.syevd(routine_.wants_vectors ? "V" : "N", "L", rows_, a, rows_, values, work, size,
                    integers, integer_count, status, 1, 1);
    });
  }

  void svd(T* a, T* values, T* u, T* vt, int& status) const {
    const char* job = !routine_.wants_vectors ? "N" : routine_.left_columns == rows_ ? "A" : "S";
    with_workspace(1, 8 * columns_, [&](T* work, int size, int* integers) {
      lapack_.gesdd(job, rows_, columns_, a, rows_, values, u, rows_, vt, columns_, work, size,
                    integers, status, 1);
    });
  }

  const MatrixRoutine& routine_;
  loops::CallFrame& frame_;
  const lapack::Routines<T>& lapack_ = lapack::routines<T>();
  int rows_, columns_, shorter_;
  bool is_large_ = false;
};

template <class T>
void run_batch(const MatrixRoutine& routine, loops::CallFrame& frame) {
  const Factorizer<T> factorizer(routine, frame);
  const double work =
      double(routine.batch) * double(routine.rows * routine.columns) * double(routine.rows);
  share_out(routine.batch, work > least_work_for_threads, [&](Size begin, Size end) {
    try {
      for (Size index = begin; index < end; ++index) factorizer.run(index);
    } catch (const std::exception&) {
      static const loops::Check no_memory{"out of memory for a factorisation's scratch space", {}};
      frame.failure.record(no_memory, 0, 0);
    }
  });
}

}  // namespace

void run_on_lapack(const MatrixRoutine& routine, loops::CallFrame& frame) {
  const Size longer = std::max(routine.rows, routine.columns);
  const bool has_square_workspace =
      routine.wants_vectors && (routine.kind == Kind::eigh || routine.kind == Kind::svd);
  if ((has_square_workspace ? routine.columns * (longer + 4 * routine.columns) : longer) > INT_MAX)
    fail("a {} by {} matrix is too large for LAPACK, which counts in 32 bits", routine.rows,
         routine.columns);
  const ThreadLimit limit(std::min(usable_threads(), most_callers));
  if (routine.dtype == f32)
    run_batch<float>(routine, frame);
  else
    run_batch<double>(routine, frame);
}

}  // namespace cotan::detail
