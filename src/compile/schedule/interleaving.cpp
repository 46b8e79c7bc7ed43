#include "compile/schedule/interleaving.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

// The distance between the lanes of a whole vector's store, if it could be one of a group, or 0.
std::size_t spacing_of(const Function& kernel, const Instr& store) {
  if (store.op != Op::store || !store.type.is_vector() || store.has_mask()) return 0;
  std::int64_t spacing = 0;
  for (const Term& term : kernel.index_of(store).terms) {
    if (!kernel[term.value].type.is_vector()) continue;
    if (kernel[term.value].op != Op::lane_index) return 0;
    spacing = estimate(term.stride, 0);
  }
  const bool fits = spacing > 1 && spacing <= most_interleaved_stores;
  return fits && kernel.index_of(store).offset.is_constant() ? spacing : 0;
}

// The group that starts at `instrs[0]`, in program order. Nothing else uses its buffer meanwhile.
std::vector<Id> group_from(const Function& kernel, std::span<const Id> instrs, std::size_t count) {
  const Instr& first = kernel[instrs[0]];
  const Id buffer = kernel.base_of(first.operands[0]);
  std::vector<Id> group;
  for (const Id id : instrs) {
    const Instr& instr = kernel[id];
    if (instr.is_pure()) continue;
    if (!instr.is_access()) break;
    if (kernel.base_of(instr.operands[0]) != buffer) continue;
    if (instr.operands[0] != first.operands[0] || spacing_of(kernel, instr) != count ||
        kernel.index_of(instr).terms != kernel.index_of(first).terms)
      break;
    group.push_back(id);
    if (group.size() == count) return group;
  }
  return {};
}

}  // namespace

std::map<Id, std::vector<Id>> find_interleaved_stores(const Function& kernel) {
  std::map<Id, std::vector<Id>> groups;
  const auto offset_of = [&](Id store) { return kernel.index_of(kernel[store]).offset.value(); };
  for (const Block& block : kernel.blocks)
    for (std::size_t i = 0; i < block.instrs.size(); ++i) {
      const std::size_t count = spacing_of(kernel, kernel[block.instrs[i]]);
      if (count == 0 || groups.contains(block.instrs[i])) continue;
      std::vector<Id> group = group_from(kernel, std::span(block.instrs).subspan(i), count);
      if (group.empty()) continue;
      const Id last = group.back();
      std::ranges::sort(group, {}, offset_of);
      const auto has_gap = [&](Id a, Id b) { return offset_of(b) != offset_of(a) + 1; };
      if (std::ranges::adjacent_find(group, has_gap) != group.end()) continue;
      for (const Id store : group) groups[store] = {};
      groups[last] = group;
    }
  return groups;
}

}  // namespace cotan::detail
