// Running part of a test in a process of its own, which may crash or be held to a limit.
#pragma once

#include "support/modes.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace cotan::test {

/// The exit status of a child that runs `action`, or the negative of the signal that ends it.
inline int in_child(const std::function<int()>& action, unsigned seconds = 60) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0)
    [&]() noexcept {
      alarm(seconds);
      _exit(action());
    }();
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/// Lets this process have that much more address space than it has now. With no number, it lifts
/// the cap.
inline void cap_memory(std::optional<std::size_t> more) {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{more ? pages * getpagesize() + *more : RLIM_INFINITY, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
}

}  // namespace cotan::test
