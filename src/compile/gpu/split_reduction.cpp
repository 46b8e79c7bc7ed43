// Reductions that one block cannot do alone. Shares of the sweep each leave a partial result, and
// the kernel as it was then sweeps over those.
#include "compile/gpu/row_plan.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr double few_threads = 1 << 15, wanted_threads = 1 << 20;
constexpr double most_steps_unsplit = 64, steps_in_a_share = 16, most_shares = 4096;
// A share of the innermost loop starts at a multiple of one of these, if it is long enough.
constexpr std::int64_t cache_line = 128;

// A buffer that every iteration of the sweep accumulates into.
struct Total {
  Id buffer;
  Reduction reduction;
  std::int64_t size;
  bool is_variable;  // a row's one number, and not an array of results
  Value partials = {};
};

class Splitter final : public ChainRewriter {
 public:
  /// With `by_turns`, a share takes whole iterations of the sweep in turn, and its team shares out
  /// the loops inside each. Otherwise it takes a stretch of the longest loop.
  Splitter(const RowPlan& plan, const Chain& sweep, std::vector<Total> totals, std::int64_t shares,
           bool by_turns)
      : ChainRewriter(plan.kernel),
        plan_(plan),
        sweep_(sweep),
        totals_(std::move(totals)),
        shares_(shares),
        by_turns_(by_turns) {
    for (const GridKernel::Axis& axis : axes_of(plan)) rows_ *= axis.extent;
  }

  Function write() {
    copy_parameters();
    copy_repeatable(entry_block);
    if (!by_turns_) choose_stretch();
    for (Total& total : totals_)
      total.partials = to.allocate(dtype_of(total), rows_ * shares_ * total.size, Space::workspace);

    to.loop(LoopKind::parallel, shares_, [&](Value share) {
      for_each(plan_.spine, extents_of(plan_.spine), [&] { write_share(share); });
    });
    for (const Id id : from[entry_block].instrs)
      if (!starts_array(id)) rewrite(id);
    join_arrays();
    return to.finish();
  }

 private:
  [[nodiscard]] DType dtype_of(const Total& total) const { return from[total.buffer].type.dtype; }
  Value identity(const Total& total) {
    return to.constant(identity_of(total.reduction, dtype_of(total)), dtype_of(total));
  }

  // Loops over a chain, where loop number `moved` starts at `start`.
  void for_each(const Chain& chain, const Values& extents, FunctionRef<void()> body,
                std::size_t moved = 0, Value start = {}) {
    Values counters(extents.size());
    const auto descend = [&](const auto& self, std::size_t i) -> void {
      if (i == extents.size()) return enter(chain, counters), body();
      to.loop(LoopKind::parallel, to.size(0), extents[i], 1, [&](Value counter) {
        counters[i] = start.exists() && i == moved ? start + counter : counter;
        self(self, i + 1);
      });
    };
    descend(descend, 0);
  }

  // The first of a share's partial results for the current row.
  Affine place_of(const Total& total, Value share) {
    Affine row;
    for (const Id loop : plan_.spine.loops)
      row = row * *from.extent_of(from[loop]) + affine(mapped(from.counter_of(from[loop])));
    return (affine(share) * rows_ + row) * total.size;
  }

  void choose_stretch() {
    const auto length = [&](Id loop) { return plan_.typical(Chain{{loop}}); };
    cut_ = std::ranges::max_element(sweep_.loops, {}, length) - sweep_.loops.begin();
    const double likely = length(sweep_.loops[cut_]);
    if (cut_ + 1 == sweep_.loops.size())
      granule_ = likely >= 8 * cache_line    ? cache_line
                 : likely >= 8 * widest_pack ? widest_pack
                                             : 1;
    const std::optional<Dim> extent = from.extent_of(from[sweep_.loops[cut_]]);
    if (!extent || !extent->is_constant()) return;
    const std::int64_t stretch = ((*extent - 1) / (shares_ * granule_) + 1) * granule_;
    shares_ = (*extent - 1) / stretch + 1;
  }

  void write_share(Value share) {
    copy_repeatable(plan_.spine.leaf);
    Values outer;
    for (const Total& total : totals_) {
      const Value own = to.allocate(dtype_of(total), total.size);
      outer.push_back(std::exchange(mapped(total.buffer), own));
      to.loop(LoopKind::parallel, total.size,
              [&](Value i) { to.store({own, affine(i)}, identity(total)); });
    }

    Values extents = extents_of(sweep_);
    if (by_turns_) {
      to.loop(LoopKind::serial, share, product_of(to, extents), shares_, [&](Value turn) {
        enter(sweep_, unflatten(turn, extents));
        inline_block(sweep_.leaf);
      });
    } else {
      const Value granules = ceil_divide(extents[cut_], shares_ * granule_);
      const Value stretch = granules * granule_, start = share * granules * granule_;
      const std::optional<Dim> whole = to.function().as_dim((stretch * shares_).id);
      extents[cut_] = whole && whole == to.function().as_dim(extents[cut_].id)
                          ? stretch
                          : max(min(stretch, extents[cut_] - start), 0);
      for_each(sweep_, extents, [&] { inline_block(sweep_.leaf); }, cut_, start);
    }

    for (std::size_t t = 0; t < totals_.size(); ++t) {
      const Total& total = totals_[t];
      const Value own = std::exchange(mapped(total.buffer), outer[t]);
      to.loop(LoopKind::parallel, total.size, [&](Value i) {
        to.store({total.partials, place_of(total, share) + affine(i)}, to.load({own, affine(i)}));
      });
    }
  }

  // An array of results starts as the identity, and `join_arrays` has no need of that.
  [[nodiscard]] bool starts_array(Id id) const {
    return id != sweep_.loops[0] && from[id].is_loop(LoopKind::parallel) &&
           plan_.spine.loops.empty();
  }

  void rewrite(Id id) override {
    if (id != sweep_.loops[0]) return copy(id);
    if (std::ranges::none_of(totals_, &Total::is_variable)) return;
    to.loop(LoopKind::parallel, shares_, [&](Value share) {
      for (const Total& total : totals_)
        if (total.is_variable)
          to.accumulate(total.reduction, {mapped(total.buffer)},
                        to.load({total.partials, place_of(total, share)}));
    });
  }

  // Those of one size share a loop.
  void join_arrays() {
    std::map<std::int64_t, std::vector<const Total*>> by_size;
    for (const Total& total : totals_)
      if (!total.is_variable) by_size[total.size].push_back(&total);
    for (const auto& [size, group] : by_size)
      to.loop(LoopKind::parallel, size, [&, &arrays = group](Value i) {
        Values sums;
        for (const Total* total : arrays) {
          sums.push_back(to.allocate(dtype_of(*total), 1));
          to.store({sums.back()}, identity(*total));
        }
        to.loop(LoopKind::parallel, shares_, [&](Value share) {
          for (std::size_t t = 0; t < arrays.size(); ++t)
            to.accumulate(arrays[t]->reduction, {sums[t]},
                          to.load({arrays[t]->partials, place_of(*arrays[t], share) + affine(i)}));
        });
        for (std::size_t t = 0; t < arrays.size(); ++t)
          to.store({mapped(arrays[t]->buffer), affine(i)}, to.load({sums[t]}));
      });
  }

  const RowPlan& plan_;
  const Chain& sweep_;
  std::vector<Total> totals_;
  Dim rows_ = 1;
  std::int64_t shares_;
  bool by_turns_;
  std::size_t cut_ = 0;  // the loop that is cut into stretches
  std::int64_t granule_ = 1;
};

// Enough to fill the device, and several times over once the rows outweigh their partial results.
double teams_for(double rows) {
  constexpr double fewest = 128, one_wave = 1024, rows_to_outweigh = 32;
  const double wanted = std::max(std::clamp(rows / 2, fewest, one_wave), rows / rows_to_outweigh);
  return std::min({wanted, rows, most_shares});
}

std::vector<Total> totals_of(const Function& kernel, const Chain& sweep) {
  std::vector<Total> totals;
  for (const Id id : accumulations_in(kernel, sweep)) {
    const Id buffer = kernel[id].operands[0];
    if (!is_fixed_in(kernel, sweep, kernel[id]) || !kernel[buffer].size().is_constant()) return {};
    if (std::ranges::count(totals, buffer, &Total::buffer) == 0)
      totals.push_back({buffer, kernel[id].reduction(), kernel[buffer].size(),
                        kernel[buffer].op == Op::allocate && kernel[buffer].size() == 1});
  }
  return totals;
}

// Whether the sweep needs nothing of the row's scalar code but its totals.
bool stands_alone(const RowPlan& plan, const Chain& sweep, const std::vector<Total>& totals) {
  const Function& kernel = plan.kernel;
  ValueTable<bool> is_state(kernel), is_written(kernel);
  for (const Id id : kernel[plan.spine.leaf].instrs) {
    const Instr& instr = kernel[id];
    is_state[id] = !is_repeatable(kernel, instr);
    kernel.for_each_use(instr, [&](Id use) { is_state[id] |= is_state[use]; });
    if (instr.writes()) is_written[instr.operands[0]] = true;
    if (id != sweep.loops[0]) continue;
    for (const Total& total : totals) is_state[total.buffer] = false;
    return !kernel.contains(instr.body, [&](const Instr& inner) {
      bool reads_state = inner.op == Op::load && is_written[inner.operands[0]];
      kernel.for_each_use(inner, [&](Id use) { reads_state |= is_state[use]; });
      return reads_state;
    });
  }
  return false;
}

}  // namespace

std::optional<Function> split_reduction(const RowPlan& plan) {
  if (plan.sweeps.empty()) return {};
  const Function& kernel = plan.kernel;
  const Chain& sweep = plan.sweeps.back();
  std::vector<Total> totals = totals_of(kernel, sweep);
  const auto arrays = std::ranges::count(totals, false, &Total::is_variable);
  // Each array of results has a sweep of its own that starts it.
  if (totals.empty() || std::ssize(plan.sweeps) != 1 + arrays ||
      (arrays > 0 && !plan.spine.loops.empty()) || !stands_alone(plan, sweep, totals))
    return {};

  const double length = plan.typical(sweep), inner = plan.longest_sweep_in(sweep.leaf);
  const bool by_turns = plan.spine.loops.empty() && (arrays > 0 || inner > short_sweep);
  double shares = 0;
  if (by_turns) {
    shares = inner > short_sweep ? teams_for(length) : std::min(length / 4, few_threads);
  } else {
    const double threads = plan.typical(plan.spine) * plan.team, steps = length / plan.team;
    const double step_cost = std::max(1.0, inner);
    if (threads >= few_threads || steps * step_cost <= most_steps_unsplit) return {};
    shares =
        std::min({steps * step_cost / steps_in_a_share, wanted_threads / threads, most_shares});
  }
  return Splitter(plan, sweep, std::move(totals),
                  std::max<std::int64_t>(2, static_cast<std::int64_t>(shares)), by_turns)
      .write();
}

}  // namespace cotan::detail
