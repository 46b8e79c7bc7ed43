// Transposes. A block reads a square tile along one axis, and writes it along the other.
#include "compile/gpu/row_plan.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr int tile_side = warp_size;
// One more than a row, so that a column lies in different banks.
constexpr int pitch = tile_side + 1;
constexpr std::size_t most_tiles = 3;
constexpr double shortest_side = 16;

class TileWriter final : public ChainRewriter {
 public:
  TileWriter(const RowPlan& plan, std::size_t across, std::vector<Id> loads)
      : ChainRewriter(plan.kernel), plan_(plan), across_(across), loads_(std::move(loads)) {}

  GridKernel write() {
    copy_parameters();
    copy_repeatable(entry_block);
    Values tiles;
    for (const Id load : loads_)
      tiles.push_back(to.allocate(from[load].type.dtype, tile_side * pitch, Space::shared));

    for_each_point(true, [&](const Affine& cell) {
      for (std::size_t i = 0; i < loads_.size(); ++i)
        to.store({tiles[i], cell}, to.load(address_of(from[loads_[i]])));
    });
    to.barrier();
    for_each_point(false, [&](const Affine& cell) {
      for (std::size_t i = 0; i < loads_.size(); ++i) redirected[loads_[i]] = {tiles[i], cell};
      inline_block(plan_.spine.leaf);
    });

    GridKernel grid{to.finish(), axes_of(plan_)};
    grid.function.threads = usual_block;
    grid.axes[across_].step = grid.axes.back().step = tile_side;
    return grid;
  }

 private:
  // Enters the spine at each of this thread's points of the tile.
  void for_each_point(bool runs_across, FunctionRef<void(const Affine& cell)> body) {
    const Values extents = extents_of(plan_.spine);
    Values tiles = extents;
    tiles[across_] = ceil_divide(extents[across_], tile_side);
    tiles.back() = ceil_divide(extents.back(), tile_side);
    const Values corner = unflatten(to.position(Op::block_index), tiles);
    const Value thread = to.position(Op::thread_index);

    to.loop(LoopKind::unrolled, tile_side * tile_side / usual_block, [&](Value step) {
      const Value fast = thread % tile_side,
                  slow = thread / tile_side + step * (usual_block / tile_side);
      const Value i = runs_across ? fast : slow, j = runs_across ? slow : fast;
      Values counters = corner;
      counters[across_] = corner[across_] * tile_side + i;
      counters.back() = corner.back() * tile_side + j;
      to.branch((counters[across_] < extents[across_]) & (counters.back() < extents.back()), [&] {
        enter(plan_.spine, counters);
        body(affine(i) * pitch + affine(j));
      });
    });
  }

  const RowPlan& plan_;
  std::size_t across_;  // the loop of the spine along which the loads are contiguous
  std::vector<Id> loads_;
};

std::vector<Id> loads_along(const RowPlan& plan, Id across) {
  const Function& kernel = plan.kernel;
  const Id innermost = kernel.counter_of(kernel[plan.spine.loops.back()]);
  const ValueTable<bool> inside = defined_in(kernel, plan.spine.leaf);
  std::vector<Id> loads;
  for (const Id id : kernel[plan.spine.leaf].instrs) {
    if (kernel[id].op != Op::load || !is_repeatable(kernel, kernel[id])) continue;
    const Affine& index = kernel.index_of(kernel[id]);
    const auto is_known = [&](const Term& term) {
      return term.value == innermost || !inside[term.value];
    };
    if (std::abs(plan.target.typical(index.stride_of(innermost))) >= shortest_side &&
        index.stride_of(kernel.counter_of(kernel[across])) == 1 &&
        std::ranges::all_of(index.terms, is_known) && loads.size() < most_tiles)
      loads.push_back(id);
  }
  return loads;
}

}  // namespace

std::optional<GridKernel> map_to_tiles(const RowPlan& plan) {
  const auto& loops = plan.spine.loops;
  const auto is_long = [&](Id loop) { return plan.typical(Chain{{loop}}) >= shortest_side; };
  if (loops.size() < 2 || !is_long(loops.back())) return {};
  for (std::size_t across = 0; across + 1 < loops.size(); ++across)
    if (std::vector<Id> loads = loads_along(plan, loops[across]);
        !loads.empty() && is_long(loops[across]))
      return TileWriter(plan, across, std::move(loads)).write();
  return {};
}

}  // namespace cotan::detail
