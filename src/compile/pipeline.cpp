#include "compile/pipeline.hpp"

#include "compile/lower.hpp"
#include "compile/plan.hpp"
#include "compile/schedule/schedule.hpp"
#include "compile/split.hpp"
#include "core/debug.hpp"
#include "transforms/simplify.hpp"

#include <cstdio>

namespace cotan::detail {
namespace {

template <class Form>
void after(std::string_view pass, const Form& form, std::string_view dumped_as = {}) {
  if (should_verify()) verify(form, pass);
  if (!dumped_as.empty() && should_dump(dumped_as)) std::fputs(to_string(form).c_str(), stderr);
}

}  // namespace

loops::Program lower_and_fuse(const Graph& traced, std::vector<Symbol> symbols) {
  after("tracing", traced);
  Graph graph = simplify(traced);
  after("simplify", graph);
  contract_multiply_adds(graph);
  after("contract_multiply_adds", graph, "graph");

  loops::Program program = lower(graph);
  program.symbols = std::move(symbols);
  after("lower", program);
  elide_copies(program);
  after("elide_copies", program, "loops");
  find_donations(program);
  return program;
}

void prepare_for_interpreter(loops::Program& program) {
  plan_workspace(program);
  after("plan_workspace", program);
}

void prepare_for_cpu(loops::Program& program, const Target& target) {
  for (loops::Function& kernel : program.kernels) {
    after("flatten_loops", kernel = flatten_loops(kernel));
    after("distribute_over_threads", kernel = distribute_over_threads(kernel));
    after("tile_products", kernel = tile_products(kernel, target));
    after("vectorize", kernel = vectorize(kernel, target));
  }
  if (program.host.blocks.size() > 1) program.host = inline_loop_math(program.host, target);
  split_long_code(program);
  after("split_long_code", program);
  plan_workspace(program);
  after("plan_workspace", program, "schedule");
}

}  // namespace cotan::detail
