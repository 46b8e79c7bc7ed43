#include "support/inspect.hpp"

#include "compile/pipeline.hpp"
#include "graph/trace.hpp"

#include <cmath>

namespace cotan::test {

Array wave(const Shape& shape, double phase, DType dtype) {
  std::vector<double> values(shape.count());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = std::sin(0.37 * static_cast<double>(i) + phase);
  if (dtype == f64) return array(values, shape);
  return array(std::vector<float>(values.begin(), values.end()), shape);
}

detail::Graph graph_of(const Function& f, const Arrays& inputs) {
  detail::Trace trace(detail::Trace::Mode::staging);
  Arrays traced;
  for (const Array& input : inputs) traced.push_back(trace.add_input(input));
  return trace.finish(f(traced)).graph;
}

detail::loops::Program program_of(const Function& f, const Arrays& inputs) {
  detail::loops::Program program = detail::lower_and_fuse(graph_of(f, inputs), {});
  detail::prepare_for_interpreter(program);
  return program;
}

std::size_t count_in_host(const detail::loops::Program& program, detail::loops::Op op) {
  std::size_t count = 0;
  program.host.walk(detail::loops::entry_block,
                    [&](auto, const auto& instr) { count += instr.op == op ? 1 : 0; });
  return count;
}

detail::Counters counted(const std::function<void()>& action) {
  const detail::Counters before = detail::counters();
  action();
  const detail::Counters& after = detail::counters();
  return {.buffers = after.buffers - before.buffers,
          .compiles = after.compiles - before.compiles,
          .kernels = after.kernels - before.kernels,
          .launches = after.launches - before.launches,
          .transfers = after.transfers - before.transfers,
          .waits = after.waits - before.waits,
          .driver_allocations = after.driver_allocations - before.driver_allocations};
}

}  // namespace cotan::test
