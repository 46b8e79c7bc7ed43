// What the tests of the compiler share: inputs, and ways to see what a function compiles to.
#pragma once

#include "core/counters.hpp"
#include "graph/graph.hpp"
#include "loops/loops.hpp"
#include "support/modes.hpp"

namespace cotan::test {

/// Numbers from -1 to 1 that use every digit. Each `phase` gives other ones.
Array wave(const Shape& shape, double phase = 0, DType dtype = f32);

detail::Graph graph_of(const Function& f, const Arrays& inputs);
/// The fused program, with its workspace planned but not scheduled.
detail::loops::Program program_of(const Function& f, const Arrays& inputs);
std::size_t count_in_host(const detail::loops::Program& program, detail::loops::Op op);

/// How much each counter grows during `action`.
detail::Counters counted(const std::function<void()>& action);

/// Sets the number of threads while it lives.
class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_num_threads(count); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { set_num_threads(outer_); }

 private:
  int outer_ = num_threads();
};

}  // namespace cotan::test
