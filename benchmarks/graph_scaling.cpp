// How the first call of a scalar gradient, and the memory that it takes, grow with the graph.
#include "inputs.hpp"
#include "measure.hpp"
#include "scalar_expression.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

namespace {

namespace ct = cotan;

double peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void print_row(int operations) {
  const ct::Array x = Inputs(ct::f64).next({16});
  const auto gradient = [](int count) {
    return ct::jit(ct::grad([=](ct::Array at) { return scalar_expression(at, count); }));
  };
  (void)gradient(4)(x);  // starts the back end
  const double before = peak_mib();
  const Measurement measurement = measure(gradient(operations), x);
  std::printf("%-16d%14.3f%14.3f%14.0f%14.0f\n", operations, measurement.first_call_s,
              1e3 * measurement.best_s, peak_mib(), peak_mib() - before);
}

}  // namespace

int main() {
  std::printf("\n%-16s%14s%14s%14s%14s\n", "operations", "first call, s", "a run, ms", "peak, MiB",
              "of it added");
  // Each size has a process to itself, for its peak of memory.
  for (const int operations : {100'000, 1'000'000}) {
    std::fflush(stdout);
    if (fork() == 0) {
      print_row(operations);
      return 0;
    }
    int status = 0;
    if (wait(&status) < 0 || status != 0) return 1;
  }
}
