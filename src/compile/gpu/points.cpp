// A thread for each row. Neighbouring threads take neighbouring rows, so their accesses coalesce.
#include "compile/gpu/row_plan.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

// Below this, more threads do better than wider ones.
constexpr double least_rows_to_pack = 1 << 13;
// Few rows that each run for long are spread over more multiprocessors in small blocks.
constexpr int small_block = 64;
constexpr double few_rows = 1 << 15;

class PointWriter final : public ChainRewriter {
 public:
  explicit PointWriter(const RowPlan& plan)
      : ChainRewriter(plan.kernel), plan_(plan), spine_(plan.spine) {}

  GridKernel write() {
    const double rows = plan_.typical(spine_);
    const bool runs_long = from.contains(
        spine_.leaf, [](const Instr& instr) { return instr.is_loop(LoopKind::open); });
    const int threads = runs_long && rows > 1 && rows < few_rows ? small_block : usual_block;
    const int width = rows >= least_rows_to_pack ? plan_.best_width(spine_) : 1;

    copy_parameters();
    const Value item = to.position(Op::block_index) * threads + to.position(Op::thread_index);
    if (spine_.loops.empty())
      to.branch(item == 0, [&] { inline_block(entry_block); });
    else
      write_rows(item, width);

    GridKernel grid{to.finish(), axes_of(plan_), threads};
    grid.function.threads = threads;
    if (width > 1) grid.axes.back().step = width;
    return grid;
  }

 private:
  void write_rows(Value item, int width) {
    copy_repeatable(entry_block);
    Values extents = extents_of(spine_);
    const Value length = extents.back(), packs = length / width;
    extents.back() = packs;
    to.branch(item < product_of(to, extents), [&] {
      Values counters = unflatten(item, extents);
      counters.back() = counters.back() * width;
      write_pack(spine_, counters, width, plan_.packed_in(spine_, width), [](Value) {});
    });
    const std::optional<Dim> known = to.function().as_dim(length.id);
    if (known && exact_quotient(*known, width)) return;
    to.branch(item == packs, [&] {
      to.loop(LoopKind::serial, packs * width, length, 1,
              [&](Value i) { inline_block(spine_.leaf, {&i, 1}); });
    });
  }

  const RowPlan& plan_;
  const Chain& spine_;
};

}  // namespace

GridKernel map_to_points(const RowPlan& plan) { return PointWriter(plan).write(); }

}  // namespace cotan::detail
