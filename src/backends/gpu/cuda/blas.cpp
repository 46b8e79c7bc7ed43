#include "backends/gpu/cuda/blas.hpp"

#include "core/error.hpp"

namespace cotan::detail::nvidia {
namespace {

// A factor's transpose, as cuBLAS takes it. Read by columns, a row-major matrix is just that.
struct Operand {
  Transpose form;
  std::int64_t leading;
};

// The stride along a size of 1 may be anything, but cuBLAS checks it all the same.
Operand transpose_of(const MatrixProduct::Factor& factor, std::int64_t rows, std::int64_t columns) {
  const std::int64_t row = rows == 1 ? columns : factor.row;
  if ((columns == 1 || factor.column == 1) && row >= columns) return {as_stored, row};
  const std::int64_t column = columns == 1 ? rows : factor.column;
  if ((rows == 1 || factor.row == 1) && column >= rows) return {transposed, column};
  bug(fmt::format("cuBLAS cannot read a {} by {} matrix with strides {} and {}", rows, columns,
                  factor.row, factor.column));
}

// cuBLAS writes by columns, so it is asked for the transpose of c: that of b times that of a.
template <class T>
void enqueue(const Entry<BlasApi, Gemm<T>>& single, const Entry<BlasApi, BatchedGemm<T>>& batched,
             BlasHandle handle, const MatrixProduct& product) {
  const auto& [dtype, batch, rows, columns, depth, a, b, c, c_batch] = product;
  const Operand left = transpose_of(b, depth, columns);
  const Operand right = transpose_of(a, rows, depth);
  const auto* left_data = static_cast<const T*>(b.data);
  const auto* right_data = static_cast<const T*>(a.data);
  const T one = 1;
  const T zero = 0;  // with which cuBLAS does not read c
  if (batch == 1)
    single(handle, left.form, right.form, columns, rows, depth, &one, left_data, left.leading,
           right_data, right.leading, &zero, static_cast<T*>(c), columns);
  else
    batched(handle, left.form, right.form, columns, rows, depth, &one, left_data, left.leading,
            b.batch, right_data, right.leading, a.batch, &zero, static_cast<T*>(c), columns,
            c_batch, batch);
}

// Read by columns, `a x = b` is `x^T a^T = b^T`, and the triangle is the other one.
template <class T>
void enqueue_solves(const Entry<BlasApi, Trsm<T>>& trsm, BlasHandle handle,
                    const MatrixRoutine& routine) {
  const std::int64_t n = routine.rows, sides = routine.columns;
  const T one = 1;
  for (std::int64_t i = 0; i < routine.batch; ++i)
    trsm(handle, on_the_right, routine.is_lower ? upper_fill : lower_fill,
         routine.is_transposed ? transposed : as_stored,
         routine.is_unit ? unit_diagonal : stored_diagonal, sides, n, &one,
         static_cast<const T*>(routine.triangle) + i * n * n, n,
         static_cast<T*>(routine.matrix) + i * n * sides, sides);
}

void enqueue_zeros(const DriverApi& api, StreamHandle stream, const MatrixProduct& product) {
  const std::int64_t item = itemsize(product.dtype);
  const std::int64_t matrix = product.rows * product.columns;
  const std::int64_t adjacent = product.c_batch == matrix ? product.batch : 1;
  for (std::int64_t n = 0; n < product.batch; n += adjacent)
    api.cuMemsetD8Async(to_address(product.c) + n * product.c_batch * item, 0,
                        adjacent * matrix * item, stream);
}

}  // namespace

// What it has taken stays, so that it can be tried again after running out of memory.
void Blas::open(StreamHandle stream) {
  if (!api_) api_.emplace(require_from_toolkit("cublas", platform_));
  if (handle_ == nullptr) {
    BlasHandle created = nullptr;
    api_->cublasCreate(&created);
    handle_ = created;
  }
  // With a workspace of the size that NVIDIA advises, cuBLAS allocates nothing for a product.
  const std::size_t bytes = std::size_t{platform_.architecture >= 90 ? 32u : 4u} << 20;
  if (workspace_ == 0) {
    Address allocated = 0;
    context_.api.cuMemAlloc(&allocated, bytes);
    workspace_ = allocated;
  }
  api_->cublasSetStream(handle_, stream);  // first, as it resets the workspace
  api_->cublasSetWorkspace(handle_, to_pointer(workspace_), bytes);
  is_open_ = true;
}

void Blas::prepare(StreamHandle stream, MathMode mode) {
  if (!is_open_) open(stream);
  if (mode != mode_) api_->cublasSetMathMode(handle_, mode);
  mode_ = mode;
}

void Blas::multiply(const MatrixProduct& product) {
  if (product.dtype != f32 && product.dtype != f64) bug("cuBLAS multiplies only f32 and f64");
  if (product.batch == 0 || product.rows == 0 || product.columns == 0) return;
  const Context::Current current(context_);  // before the lock, which a fork may have left held
  if (product.depth == 0) return enqueue_zeros(context_.api, current.stream(), product);

  const std::lock_guard lock(mutex_);
  // The default keeps every bit of f32: TF32 and emulation through bf16 are modes of their own.
  prepare(current.stream(), allows_tf32() ? tf32_math : default_math);
  if (product.dtype == f32)
    enqueue<float>(api_->cublasSgemm_64, api_->cublasSgemmStridedBatched_64, handle_, product);
  else
    enqueue<double>(api_->cublasDgemm_64, api_->cublasDgemmStridedBatched_64, handle_, product);
}

void Blas::solve_triangular(const MatrixRoutine& routine) {
  const Context::Current current(context_);
  const std::lock_guard lock(mutex_);
  prepare(current.stream(), default_math);
  if (routine.dtype == f32)
    enqueue_solves<float>(api_->cublasStrsm_64, handle_, routine);
  else
    enqueue_solves<double>(api_->cublasDtrsm_64, handle_, routine);
}

}  // namespace cotan::detail::nvidia
