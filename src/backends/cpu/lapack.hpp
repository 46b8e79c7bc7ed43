// What cotan uses of LAPACK and BLAS. The library is loaded at first use, as that takes longer than
// the rest of a program's start.
#pragma once

#include "backends/gpu/shared_library.hpp"

#include <cstddef>

namespace cotan::detail::lapack {

// Fortran takes everything by address, and then the length of each string.
using Int = const int&;
using Letter = const char*;
using Length = std::size_t;

template <class T>
struct Routines {
  explicit Routines(const SharedLibrary& library);

  void (*trsm)(Letter side, Letter triangle, Letter transposed, Letter diagonal, Int m, Int n,
               const T& alpha, const T* a, Int lda, T* b, Int ldb, Length, Length, Length, Length);
  void (*potrf)(Letter triangle, Int n, T* a, Int lda, int& info, Length);
  void (*getrf)(Int m, Int n, T* a, Int lda, int* pivots, int& info);
  void (*laswp)(Int n, T* a, Int lda, Int first, Int last, const int* pivots, Int step);
  void (*geqrf)(Int m, Int n, T* a, Int lda, T* tau, T* work, Int lwork, int& info);
  void (*orgqr)(Int m, Int n, Int k, T* a, Int lda, const T* tau, T* work, Int lwork, int& info);
  void (*syevd)(Letter job, Letter triangle, Int n, T* a, Int lda, T* w, T* work, Int lwork,
                int* iwork, Int liwork, int& info, Length, Length);
  void (*gesdd)(Letter job, Int m, Int n, T* a, Int lda, T* s, T* u, Int ldu, T* vt, Int ldvt,
                T* work, Int lwork, int* iwork, int& info, Length);
};

/// Needs `has_lapack()`.
template <class T>
const Routines<T>& routines();

/// Keeps OpenBLAS on its caller's thread while one lives. The program's own setting then returns.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();
};

}  // namespace cotan::detail::lapack
