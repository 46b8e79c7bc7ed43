#include "compile/gpu/row_plan.hpp"

#include <algorithm>
#include <bit>

namespace cotan::detail {
namespace {

using namespace loops;

// A larger block would leave each thread only 64 registers.
constexpr int largest_block = 512;
constexpr double registers_for_arrays = 48;

// This many threads fill any device.
constexpr double plenty_of_threads = 1 << 16;

// The greatest power of two that is no more than `wanted`, within these bounds.
int power_of_two(double wanted, int least, int most) {
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::clamp<double>(wanted, least, most))));
}

Chain spine_of(const Function& kernel) {
  SmallVector<Id, 2> items;
  for (const Id id : kernel[entry_block].instrs)
    if (!is_repeatable(kernel, kernel[id])) items.push_back(id);
  if (items.size() != 1 || !kernel[items[0]].is_loop(LoopKind::parallel)) return {};
  const Chain chain = chain_from(kernel, items[0]);
  for (const Id id : accumulations_in(kernel, chain))
    if (is_fixed_in(kernel, chain, kernel[id])) return {};
  return chain;
}

// Sweeps may stand in serial loops, and in nothing else. Scalar code that loops or branches may
// keep only its own variables, as it has no room for a barrier.
bool suits_a_team(const Function& kernel, BlockId block) {
  return std::ranges::all_of(kernel[block].instrs, [&](Id id) {
    const Instr& item = kernel[id];
    if (!item.has_body() || item.is_loop(LoopKind::parallel)) return true;
    if (has_parallel_loops(kernel, item.body))
      return item.is_loop(LoopKind::serial) && suits_a_team(kernel, item.body);
    return !kernel.contains(item.body, [&](const Instr& instr) {
      return instr.writes() && kernel[instr.operands[0]].op != Op::allocate;
    });
  });
}

}  // namespace

RowPlan::RowPlan(const Function& source, ValueTable<bool> aligned, const GpuTarget& gpu)
    : kernel(source), target(gpu), is_aligned(std::move(aligned)), spine(spine_of(source)) {
  find_sweeps(spine.leaf, sweeps);
  if (longest_sweep_in(spine.leaf) > short_sweep && can_share_sweeps()) choose_teams();
}

void RowPlan::find_sweeps(BlockId block, std::vector<Chain>& found) const {
  for (const Id id : kernel[block].instrs) {
    if (kernel[id].is_loop(LoopKind::parallel))
      found.push_back(chain_from(kernel, id));
    else if (kernel[id].has_body())
      find_sweeps(kernel[id].body, found);
  }
}

double RowPlan::typical(Id value) const {
  if (const std::optional<Dim> size = kernel.as_dim(value)) return target.typical(*size);
  const Instr& instr = kernel[value];
  const Evaluator evaluate =
      instr.is_pure() && instr.operands.size() == 2 ? evaluator_of(instr, i64) : nullptr;
  if (evaluate == nullptr) return 0;
  const auto operand = [&](std::size_t i) {
    return pack(static_cast<std::int64_t>(typical(instr.operands[i])));
  };
  return static_cast<double>(unpack<std::int64_t>(evaluate(operand(0), operand(1), 0)));
}

double RowPlan::typical(const Chain& chain) const {
  double count = 1;
  for (const Id loop : chain.loops) count *= typical(kernel[loop].operands[1]);
  return count;
}

double RowPlan::longest_sweep_in(BlockId block) const {
  std::vector<Chain> found;
  find_sweeps(block, found);
  double longest = 0;
  for (const Chain& sweep : found) longest = std::max(longest, typical(sweep));
  return longest;
}

// Each sweep must accumulate into one total, or into an element for each iteration.
bool RowPlan::can_share_sweeps() const {
  for (const Chain& sweep : sweeps) {
    const ValueTable<bool> inside = defined_in(kernel, kernel[sweep.loops[0]].body);
    for (const Id id : accumulations_in(kernel, sweep)) {
      const auto varies = [&](const Term& term) { return inside[term.value]; };
      if (std::ranges::any_of(kernel.index_of(kernel[id]).terms, varies) &&
          is_fixed_in(kernel, sweep, kernel[id]))
        return false;
    }
  }
  return suits_a_team(kernel, spine.leaf);
}

bool RowPlan::rows_lie_side_by_side() const {
  if (spine.loops.empty()) return false;
  const Id row = kernel.counter_of(kernel[spine.loops.back()]);
  int votes = 0;
  for (const Chain& sweep : sweeps)
    kernel.walk(sweep.leaf, [&](Id, const Instr& instr) {
      if (!instr.is_access() || kernel[instr.operands[0]].op != Op::argument) return;
      const Affine& index = kernel.index_of(instr);
      const Dim along = index.stride_of(kernel.counter_of(kernel[sweep.loops.back()]));
      if (along == 1 || along == -1)
        --votes;
      else if (along != 0 && index.stride_of(row) == 1)
        ++votes;
    });
  return votes > 0;
}

// With rows to spare, a longer share hides the cost of joining the members' results, and a team of
// one warp needs no barrier. But each of the row's arrays takes that many registers.
double RowPlan::elements_for_each(double rows, double length) const {
  if (rows * length < plenty_of_threads * width) return width;
  const double arrays = std::max(1, count_row_arrays());
  const double roomy = std::clamp(registers_for_arrays / arrays, 8.0, 32.0);
  return rows * length >= 4 * plenty_of_threads * roomy ? roomy : 8;
}

int RowPlan::count_row_arrays() const {
  int count = 0;
  kernel.walk(spine.leaf, [&](Id, const Instr& instr) {
    if (instr.op == Op::allocate && instr.size() != 1)
      count += itemsize(instr.type.dtype) == 8 ? 2 : 1;
  });
  return count;
}

void RowPlan::choose_teams() {
  const double rows = typical(spine), length = longest_sweep_in(spine.leaf);
  const int block = std::min(largest_block, power_of_two(target.most_threads, 1, 1 << 10));
  // A barrier in a loop needs the whole block to agree on how often that runs.
  const bool sweeps_repeat = std::ranges::any_of(kernel[spine.leaf].instrs, [&](Id id) {
    return kernel[id].is_loop(LoopKind::serial) && has_parallel_loops(kernel, kernel[id].body);
  });

  if (!sweeps_repeat && rows_lie_side_by_side()) {
    if (rows >= plenty_of_threads && count_row_arrays() == 0) return;
    is_interleaved = true;
    rows_per_block = power_of_two(2 * rows - 1, 1, warp_size);
    team =
        power_of_two(length / 4, std::max(2, warp_size / rows_per_block), block / rows_per_block);
    return;
  }

  for (const Chain& sweep : sweeps) width = std::max(width, std::min(best_width(sweep), 4));
  if (length < warp_size * width) width = 1;
  team =
      power_of_two(length / elements_for_each(rows, length), sweeps_repeat ? warp_size : 4, block);
  rows_per_block = sweeps_repeat ? 1
                                 : power_of_two(2 * rows - 1, std::max(1, warp_size / team),
                                                std::max(1, usual_block / 2 / team));
}

bool RowPlan::can_pack(const Chain& chain, int pack) const {
  const std::optional<Dim> length = kernel.extent_of(kernel[chain.loops.back()]);
  return pack == 1 || chain.loops.size() == 1 || (length && exact_quotient(*length, pack));
}

std::vector<Id> RowPlan::packed_in(const Chain& chain, int pack) const {
  if (pack == 1) return {};
  const Id counter = kernel.counter_of(kernel[chain.loops.back()]);
  const ValueTable<bool> inside = defined_in(kernel, chain.leaf);
  const auto is_whole = [&](Dim step) { return exact_quotient(step, pack).has_value(); };
  std::vector<Id> packed;
  for (const Id id : kernel[chain.leaf].instrs) {
    const Instr& access = kernel[id];
    if ((access.op != Op::load && access.op != Op::store) || !is_aligned[access.operands[0]] ||
        pack * itemsize(access.type.dtype) > 2 * pack_bytes)
      continue;
    const Affine& index = kernel.index_of(access);
    const auto keeps_alignment = [&](const Term& term) {
      return term.value == counter || (!inside[term.value] && is_whole(term.stride));
    };
    const auto conflicts = [&](const Instr& other) {
      return other.is_access() && other.operands[0] == access.operands[0] && other.op != access.op;
    };
    if (index.stride_of(counter) == 1 && is_whole(index.offset) &&
        std::ranges::all_of(index.terms, keeps_alignment) &&
        !kernel.contains(chain.leaf, conflicts))
      packed.push_back(id);
  }
  return packed;
}

int RowPlan::best_width(const Chain& chain) const {
  if (kernel.contains(chain.leaf, [](const Instr& instr) { return instr.op == Op::loop; }))
    return 1;
  // A write that stays narrow would reach only a part of each sector.
  const std::vector<Id> candidates = packed_in(chain, 2);
  bool is_worth_it = !candidates.empty();
  std::size_t widest_element = 1;
  kernel.walk(chain.leaf, [&](Id id, const Instr& instr) {
    if (std::ranges::count(candidates, id) > 0)
      widest_element = std::max<std::size_t>(widest_element, itemsize(instr.type.dtype));
    else if (instr.writes() && kernel[instr.operands[0]].op == Op::argument)
      is_worth_it = false;
  });
  int best = 1;
  for (int pack = 2; is_worth_it && pack <= widest_pack && pack * widest_element <= pack_bytes;
       pack *= 2)
    if (can_pack(chain, pack) && packed_in(chain, pack).size() == candidates.size()) best = pack;
  return best;
}

SmallVector<GridKernel::Axis, 4> axes_of(const RowPlan& plan) {
  SmallVector<GridKernel::Axis, 4> axes;
  for (const Id loop : plan.spine.loops)
    axes.push_back({*plan.kernel.extent_of(plan.kernel[loop])});
  return axes;
}

}  // namespace cotan::detail
