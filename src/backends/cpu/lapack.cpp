#include "backends/cpu/lapack.hpp"

#include "core/error.hpp"
#include "core/matrix_routine.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <vector>

namespace cotan::detail {
namespace lapack {
namespace {

// As it loads, OpenBLAS starts a thread for each further CPU that the loading thread may use.
SharedLibrary load_without_threads(std::span<const std::string> names) {
  cpu_set_t allowed, only_this;
  CPU_ZERO(&only_this);
  CPU_SET(sched_getcpu(), &only_this);
  const bool is_confined = sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
                           sched_setaffinity(0, sizeof only_this, &only_this) == 0;
  SharedLibrary library(names);
  if (is_confined) sched_setaffinity(0, sizeof allowed, &allowed);
  return library;
}

std::optional<SharedLibrary> load() {
  const char* setting = std::getenv("COTAN_LAPACK");
  const std::string chosen = setting != nullptr ? setting : "";
  if (chosen == "none") return {};
  const SharedLibrary library = load_without_threads(
      chosen.empty() ? std::vector<std::string>{"libopenblas.so.0", "liblapack.so.3"}
                     : std::vector{chosen});
  if (library.is_loaded()) return library;
  if (!chosen.empty())
    fail("COTAN_LAPACK names a library that did not load ({})", library.description());
  std::fputs(fmt::format("cotan: LAPACK did not load ({}), so large factorisations will be slow. "
                         "Install the package libopenblas0-pthread\n",
                         library.description())
                 .c_str(),
             stderr);
  return {};
}

struct Loaded {
  explicit Loaded(const SharedLibrary& library) : narrow(library), wide(library) {
    void* handle = dlopen(library.description().c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (dlsym(handle, "openblas_set_num_threads") == nullptr) return;
    library.find("openblas_get_num_threads", get_threads);
    library.find("openblas_set_num_threads", set_threads);
  }

  Routines<float> narrow;
  Routines<double> wide;
  int (*get_threads)() = nullptr;  // only OpenBLAS has these
  void (*set_threads)(int) = nullptr;
};

constinit std::mutex mutex;  // guards the next two
constinit int users = 0, programs_threads = 1;

const Loaded* loaded() {
  static const Loaded* const instance = []() -> const Loaded* {
    const std::optional<SharedLibrary> library = load();
    if (!library) return nullptr;
    const auto* found = new Loaded(*library);
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return found;
  }();
  return instance;
}

}  // namespace

template <class T>
Routines<T>::Routines(const SharedLibrary& library) {
  const auto find = [&](const char* name, auto& function) {
    library.find(fmt::format("{}{}_", sizeof(T) == 4 ? 's' : 'd', name).c_str(), function);
  };
  find("trsm", trsm);
  find("potrf", potrf);
  find("getrf", getrf);
  find("laswp", laswp);
  find("geqrf", geqrf);
  find("orgqr", orgqr);
  find("syevd", syevd);
  find("gesdd", gesdd);
}

template <>
const Routines<float>& routines() {
  return loaded()->narrow;
}
template <>
const Routines<double>& routines() {
  return loaded()->wide;
}

// Each user sets it, as an OpenBLAS that is built on OpenMP has a setting for each thread.
OneThread::OneThread() {
  if (loaded()->set_threads == nullptr) return;
  const std::lock_guard lock(mutex);
  if (users++ == 0) programs_threads = loaded()->get_threads();
  loaded()->set_threads(1);
}

OneThread::~OneThread() {
  if (loaded()->set_threads == nullptr) return;
  const std::lock_guard lock(mutex);
  if (--users == 0) loaded()->set_threads(programs_threads);
}

}  // namespace lapack

bool has_lapack() { return lapack::loaded() != nullptr; }

}  // namespace cotan::detail
