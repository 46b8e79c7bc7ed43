#include "support/mallocs.hpp"

#include <cerrno>

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZER_OWNS_MALLOC
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZER_OWNS_MALLOC
#endif

namespace {
constinit thread_local std::int64_t malloc_calls = 0, failing_call = -1;
}

#if defined(__GLIBC__) && !defined(SANITIZER_OWNS_MALLOC)
extern "C" void* __libc_malloc(std::size_t bytes);  // NOLINT(bugprone-reserved-identifier)
extern "C" void* malloc(std::size_t bytes) noexcept {
  if (malloc_calls++ != failing_call) return __libc_malloc(bytes);
  errno = ENOMEM;
  return nullptr;
}
#endif

namespace cotan::test {

bool can_count_mallocs() { return malloc_calls > 0; }

void fail_malloc_after(std::int64_t count) { failing_call = count < 0 ? -1 : malloc_calls + count; }

std::int64_t mallocs_in(const std::function<void()>& action) {
  const std::int64_t before = malloc_calls;
  action();
  return malloc_calls - before;
}

}  // namespace cotan::test
