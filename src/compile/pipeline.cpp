#include "compile/pipeline.hpp"

#include "compile/gpu/schedule.hpp"

#include "compile/linalg/choose.hpp"
#include "compile/plan.hpp"
#include "compile/schedule/schedule.hpp"
#include "compile/split.hpp"
#include "compile/timing.hpp"
#include "core/debug.hpp"
#include "transforms/simplify.hpp"

#include <algorithm>
#include <cstdio>

namespace cotan::detail {
namespace {

template <class Form>
void after(std::string_view pass, const Form& form, std::string_view dumped_as = {}) {
  if (should_verify()) verify(form, pass);
  if (!dumped_as.empty() && should_dump(dumped_as)) std::fputs(to_string(form).c_str(), stderr);
}

loops::Program lower_with(const Graph& traced, std::vector<Symbol> symbols, const GpuLowering* gpu,
                          bool has_libraries) {
  after("tracing", traced);
  Graph graph = simplify(traced, gpu == nullptr, [&](const Application& op) {
    return expand_linear_algebra(op, gpu != nullptr ? &gpu->target : nullptr, has_libraries);
  });
  after("simplify", graph);
  contract_multiply_adds(graph);
  after("contract_multiply_adds", graph, "graph");

  loops::Program program = lower(graph, gpu);
  program.symbols = std::move(symbols);
  after("lower", program);
  elide_copies(program);
  after("elide_copies", program, "loops");
  find_donations(program);
  return program;
}

}  // namespace

loops::Program lower_and_fuse(const Graph& graph, std::vector<Symbol> symbols,
                              const GpuLowering* gpu) {
  return lower_with(graph, std::move(symbols), gpu, true);
}

loops::Program lower_standalone(const Graph& graph, std::vector<Symbol> symbols) {
  loops::Program program = lower_with(graph, std::move(symbols), nullptr, false);
  for (loops::Function& kernel : program.kernels) kernel = flatten_loops(kernel);
  split_long_code(program, {Isa::baseline});  // a C compiler too is slow on long functions
  prepare_for_interpreter(program);
  return program;
}

void prepare_for_interpreter(loops::Program& program) {
  plan_workspace(program);
  after("plan_workspace", program);
}

void prepare_for_cpu(loops::Program& program, const Target& target) {
  for (loops::Function& kernel : program.kernels) {
    after("flatten_loops", kernel = flatten_loops(kernel));
    after("block_transposes", kernel = block_transposes(kernel));
    after("distribute_over_threads", kernel = distribute_over_threads(kernel));
    after("sum_rows_in_groups", kernel = sum_rows_in_groups(kernel));
    after("tile_products", kernel = tile_products(kernel));
    after("vectorize", kernel = vectorize(kernel, target));
    after("hold_sums_in_registers", kernel = hold_sums_in_registers(kernel));
  }
  if (program.host.blocks.size() > 1) program.host = inline_loop_math(program.host, target);
  split_long_code(program, target);
  after("split_long_code", program);
  plan_workspace(program);
  after("plan_workspace", program, "schedule");
  if (should_dump("times")) time_launches(program);
}

void prepare_for_gpu(loops::Program& program, const GpuTarget& target) {
  // A kernel that makes tapes may have to run again, on the same inputs.
  const auto is_tape_call = [](const loops::Callee& callee) {
    return callee.kind == loops::Callee::Kind::tape;
  };
  if (std::ranges::any_of(program.host.callees, is_tape_call)) program.donations.clear();
  offload_host_work(program, target);
  after("offload_host_work", program);
  schedule_launches(program, target);
  after("schedule_launches", program);
  plan_workspace(program);
  after("plan_workspace", program, "schedule");
}

}  // namespace cotan::detail
