#include "compile/gpu/row_arrays.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t most_slots = 64;

// Whether the sweep's iterations, in order, are the array's elements.
bool walks_whole_array(const Function& kernel, const Chain& sweep, const Instr& access) {
  Affine position;
  Dim count = 1;
  for (std::size_t i = sweep.loops.size(); i-- > 0;) {
    const Instr& loop = kernel[sweep.loops[i]];
    if (!kernel.extent_of(loop)) return false;
    position = std::move(position) + Affine{0, {{kernel.counter_of(loop), count}}};
    count *= *kernel.extent_of(loop);
  }
  return position == kernel.index_of(access) && count == kernel[access.operands[0]].size();
}

}  // namespace

std::map<Id, RowArray> keep_row_arrays(const RowPlan& plan) {
  const Function& kernel = plan.kernel;
  ValueTable<const Chain*> sweep_of(kernel);
  for (const Chain& sweep : plan.sweeps)
    kernel.walk(sweep.leaf, [&](Id id, const Instr&) { sweep_of[id] = &sweep; });

  struct Uses {
    bool is_written_in_sweep = false, can_deal = true;
    int width = 0;
  };
  std::map<Id, Uses> uses;
  kernel.walk(plan.spine.leaf, [&](Id id, const Instr& instr) {
    const Chain* sweep = sweep_of[id];
    if (instr.allocates(Space::local) && sweep == nullptr) uses[id] = {};
    if (!instr.is_access() || !uses.contains(instr.operands[0])) return;
    Uses& use = uses[instr.operands[0]];
    use.can_deal &= sweep != nullptr && walks_whole_array(kernel, *sweep, instr);
    if (sweep == nullptr) return;
    use.is_written_in_sweep |= instr.writes() && !is_fixed_in(kernel, *sweep, instr);
    const int width = width_in(plan, *sweep);
    use.can_deal &= use.width == 0 || use.width == width;
    use.width = width;
  });

  std::map<Id, RowArray> arrays;
  for (const auto& [id, use] : uses) {
    RowArray& array = arrays[id];
    if (!use.is_written_in_sweep) continue;
    const std::int64_t size = kernel[id].size();
    array.slots = ((size - 1) / (use.width * plan.team) + 1) * use.width;
    const bool deals = use.can_deal && size % use.width == 0 && array.slots <= most_slots;
    array.keeping = deals ? Keeping::dealt : Keeping::shared;
  }
  return arrays;
}

}  // namespace cotan::detail
