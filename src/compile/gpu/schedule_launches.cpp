#include "compile/gpu/launch_queue.hpp"
#include "compile/gpu/parts.hpp"
#include "compile/gpu/products.hpp"
#include "compile/gpu/schedule.hpp"
#include "compile/schedule/schedule.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

// Arrays, blocks of workspace and tapes all start aligned.
bool is_aligned(const Function& host, Id buffer) {
  const Instr& instr = host[buffer];
  if (instr.op != Op::offset) return instr.type.is_buffer();
  const auto is_whole = [&](Dim step) {
    return exact_quotient(step * itemsize(instr.type.dtype), pack_bytes).has_value();
  };
  const Affine& index = host.index_of(instr);
  return is_whole(index.offset) && std::ranges::all_of(index.terms, is_whole, &Term::stride) &&
         is_aligned(host, instr.operands[0]);
}

class Scheduler final : public Rewriter {
 public:
  Scheduler(const Program& program, std::vector<Function>& scheduled, const GpuTarget& target)
      : Rewriter(program.host), program_(program), target_(target), queue_(to, scheduled, target) {}

  Function write() {
    copy_parameters();
    for (const auto [input, output] : program_.donations)
      queue_.add_alias(mapped(from.parameters()[program_.inputs + output]).id,
                       mapped(from.parameters()[input]).id);
    inline_block(entry_block);
    queue_.flush();
    return to.finish();
  }

 private:
  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (instr.op == Op::launch)
      return schedule(flatten_loops(program_.kernels[instr.immediate]), operands_of(instr));
    const bool uses_variable = instr.is_access() && from[instr.operands[0]].allocates(Space::local);
    if (instr.op == Op::copy)
      queue_.flush_for(operands_of(instr));
    else if (!instr.is_pure() && instr.op != Op::allocate && instr.op != Op::failed &&
             !uses_variable)
      queue_.flush();

    const auto body = [&](std::span<const Value> arguments) {
      inline_block(instr.body, arguments);
      queue_.flush();
    };
    if (instr.op == Op::loop)
      to.loop(instr.loop_kind(), mapped(instr.operands[0]), mapped(instr.operands[1]), instr.step(),
              [&](Value counter) { body({&counter, 1}); });
    else if (instr.op == Op::branch)
      to.branch(mapped(instr.operands[0]), [&] { body({}); });
    else
      copy(id);
  }

  // The host allocates a kernel's temporaries, as its parts share them.
  void take_temporaries(Function& kernel, Values& arguments) {
    std::erase_if(kernel[entry_block].instrs, [&](Id id) {
      if (!kernel[id].allocates(Space::workspace)) return false;
      arguments.push_back(to.allocate(kernel[id].type.dtype, kernel[id].size(), Space::workspace));
      kernel[id].op = Op::argument;
      kernel[entry_block].arguments.push_back(id);
      return true;
    });
  }

  RowPlan plan_of(const Function& kernel, const Values& arguments) {
    ValueTable<bool> aligned(kernel);
    for (std::size_t i = 0; i < arguments.size(); ++i)
      aligned[kernel.parameters()[i]] = is_aligned(to.function(), arguments[i].id);
    return {kernel, std::move(aligned), target_};
  }

  void schedule(Function kernel, Values arguments) {
    take_temporaries(kernel, arguments);
    if (kernel[entry_block].instrs.empty()) return;
    const RowPlan plan = plan_of(kernel, arguments);
    const bool uses_library = product_in(plan) != nullptr && suits_library(plan);
    if (std::optional<Function> longer =
            uses_library ? with_dense_factors(plan) : split_reduction(plan)) {
      take_temporaries(*longer, arguments);
      std::vector<Function> parts = parts_of(*longer);
      if (parts.empty()) parts.push_back(std::move(*longer));
      for (Function& part : parts) schedule(std::move(part), arguments);
    } else if (uses_library) {
      queue_.flush_for(arguments);
      if (std::optional<Epilogue> rest = call_library(plan, arguments, to))
        schedule(flatten_loops(rest->kernel), rest->arguments);
    } else if (const Instr* passes = loop_of_passes(kernel)) {
      schedule_passes(kernel, *passes, arguments);
    } else if (std::vector<Function> parts = parts_of(kernel); parts.empty()) {
      queue_.add({launch_of(plan, arguments)});
    } else if (only_writes_results(kernel)) {
      std::vector<Launch> together;
      for (const Function& part : parts)
        together.push_back(launch_of(plan_of(part, arguments), arguments));
      queue_.add(std::move(together));
    } else {
      for (Function& part : parts) schedule(std::move(part), arguments);
    }
  }

  void schedule_passes(const Function& kernel, const Instr& loop, const Values& arguments) {
    const auto bound = [&](std::size_t i) {
      return compute_in_host(kernel, loop.operands[i], arguments, to);
    };
    queue_.flush();
    to.loop(LoopKind::serial, bound(0), bound(1), loop.step(), [&](Value counter) {
      Values all = arguments;
      all.push_back(counter);
      schedule(pass_of(kernel, loop), all);
      queue_.flush();
    });
  }

  static GridKernel grid_kernel_of(const RowPlan& plan) {
    if (product_in(plan) != nullptr) return map_to_product_tiles(plan);
    if (plan.team > 1) return map_to_teams(plan);
    std::optional<GridKernel> tiled = map_to_tiles(plan);
    return tiled ? std::move(*tiled) : map_to_points(plan);
  }

  Launch launch_of(const RowPlan& plan, Values arguments) {
    GridKernel grid = grid_kernel_of(plan);
    take_temporaries(grid.function, arguments);
    Value items = to.size(1);
    for (const GridKernel::Axis& axis : grid.axes)
      items = items * ceil_divide(to.size(axis.extent), axis.step);
    return {std::move(grid.function), ceil_divide(items, grid.per_block), std::move(arguments)};
  }

  const Program& program_;
  const GpuTarget& target_;
  LaunchQueue queue_;
};

}  // namespace

void schedule_launches(Program& program, const GpuTarget& target) {
  std::vector<Function> scheduled;
  program.host = Scheduler(program, scheduled, target).write();
  program.kernels = std::move(scheduled);
}

}  // namespace cotan::detail
