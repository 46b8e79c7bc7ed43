// The cut into tasks depends on sizes alone, and partial results are joined in order, so no result
// depends on the number of threads or on which one ran what.
#include "compile/schedule/schedule.hpp"
#include "compile/work.hpp"
#include "loops/rewriter.hpp"

#include <algorithm>
#include <numeric>

namespace cotan::detail {
namespace {

using namespace loops;

// In units of `work_of`. Waking a spinning thread costs about a microsecond.
constexpr std::int64_t least_task_work = 1 << 16;
constexpr std::int64_t most_tasks = 128;
// Each task adds a pass over its partial results, so there it needs enough iterations to pay.
constexpr std::int64_t most_tasks_with_partial_rows = 16;
constexpr std::int64_t least_iterations_per_partial_row = 16;
// An innermost loop is cut at whole vectors and cache lines.
constexpr std::int64_t inner_granule = 64;
// So is an outer one that steps through neighbouring elements.
constexpr std::int64_t contiguous_granule = 16;
// Fewer iterations would leave threads idle.
constexpr std::int64_t enough_iterations = 8;
// A product this large shares itself out.
constexpr std::int64_t self_sharing_work = 1 << 22;

// A buffer that every iteration accumulates into, and each task's own copy of it.
struct Partial {
  Id buffer;
  Reduction reduction;
  Dim size, stride;
  Value copies = {};
};

class Distributor final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (!instr.has_body() || is_inside_) return copy(id);
    const bool can_share = instr.is_loop(LoopKind::parallel) && from.extent_of(instr);
    if (can_share && is_better_cut_inside(instr))
      return to.loop(LoopKind::serial, *from.extent_of(instr),
                     [&](Value counter) { inline_block(instr.body, {&counter, 1}); });
    is_inside_ = true;
    if (!can_share || !distribute(instr, *from.extent_of(instr))) copy(id);
    is_inside_ = false;
  }

  [[nodiscard]] bool is_better_cut_inside(const Instr& loop) const {
    const auto can_be_cut = [&](Id id) {
      return !from[id].has_body() ||
             (from[id].is_loop(LoopKind::parallel) && from.extent_of(from[id]));
    };
    return known_at_most(*from.extent_of(loop), enough_iterations - 1) &&
           std::ranges::all_of(from[loop.body].instrs, can_be_cut) &&
           estimate(work_of(from, loop.body), 0) >= 2 * least_task_work &&
           !from.has(Op::product, loop.body);
  }

  bool distribute(const Instr& loop, Dim extent) {
    const Dim body_work = work_of(from, loop.body);
    std::vector<Partial> partials = partials_of(loop);
    const bool has_rows =
        std::ranges::any_of(partials, [](const Partial& partial) { return partial.size != 1; });
    const std::int64_t limit = has_rows ? most_tasks_with_partial_rows : most_tasks;
    bool is_innermost = true, has_product = false, is_contiguous = false;
    from.walk(loop.body, [&](Id id, const Instr& instr) {
      is_innermost &= !instr.has_body();
      has_product |= instr.op == Op::product;
      is_contiguous |= instr.op == Op::store &&
                       std::ranges::count(from[loop.body].instrs, id) == 0 &&
                       from.index_of(instr).stride_of(from.counter_of(loop)) == 1;
    });
    if (has_product && known_at_most(extent, 8) &&
        estimate(body_work, self_sharing_work) >= self_sharing_work)
      return false;

    const std::int64_t granule = is_innermost    ? inner_granule
                                 : has_rows      ? least_iterations_per_partial_row
                                 : is_contiguous ? contiguous_granule
                                                 : 1;
    const Value count = to.size(extent);
    const Value per_task =
        max((least_task_work - 1) / max(to.size(body_work), 1) + 1, (count - 1) / limit + 1);
    Value chunk = (per_task + (granule - 1)) & -granule;
    if (const std::optional<Dim> known = to.function().as_dim(chunk.id);
        known && extent.is_constant()) {
      if (2 * *known > extent) return false;
      chunk = to.size(even_chunk(extent, *known, granule));
    }
    const Value tasks = (count + chunk - 1) / chunk;

    for (Partial& partial : partials)
      partial.copies = to.allocate(from[partial.buffer].type.dtype,
                                   partial.stride * to.function().as_dim(tasks.id).value_or(limit),
                                   Space::workspace);
    Values shared;
    to.loop(LoopKind::threads, to.size(0), tasks, 1, [&](Value task) {
      for (const Partial& partial : partials)
        shared.push_back(std::exchange(mapped(partial.buffer), start_partial(partial, task)));
      const Value first = task * chunk;
      to.loop(LoopKind::parallel, to.size(0), length_of(first, chunk, extent), 1, [&](Value i) {
        const Value counter = first + i;
        inline_block(loop.body, {&counter, 1});
      });
    });
    for (std::size_t i = 0; i < partials.size(); ++i)
      join(partials[i], mapped(partials[i].buffer) = shared[i], tasks);
    return true;
  }

  // A chunk that divides the extent, if one is near, gives every task a constant length.
  static std::int64_t even_chunk(std::int64_t extent, std::int64_t least, std::int64_t granule) {
    for (std::int64_t tasks = extent / least; tasks > 1 && 2 * tasks > extent / least; --tasks)
      if (extent % (tasks * granule) == 0 && (tasks % 2 == 0 || tasks > 16)) return extent / tasks;
    const std::int64_t tasks = extent / least / 2 * 2;
    return ((extent - 1) / (tasks * granule) + 1) * granule;
  }

  Value length_of(Value first, Value chunk, Dim extent) {
    const std::optional<Dim> known = to.function().as_dim(chunk.id);
    if (!known || !extent.is_constant()) return min(chunk, to.size(extent) - first);
    if (extent % *known == 0) return chunk;
    const std::int64_t common = std::gcd(extent.value(), known->value());
    return min(chunk, to.size(extent) - first) &
           -(common & -common);  // shows that no tail is needed
  }

  [[nodiscard]] std::vector<Partial> partials_of(const Instr& loop) const {
    const ValueTable<bool> inside = defined_in(from, loop.body);
    std::vector<Partial> partials;
    from.walk(loop.body, [&](Id, const Instr& instr) {
      if (instr.op != Op::accumulate) return;
      const Id buffer = instr.operands[0];
      if (inside[buffer] || from.index_of(instr).stride_of(from.counter_of(loop)) != 0) return;
      if (std::ranges::count(partials, buffer, &Partial::buffer) > 0) return;
      const std::int64_t line = 64 / static_cast<std::int64_t>(itemsize(instr.type.dtype));
      const Dim size = from[buffer].size();  // no two tasks write to one cache line
      partials.push_back({buffer, instr.reduction(), size,
                          size.is_constant() ? (size + line - 1) / line * line : size + line});
    });
    return partials;
  }

  Value start_partial(const Partial& partial, Value task) {
    const Value own = to.offset({partial.copies, affine(task) * partial.stride});
    to.loop(LoopKind::parallel, partial.size, [&](Value i) {
      to.store({own, affine(i)}, own.like(identity_of(partial.reduction, own.dtype())));
    });
    return own;
  }

  void join(const Partial& partial, Value total, Value tasks) {
    to.loop(LoopKind::serial, to.size(0), tasks, 1, [&](Value task) {
      to.loop(LoopKind::parallel, partial.size, [&](Value i) {
        to.accumulate(partial.reduction, {total, affine(i)},
                      to.load({partial.copies, affine(task) * partial.stride + affine(i)}));
      });
    });
  }

  bool is_inside_ = false;
};

}  // namespace

Function distribute_over_threads(const Function& kernel) { return Distributor(kernel).run(); }

}  // namespace cotan::detail
