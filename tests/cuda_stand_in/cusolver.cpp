// cuSOLVER: dense factorisations of column-major matrices, queued on a stream. Each asks for a
// workspace, and leaves garbage in all of it.
#include "lapack.hpp"

#include <algorithm>

namespace stand_in {
namespace {

enum SolverStatus : int {
  solver_success = 0,
  solver_not_initialized = 1,
  solver_invalid_value = 3,
  solver_execution_failed = 6,
};

struct SolverState {
  Handle context;
  Handle stream = nullptr;
};

// Never destroyed, since static destructors may still destroy handles.
auto& solvers = *new std::map<Handle, SolverState>;

SolverStatus solver_status_of(Result result) {
  switch (result) {
    case success: return solver_success;
    case invalid_value:
    case invalid_handle: return solver_invalid_value;
    case not_initialized:
    case invalid_context: return solver_not_initialized;
    default: return solver_execution_failed;
  }
}

// The checks of one call, and its place in the queue.
class Call {
 public:
  explicit Call(Handle handle) : device_(current_device()) {
    const auto found = solvers.find(handle);
    if (found == solvers.end()) reject(not_initialized, "%p is not a live handle", handle);
    if (found->second.context != device_.context)
      reject(invalid_context, "the handle belongs to another context");
    state_ = &found->second;
  }

  void set_stream(Handle stream) {
    stream_of(device_, stream);
    state_->stream = stream;
  }

  template <class T>
  void array(const char* name, const T* data, std::int64_t count) {
    const auto begin = Address(data), end = begin + count * sizeof(T);
    if (begin % sizeof(T) != 0) reject(invalid_value, "%s is misaligned", name);
    require_reachable(device_, begin, end - begin, name);
    for (const auto& [other_begin, other_end] : arrays_)
      if (begin < other_end && other_begin < end)
        reject(invalid_value, "%s overlaps another", name);
    arrays_.emplace_back(begin, end);
  }

  template <class T>
  void matrix(const char* name, const T* data, int rows, int columns, int leading) {
    if (rows < 0 || columns < 0) reject(invalid_value, "%s has a negative size", name);
    if (leading < std::max(1, rows))
      reject(invalid_value, "%s has %d rows, but a leading dimension of %d", name, rows, leading);
    array(name, data, std::int64_t{columns - 1} * leading + rows);
  }

  /// `routine` gets the device, and a workspace on the host with its length.
  template <class T, class Routine>
  void run(T* work, int given, int wanted, int* info, Routine routine) {
    if (given < wanted) reject(invalid_value, "a workspace of %d is less than %d", given, wanted);
    array("the workspace", work, given);
    array("info", info, 1);
    enqueue(device_, state_->stream, [=, &device = device_] {
      fill_with_garbage(opened(device, work), given * sizeof(T));
      std::vector<T> scratch(8 * std::size_t(wanted) + 1024);
      routine(device, scratch.data(), static_cast<int>(scratch.size()));
    });
    ++machine().counts.factorizations;
  }

 private:
  Device& device_;
  SolverState* state_;
  std::vector<std::pair<Address, Address>> arrays_;
};

SolverStatus with_call(const char* caller, Handle handle, const std::function<void(Call&)>& body) {
  return solver_status_of(enter(caller, [&] {
    Call call(handle);
    body(call);
  }));
}

int workspace_for(int rows, int columns) { return rows * columns + rows + columns; }

SolverStatus report_size(const char* caller, Handle handle, int rows, int columns, int* size) {
  return with_call(caller, handle, [&](Call&) {
    require_host(size, sizeof *size);
    required(size) = workspace_for(rows, columns);
  });
}

char letter_for_fill(int fill) {
  if (fill != blas_lower && fill != blas_upper) reject(invalid_value, "%d is no triangle", fill);
  return fill == blas_lower ? 'L' : 'U';
}

template <class T>
void potrf(Call& call, int fill, int n, T* a, int lda, T* work, int size, int* info) {
  const char triangle = letter_for_fill(fill);
  call.matrix("A", a, n, n, lda);
  call.run(work, size, workspace_for(n, n), info, [=](const Device& on, T*, int) {
    call_lapack<T>("potrf", triangle, n, opened(on, a), lda, opened(on, info));
  });
}

template <class T>
void getrf(Call& call, int m, int n, T* a, int lda, T* work, int* pivots, int* info) {
  call.matrix("A", a, m, n, lda);
  call.array("the pivots", pivots, std::min(m, n));
  call.run(work, workspace_for(m, n), workspace_for(m, n), info, [=](const Device& on, T*, int) {
    call_lapack<T>("getrf", m, n, opened(on, a), lda, opened(on, pivots), opened(on, info));
  });
}

template <class T>
void geqrf(Call& call, int m, int n, T* a, int lda, T* tau, T* work, int size, int* info) {
  call.matrix("A", a, m, n, lda);
  call.array("tau", tau, std::min(m, n));
  call.run(work, size, workspace_for(m, n), info, [=](const Device& on, T* scratch, int length) {
    call_lapack<T>("geqrf", m, n, opened(on, a), lda, opened(on, tau), scratch, length,
                   opened(on, info));
  });
}

template <class T>
void orgqr(Call& call, int m, int n, int k, T* a, int lda, const T* tau, T* work, int size,
           int* info) {
  if (n > m || k > n) reject(invalid_value, "it needs m >= n >= k, not %d, %d and %d", m, n, k);
  call.matrix("A", a, m, n, lda);
  call.array("tau", tau, k);
  call.run(work, size, workspace_for(m, n), info, [=](const Device& on, T* scratch, int length) {
    call_lapack<T>("orgqr", m, n, k, opened(on, a), lda, opened(on, tau), scratch, length,
                   opened(on, info));
  });
}

template <class T>
void syevd(Call& call, int job, int fill, int n, T* a, int lda, T* w, T* work, int size,
           int* info) {
  if (job != 0 && job != 1) reject(invalid_value, "%d is no job", job);
  const char triangle = letter_for_fill(fill);
  call.matrix("A", a, n, n, lda);
  call.array("W", w, n);
  call.run(work, size, workspace_for(n, n), info, [=](const Device& on, T* scratch, int length) {
    call_lapack<T>("syev", job == 1 ? 'V' : 'N', triangle, n, opened(on, a), lda, opened(on, w),
                   scratch, length, opened(on, info));
  });
}

template <class T>
void gesvd(Call& call, signed char job_u, signed char job_vt, int m, int n, T* a, int lda, T* s,
           T* u, int ldu, T* vt, int ldvt, T* work, int size, T* unconverged, int* info) {
  if (m < n) reject(invalid_value, "it needs m >= n, not %d and %d", m, n);
  if (ldu < m || ldvt < n) reject(invalid_value, "a leading dimension is too small");
  for (const signed char job : {job_u, job_vt})
    if (job != 'A' && job != 'S' && job != 'N')
      reject(invalid_value, "the stand-in does not know job %d", job);
  call.matrix("A", a, m, n, lda);
  call.array("S", s, n);
  if (job_u != 'N') call.matrix("U", u, m, job_u == 'A' ? m : n, ldu);
  if (job_vt != 'N') call.matrix("VT", vt, n, n, ldvt);
  if (unconverged != nullptr) call.array("rwork", unconverged, n - 1);
  call.run(work, size, workspace_for(m, n), info, [=](const Device& on, T* scratch, int length) {
    call_lapack<T>("gesvd", job_u, job_vt, m, n, opened(on, a), lda, opened(on, s),
                   job_u != 'N' ? opened(on, u) : nullptr, ldu,
                   job_vt != 'N' ? opened(on, vt) : nullptr, ldvt, scratch, length,
                   opened(on, info));
  });
}

}  // namespace

extern "C" {

SolverStatus cusolverDnCreate(Handle* handle) {
  return solver_status_of(enter(__func__, [&] {
    const Device& device = current_device();
    required(handle) = new_handle();
    solvers[*handle] = {device.context};
  }));
}

SolverStatus cusolverDnSetStream(Handle handle, Handle stream) {
  return with_call(__func__, handle, [&](Call& call) { call.set_stream(stream); });
}

#define RUN(...) return with_call(__func__, handle, [&](Call& call) { __VA_ARGS__; })

#define ROUTINES(P, T)                                                                            \
  SolverStatus cusolverDn##P##potrf_bufferSize(Handle handle, int, int n, T*, int, int* size) {   \
    return report_size(__func__, handle, n, n, size);                                             \
  }                                                                                               \
  SolverStatus cusolverDn##P##potrf(Handle handle, int fill, int n, T* a, int lda, T* work,       \
                                    int size, int* info) {                                        \
    RUN(potrf(call, fill, n, a, lda, work, size, info));                                          \
  }                                                                                               \
  SolverStatus cusolverDn##P##getrf_bufferSize(Handle handle, int m, int n, T*, int, int* size) { \
    return report_size(__func__, handle, m, n, size);                                             \
  }                                                                                               \
  SolverStatus cusolverDn##P##getrf(Handle handle, int m, int n, T* a, int lda, T* work,          \
                                    int* pivots, int* info) {                                     \
    RUN(getrf(call, m, n, a, lda, work, pivots, info));                                           \
  }                                                                                               \
  SolverStatus cusolverDn##P##geqrf_bufferSize(Handle handle, int m, int n, T*, int, int* size) { \
    return report_size(__func__, handle, m, n, size);                                             \
  }                                                                                               \
  SolverStatus cusolverDn##P##geqrf(Handle handle, int m, int n, T* a, int lda, T* tau, T* work,  \
                                    int size, int* info) {                                        \
    RUN(geqrf(call, m, n, a, lda, tau, work, size, info));                                        \
  }                                                                                               \
  SolverStatus cusolverDn##P##orgqr_bufferSize(Handle handle, int m, int n, int, const T*, int,   \
                                               const T*, int* size) {                             \
    return report_size(__func__, handle, m, n, size);                                             \
  }                                                                                               \
  SolverStatus cusolverDn##P##orgqr(Handle handle, int m, int n, int k, T* a, int lda,            \
                                    const T* tau, T* work, int size, int* info) {                 \
    RUN(orgqr(call, m, n, k, a, lda, tau, work, size, info));                                     \
  }                                                                                               \
  SolverStatus cusolverDn##P##syevd_bufferSize(Handle handle, int, int, int n, const T*, int,     \
                                               const T*, int* size) {                             \
    return report_size(__func__, handle, n, n, size);                                             \
  }                                                                                               \
  SolverStatus cusolverDn##P##syevd(Handle handle, int job, int fill, int n, T* a, int lda, T* w, \
                                    T* work, int size, int* info) {                               \
    RUN(syevd(call, job, fill, n, a, lda, w, work, size, info));                                  \
  }                                                                                               \
  SolverStatus cusolverDn##P##gesvd_bufferSize(Handle handle, int m, int n, int* size) {          \
    return report_size(__func__, handle, m, n, size);                                             \
  }                                                                                               \
  SolverStatus cusolverDn##P##gesvd(Handle handle, signed char job_u, signed char job_vt, int m,  \
                                    int n, T* a, int lda, T* s, T* u, int ldu, T* vt, int ldvt,   \
                                    T* work, int size, T* unconverged, int* info) {               \
    RUN(gesvd(call, job_u, job_vt, m, n, a, lda, s, u, ldu, vt, ldvt, work, size, unconverged,    \
              info));                                                                             \
  }

ROUTINES(S, float)
ROUTINES(D, double)

}  // extern "C"

}  // namespace stand_in
