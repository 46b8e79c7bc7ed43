// Runs each example of the documentation in a process of its own, as a reader would.
#include "docs/example.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

namespace {

bool succeeds(const Example& example) {
  const pid_t child = fork();
  if (child == 0) std::exit(example.run());
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

int main() {
  bool all_succeeded = true;
  for (const Example& example : examples) {
    std::cout << "== " << example.place << std::endl;
    if (succeeds(example)) continue;
    std::cout << "FAILED: " << example.place << std::endl;
    all_succeeded = false;
  }
  return all_succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
