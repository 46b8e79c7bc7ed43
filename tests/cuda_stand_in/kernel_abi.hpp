// What a compiled kernel and the driver know of each other. Kernels include it, so it includes
// nothing.
#pragma once

namespace stand_in {

struct Dim3 {
  unsigned x, y, z;
};

struct Parameter {
  unsigned size, alignment;
  bool is_pointer;
};

/// A module exports one as `stand_in_kernel_NAME` for each kernel.
struct Kernel {
  void (*run)(void* const* arguments);  // one thread
  const Parameter* parameters;
  unsigned parameter_count;
  unsigned most_threads;
  char* shared_begin;
  char* shared_end;
};

/// Where a thread waits: a line, and a hash of the calls that led to it.
struct Site {
  int line;
  unsigned long long path;
};

enum class Fault { misaligned, out_of_bounds, trap };

/// The driver's services. Each acts on the running thread.
struct Services {
  void (*barrier)(Site site);
  unsigned long long (*shuffle_xor)(Site site, unsigned mask, unsigned long long value, int lanes);
  void (*fault)(Fault fault, int line);
  double (*erfinv)(double x);
};

/// A module exports one as `stand_in_running`, and the driver keeps it up to date.
struct Running {
  Dim3 thread, block, block_size, grid_size;
  void* first_frame;  // of the thread's stack
  const Services* services;
};

}  // namespace stand_in
