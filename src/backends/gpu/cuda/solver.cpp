#include "backends/gpu/cuda/solver.hpp"

#include "core/error.hpp"

#include <algorithm>
#include <climits>

namespace cotan::detail::nvidia {
namespace {

[[noreturn]] void fail_on_size(const MatrixRoutine& routine) {
  fail("a {} by {} matrix is too large for cuSOLVER, which counts in 32 bits", routine.rows,
       routine.columns);
}

template <class T, class Single, class Double>
const auto& in_precision(const Single& single, const Double& twice) {
  if constexpr (std::is_same_v<T, float>)
    return single;
  else
    return twice;
}

#define COTAN_ROUTINE(name) in_precision<T>(api_.cusolverDnS##name, api_.cusolverDnD##name)

// Queues a routine for each matrix of a batch. They run in turn, so they share one workspace.
template <class T>
class Factorizations {
 public:
  Factorizations(const SolverApi& api, SolverHandle handle, const MatrixRoutine& routine,
                 Driver::Workspace workspace)
      : api_(api), handle_(handle), routine_(routine), workspace_(workspace) {}

  // The lower triangle of a matrix that is stored by rows is, by columns, the upper one.
  void cholesky() {
    COTAN_ROUTINE(potrf_bufferSize)(handle_, upper_fill, m_, matrix(0), m_, &size_);
    T* const work = take_workspace();
    for (std::int64_t i = 0; i < routine_.batch; ++i)
      COTAN_ROUTINE(potrf)(handle_, upper_fill, m_, matrix(i), m_, work, size_, status(i));
  }

  void lu() {
    COTAN_ROUTINE(getrf_bufferSize)(handle_, m_, n_, matrix(0), m_, &size_);
    T* const work = take_workspace();
    for (std::int64_t i = 0; i < routine_.batch; ++i)
      COTAN_ROUTINE(getrf)(handle_, m_, n_, matrix(i), m_, work, values<int>(i), status(i));
  }

  void qr(const DriverApi& driver, StreamHandle stream) {
    const auto q_columns = static_cast<int>(routine_.left_columns);
    int size_for_q = 0;
    COTAN_ROUTINE(geqrf_bufferSize)(handle_, m_, n_, matrix(0), m_, &size_);
    COTAN_ROUTINE(orgqr_bufferSize)(handle_, m_, q_columns, k_, left(0), m_, values(0),
                                    &size_for_q);
    size_ = size_for_q < 0 ? size_for_q : std::max(size_, size_for_q);
    T* const work = take_workspace();
    for (std::int64_t i = 0; i < routine_.batch; ++i) {
      COTAN_ROUTINE(geqrf)(handle_, m_, n_, matrix(i), m_, values(i), work, size_, status(i));
      driver.cuMemcpyDtoDAsync(to_address(left(i)), to_address(matrix(i)), sizeof(T) * m_ * k_,
                               stream);
      COTAN_ROUTINE(orgqr)
      (handle_, m_, q_columns, k_, left(i), m_, values(i), work, size_, status(i));
    }
  }

  void eigh() {
    const EigenJob job = routine_.wants_vectors ? with_vectors : values_only;
    COTAN_ROUTINE(syevd_bufferSize)(handle_, job, lower_fill, m_, matrix(0), m_, values(0), &size_);
    T* const work = take_workspace();
    for (std::int64_t i = 0; i < routine_.batch; ++i) COTAN_ROUTINE(syevd)
    (handle_, job, lower_fill, m_, matrix(i), m_, values(i), work, size_, status(i));
  }

  void svd() {
    const signed char job = !routine_.wants_vectors ? 'N' : routine_.left_columns == m_ ? 'A' : 'S';
    COTAN_ROUTINE(gesvd_bufferSize)(handle_, m_, n_, &size_);
    T* const work = take_workspace();
    for (std::int64_t i = 0; i < routine_.batch; ++i) {
      T* const right = static_cast<T*>(routine_.right) + (routine_.wants_vectors ? i * n_ * n_ : 0);
      COTAN_ROUTINE(gesvd)
      (handle_, job, job, m_, n_, matrix(i), m_, values(i), left(i), m_, right, n_, work, size_,
       nullptr, status(i));
    }
  }

 private:
  T* take_workspace() {
    if (size_ < 0) fail_on_size(routine_);  // its query overflowed
    return static_cast<T*>(workspace_(sizeof(T) * std::max(size_, 1)));
  }

  T* matrix(std::int64_t i) const { return static_cast<T*>(routine_.matrix) + i * m_ * n_; }
  T* left(std::int64_t i) const {
    return static_cast<T*>(routine_.left) + i * m_ * routine_.left_columns;
  }
  template <class Element = T>
  Element* values(std::int64_t i) const {
    return static_cast<Element*>(routine_.values) + i * k_;
  }
  [[nodiscard]] int* status(std::int64_t i) const { return routine_.status + i; }

  const SolverApi& api_;
  SolverHandle handle_;
  const MatrixRoutine& routine_;
  Driver::Workspace workspace_;
  const int m_ = static_cast<int>(routine_.rows), n_ = static_cast<int>(routine_.columns);
  const int k_ = std::min(m_, n_);
  int size_ = 0;  // of the workspace, in elements
};

#undef COTAN_ROUTINE

template <class T>
void enqueue_each(Factorizations<T> batch, MatrixRoutine::Kind kind, const DriverApi& driver,
                  StreamHandle stream) {
  using enum MatrixRoutine::Kind;
  switch (kind) {
    case cholesky: return batch.cholesky();
    case lu: return batch.lu();
    case qr: return batch.qr(driver, stream);
    case eigh: return batch.eigh();
    case svd: return batch.svd();
    case solve_triangular: bug("cuSOLVER has no triangular solve");
  }
}

}  // namespace

// What it has taken stays, so that it can be tried again after running out of memory.
void Solver::open(StreamHandle stream) {
  if (!api_) api_.emplace(require_from_toolkit("cusolver", platform_));
  if (handle_ == nullptr) {
    SolverHandle created = nullptr;
    api_->cusolverDnCreate(&created);
    handle_ = created;
  }
  api_->cusolverDnSetStream(handle_, stream);
  is_open_ = true;
}

void Solver::factorize(const MatrixRoutine& routine, Driver::Workspace workspace) {
  // A workspace is a few times as large as its matrix.
  if (routine.rows * std::max(routine.columns, routine.left_columns) > INT_MAX / 8)
    fail_on_size(routine);
  const Context::Current current(context_);  // before the lock, which a fork may have left held
  const std::lock_guard lock(mutex_);
  if (!is_open_) open(current.stream());
  if (routine.dtype == f32)
    enqueue_each<float>({*api_, handle_, routine, workspace}, routine.kind, context_.api,
                        current.stream());
  else
    enqueue_each<double>({*api_, handle_, routine, workspace}, routine.kind, context_.api,
                         current.stream());
}

}  // namespace cotan::detail::nvidia
