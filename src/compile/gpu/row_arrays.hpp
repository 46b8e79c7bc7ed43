// Where a team keeps the arrays that are local to its row.
#pragma once

#include "compile/gpu/row_plan.hpp"

namespace cotan::detail {

enum class Keeping : std::uint8_t {
  replicated,  // only scalar code writes it, so each member has its own copy
  dealt,       // a member only ever touches the same few elements, and has those in registers
  shared,      // all members reach one copy
};

struct RowArray {
  Keeping keeping = Keeping::replicated;
  std::int64_t slots = 0;  // of each member, if it is dealt
};

/// An entry for each local allocation outside the sweeps.
std::map<loops::Id, RowArray> keep_row_arrays(const RowPlan& plan);

/// The width of a team's packs in one sweep.
inline int width_in(const RowPlan& plan, const Chain& sweep) {
  return plan.can_pack(sweep, plan.width) ? plan.width : 1;
}

}  // namespace cotan::detail
