// cuBLAS: products and triangular solves of column-major matrices, queued on a stream like any
// other work.
#include "lapack.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <type_traits>

namespace stand_in {
namespace {

using Size = std::int64_t;

struct Blas {
  Handle context;
  Handle stream = nullptr;
  bool tf32 = false;
  Address workspace = 0;
  std::size_t workspace_bytes = 0;
};

// Never destroyed, since static destructors may still destroy handles.
auto& handles = *new std::map<Handle, Blas>;

BlasStatus status_of(Result result) {
  switch (result) {
    case success: return blas_success;
    case invalid_value:
    case invalid_handle: return blas_invalid_value;
    case out_of_memory: return blas_alloc_failed;
    case not_initialized:
    case invalid_context: return blas_not_initialized;
    default: return blas_execution_failed;
  }
}

BlasStatus with_handle(const char* caller, Handle handle,
                       const std::function<void(Device&, Blas&)>& body) {
  return status_of(enter(caller, [&] {
    const auto found = handles.find(handle);
    if (found == handles.end()) reject(not_initialized, "%p is not a live handle", handle);
    Device& device = current_device();
    if (found->second.context != device.context)
      reject(invalid_context, "the handle belongs to another context");
    body(device, found->second);
  }));
}

// One operand, with the sizes that it has in memory.
struct Matrix {
  const char* name;
  Address data;
  bool transposed;
  Size rows, columns, leading, stride;
};

Matrix operand(const char* name, const void* data, int op, Size rows, Size columns, Size leading,
               Size stride) {
  if (op != blas_plain && op != blas_transposed && op != blas_conjugated)
    reject(invalid_value, "%d is not an operation on %s", op, name);
  if (op != blas_plain) std::swap(rows, columns);
  if (rows < 0 || columns < 0) reject(invalid_value, "%s has a negative size", name);
  if (leading < std::max<Size>(1, rows))
    reject(invalid_value, "%s has %ld rows, but a leading dimension of %ld", name, rows, leading);
  return {name, Address(data), op != blas_plain, rows, columns, leading, stride};
}

struct Extent {
  Address begin, end;
};

Extent require_inside(const Device& device, const Matrix& x, Size batch, Size element) {
  if (x.data % element != 0) reject(invalid_value, "%s is misaligned", x.name);
  const Size travel = (batch - 1) * x.stride;
  const Address begin = x.data + std::min<Size>(travel, 0) * element;
  const Size bytes = (std::abs(travel) + (x.columns - 1) * x.leading + x.rows) * element;
  require_reachable(device, begin, bytes, x.name);
  return {begin, begin + bytes};
}

// Only a dense matrix is sure to be all of its extent.
bool is_dense(const Matrix& x, Size batch) {
  return (x.columns == 1 || x.leading == x.rows) &&
         (batch == 1 || std::abs(x.stride) <= x.rows * x.columns);
}

void require_disjoint_results(const Matrix& c, Size batch) {
  for (Size n = 1; n < batch; ++n) {
    const Size offset = n * std::abs(c.stride), column = offset / c.leading,
               row = offset % c.leading;
    if (column >= c.columns) return;
    if (row < c.rows || (row + c.rows > c.leading && column + 1 < c.columns))
      reject(invalid_value, "the matrices of C overlap");
  }
}

float round_to_tf32(float x) {
  if (!std::isfinite(x)) return x;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(x) + 0x1000) & ~0x1fffu);
}

// Matrix `n` of the batch, dense and with its operation applied.
template <class T>
std::vector<T> pack(const Device& device, const Matrix& x, Size n, bool tf32) {
  const T* data = static_cast<const T*>(open(device, x.data)) + n * x.stride;
  std::vector<T> packed(x.rows * x.columns);
  for (Size j = 0; j < x.columns; ++j)
    for (Size i = 0; i < x.rows; ++i)
      packed[x.transposed ? j + i * x.columns : i + j * x.rows] = data[i + j * x.leading];
  if constexpr (std::is_same_v<T, float>)
    if (tf32) std::ranges::transform(packed, packed.begin(), round_to_tf32);
  return packed;
}

template <class T>
struct Product {
  Matrix a, b, c;
  Size depth;  // 0 if A and B are not read
  Size batch;
  T alpha, beta;
};

template <class T>
void multiply(const Device& device, const Blas& blas, const Product<T>& product) {
  const auto& [a, b, c, depth, batch, alpha, beta] = product;
  if (blas.workspace_bytes != 0)  // it is cuBLAS's to scribble on
    fill_with_garbage(open(device, blas.workspace),
                      std::min<std::size_t>(blas.workspace_bytes, 4096));
  const Size rows = c.rows;
  std::vector<T> left, right, sums;
  for (Size n = 0; n < batch; ++n) {
    if (depth != 0) {
      left = pack<T>(device, a, n, blas.tf32);
      right = pack<T>(device, b, n, blas.tf32);
    }
    T* result = static_cast<T*>(open(device, c.data)) + n * c.stride;
    for (Size j = 0; j < c.columns; ++j, result += c.leading) {
      sums.assign(rows, 0);
      for (Size k = 0; k < depth; ++k) {
        const T factor = right[k + j * depth];
        for (Size i = 0; i < rows; ++i) sums[i] += left[i + k * rows] * factor;
      }
      for (Size i = 0; i < rows; ++i)
        result[i] = beta == 0 ? alpha * sums[i] : alpha * sums[i] + beta * result[i];
    }
  }
}

template <class T>
BlasStatus gemm(const char* caller, Handle handle, int op_a, int op_b, Size m, Size n, Size k,
                const T* alpha, const T* a, Size lda, Size stride_a, const T* b, Size ldb,
                Size stride_b, const T* beta, T* c, Size ldc, Size stride_c, Size batch) {
  return with_handle(caller, handle, [&](Device& device, const Blas& blas) {
    require_host(alpha, sizeof(T));
    require_host(beta, sizeof(T));
    const Product<T> product{operand("A", a, op_a, m, k, lda, stride_a),
                             operand("B", b, op_b, k, n, ldb, stride_b),
                             operand("C", c, blas_plain, m, n, ldc, stride_c),
                             *alpha == 0 ? 0 : k,
                             batch,
                             *alpha,
                             *beta};
    if (batch < 0) reject(invalid_value, "the batch count is negative");
    if (m != 0 && n != 0 && batch != 0) {
      const Extent written = require_inside(device, product.c, batch, sizeof(T));
      require_disjoint_results(product.c, batch);
      for (const Matrix& x : {product.a, product.b}) {
        if (product.depth == 0) break;
        const Extent read = require_inside(device, x, batch, sizeof(T));
        if (is_dense(x, batch) && is_dense(product.c, batch) && read.begin < written.end &&
            written.begin < read.end)
          reject(invalid_value, "C overlaps %s", x.name);
      }
      enqueue(device, blas.stream, [&device, blas, product] { multiply(device, blas, product); });
    }
    ++machine().counts.products;
  });
}

template <class T>
BlasStatus trsm(const char* caller, Handle handle, int side, int fill, int op, int diagonal, Size m,
                Size n, const T* alpha, const T* a, Size lda, T* b, Size ldb) {
  return with_handle(caller, handle, [&](Device& device, const Blas& blas) {
    for (const int flag : {side, fill, diagonal})
      if (flag != 0 && flag != 1) reject(invalid_value, "%d is not a mode", flag);
    if (blas.tf32) reject(invalid_value, "TF32 would round this solve");
    require_host(alpha, sizeof(T));
    const Size order = side == 0 ? m : n;
    const Extent read =
        require_inside(device, operand("A", a, op, order, order, lda, 0), 1, sizeof(T));
    const Extent written =
        require_inside(device, operand("B", b, blas_plain, m, n, ldb, 0), 1, sizeof(T));
    if (read.begin < written.end && written.begin < read.end) reject(invalid_value, "B overlaps A");
    enqueue(device, blas.stream, [=, &device, factor = *alpha] {
      call_lapack<T>("trsm", "LR"[side], "LU"[fill], "NTT"[op], "NU"[diagonal], int(m), int(n),
                     factor, opened(device, a), int(lda), opened(device, b), int(ldb));
    });
    ++machine().counts.factorizations;
  });
}

}  // namespace

BlasStatus cublasCreate_v2(Handle* handle) {
  return status_of(enter(__func__, [&] {
    const Device& device = current_device();
    if (machine().driver_version / 1000 < toolkit_version / 1000)
      reject(not_initialized, "this cuBLAS needs a driver for CUDA %d", toolkit_version / 1000);
    required(handle) = new_handle();
    handles[*handle] = {device.context};
  }));
}

BlasStatus cublasDestroy_v2(Handle handle) {
  return with_handle(__func__, handle, [&](Device& device, Blas&) {
    for (const auto& entry : device.streams) finish(device, entry.first);
    handles.erase(handle);
  });
}

const char* cublasGetStatusName(int status) {
  switch (status) {
    case blas_success: return "CUBLAS_STATUS_SUCCESS";
    case blas_not_initialized: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case blas_alloc_failed: return "CUBLAS_STATUS_ALLOC_FAILED";
    case blas_invalid_value: return "CUBLAS_STATUS_INVALID_VALUE";
    case blas_execution_failed: return "CUBLAS_STATUS_EXECUTION_FAILED";
    default: return "an unknown status";
  }
}

const char* cublasGetStatusString(int status) { return cublasGetStatusName(status); }

BlasStatus cublasSetStream_v2(Handle handle, Handle stream) {
  return with_handle(__func__, handle, [&](Device& device, Blas& blas) {
    stream_of(device, stream);
    blas.stream = stream;
    blas.workspace_bytes = 0;  // a new stream goes back to the default workspace
  });
}

BlasStatus cublasSetMathMode(Handle handle, int mode) {
  return with_handle(__func__, handle, [&](Device&, Blas& blas) {
    const int kind = mode & ~blas_full_precision_reduction;
    if (kind != blas_default_math && kind != blas_pedantic_math && kind != blas_tf32_math)
      reject(invalid_value, "the stand-in does not know mode %d", mode);
    blas.tf32 = kind == blas_tf32_math;
  });
}

BlasStatus cublasSetWorkspace_v2(Handle handle, void* workspace, std::size_t bytes) {
  return with_handle(__func__, handle, [&](Device& device, Blas& blas) {
    if (Address(workspace) % 256 != 0) reject(invalid_value, "it is not aligned to 256 bytes");
    if (bytes != 0) require_reachable(device, Address(workspace), bytes, "the workspace");
    blas.workspace = Address(workspace);
    blas.workspace_bytes = bytes;
  });
}

BlasStatus cublasSgemm_v2_64(Handle handle, int op_a, int op_b, Size m, Size n, Size k,
                             const float* alpha, const float* a, Size lda, const float* b, Size ldb,
                             const float* beta, float* c, Size ldc) {
  return gemm(__func__, handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
              1);
}

BlasStatus cublasDgemm_v2_64(Handle handle, int op_a, int op_b, Size m, Size n, Size k,
                             const double* alpha, const double* a, Size lda, const double* b,
                             Size ldb, const double* beta, double* c, Size ldc) {
  return gemm(__func__, handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0,
              1);
}

BlasStatus cublasSgemmStridedBatched_64(Handle handle, int op_a, int op_b, Size m, Size n, Size k,
                                        const float* alpha, const float* a, Size lda,
                                        long long stride_a, const float* b, Size ldb,
                                        long long stride_b, const float* beta, float* c, Size ldc,
                                        long long stride_c, Size batch) {
  return gemm(__func__, handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b,
              beta, c, ldc, stride_c, batch);
}

BlasStatus cublasDgemmStridedBatched_64(Handle handle, int op_a, int op_b, Size m, Size n, Size k,
                                        const double* alpha, const double* a, Size lda,
                                        long long stride_a, const double* b, Size ldb,
                                        long long stride_b, const double* beta, double* c, Size ldc,
                                        long long stride_c, Size batch) {
  return gemm(__func__, handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b,
              beta, c, ldc, stride_c, batch);
}

BlasStatus cublasStrsm_v2_64(Handle handle, int side, int fill, int op, int diagonal, Size m,
                             Size n, const float* alpha, const float* a, Size lda, float* b,
                             Size ldb) {
  return trsm(__func__, handle, side, fill, op, diagonal, m, n, alpha, a, lda, b, ldb);
}

BlasStatus cublasDtrsm_v2_64(Handle handle, int side, int fill, int op, int diagonal, Size m,
                             Size n, const double* alpha, const double* a, Size lda, double* b,
                             Size ldb) {
  return trsm(__func__, handle, side, fill, op, diagonal, m, n, alpha, a, lda, b, ldb);
}

}  // namespace stand_in
