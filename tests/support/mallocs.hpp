// Counts this thread's calls of malloc, which `operator new` makes too. A test program that uses
// this has the C library's malloc replaced.
#pragma once

#include <cstdint>
#include <functional>

namespace cotan::test {

/// False under a sanitizer, which has a malloc of its own.
bool can_count_mallocs();
std::int64_t mallocs_in(const std::function<void()>& action);
/// One call fails, after this many more. If that is negative, none does.
void fail_malloc_after(std::int64_t count);

}  // namespace cotan::test
