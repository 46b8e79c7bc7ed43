// A team of threads for each row: reductions, and softmax and its like in one pass over memory.
#include "compile/gpu/row_arrays.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

// OpenCL promises 32 KiB, and joining results takes up to 4 of them.
constexpr std::int64_t most_shared_bytes = 24 << 10;
constexpr std::int64_t most_unrolled_steps = 4;
// Without shuffles, this many members join a part of the results each.
constexpr int first_joiners = 16;

class TeamWriter final : public ChainRewriter {
 public:
  explicit TeamWriter(const RowPlan& plan)
      : ChainRewriter(plan.kernel), plan_(plan), arrays_(keep_row_arrays(plan)) {}

  GridKernel write() {
    copy_parameters();
    copy_repeatable(entry_block);
    const Values extents = extents_of(plan_.spine);
    const Value thread = to.position(Op::thread_index), rows = product_of(to, extents);
    const int team = plan_.team, per_block = plan_.rows_per_block;
    member_ = plan_.is_interleaved ? thread / per_block : per_block > 1 ? thread % team : thread;
    slot_ = per_block == 1 ? to.size(0) : plan_.is_interleaved ? thread % per_block : thread / team;

    // A team past the last row still meets the barriers. It reads that row again and writes
    // nothing.
    Value row = to.position(Op::block_index) * per_block + slot_;
    is_active_ = to.constant(true, bool_);
    if (!exact_quotient(row_count(), per_block)) {
      is_active_ = row < rows;
      row = min(row, rows - 1);
    }
    cells_ = to.allocate(u64, plan_.threads(), Space::shared);
    place_shared_arrays(row);
    enter(plan_.spine, unflatten(row, extents));
    inline_block(plan_.spine.leaf);

    GridKernel grid{to.finish(), axes_of(plan_), per_block};
    grid.function.threads = plan_.threads();
    return grid;
  }

 private:
  [[nodiscard]] Dim row_count() const {
    Dim count = 1;
    for (const GridKernel::Axis& axis : axes_of(plan_)) count *= axis.extent;
    return count;
  }

  [[nodiscard]] bool is_kept(Id buffer, Keeping keeping) const {
    const auto found = arrays_.find(buffer);
    return found != arrays_.end() && found->second.keeping == keeping;
  }
  [[nodiscard]] bool is_common(Id buffer) const {
    return from[buffer].op != Op::allocate || is_kept(buffer, Keeping::shared);
  }

  void place_shared_arrays(Value row) {
    std::int64_t room = most_shared_bytes;
    for (const auto& [id, array] : arrays_) {
      if (array.keeping != Keeping::shared) continue;
      const DType dtype = from[id].type.dtype;
      const Dim size = from[id].size(), bytes = size * plan_.rows_per_block * itemsize(dtype);
      const bool fits = bytes <= room;
      if (fits) room -= bytes.value();
      const Value all = fits ? to.allocate(dtype, size * plan_.rows_per_block, Space::shared)
                             : to.allocate(dtype, size * row_count(), Space::workspace);
      mapped(id) = to.offset({all, affine(fits ? slot_ : row) * size});
    }
  }

  // Scalar code.

  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (works_alone_) return ChainRewriter::rewrite(id);
    if (is_kept(id, Keeping::shared)) return;
    if (is_kept(id, Keeping::dealt)) {
      mapped(id) = to.allocate(instr.type.dtype, arrays_[id].slots);
    } else if (instr.is_loop(LoopKind::serial) && has_parallel_loops(from, instr.body)) {
      repeat_sweeps(instr);
    } else if (instr.is_loop(LoopKind::parallel)) {
      note_accesses(id);
      sweep(*std::ranges::find(plan_.sweeps, id, [](const Chain& c) { return c.loops[0]; }));
    } else if (instr.has_body()) {
      note_accesses(id);
      works_alone_ = true;
      copy(id);
      works_alone_ = false;
    } else {
      note_accesses(id);
      if (instr.op == Op::check || (instr.writes() && is_common(instr.operands[0])))
        as_leader([&] { copy(id); });
      else if (instr.op == Op::load)
        mapped(id) = load_if_active(instr);
      else
        copy(id);
    }
  }

  void as_leader(FunctionRef<void()> body) { to.branch((member_ == 0) & is_active_, body); }

  // An idle team has skipped the sweeps, so an index that it got from data may be anything.
  Value load_if_active(const Instr& load) {
    Address address = address_of(load);
    const auto is_data = [&](const Term& term) { return from[term.value].op != Op::argument; };
    if (std::ranges::any_of(from.index_of(load).terms, is_data))
      address.index = affine(select(is_active_, to.value_of(address.index), 0));
    return to.load(address);
  }

  void repeat_sweeps(const Instr& loop) {
    if (!touched_.empty()) barrier();
    to.loop(LoopKind::serial, mapped(loop.operands[0]), mapped(loop.operands[1]), loop.step(),
            [&](Value counter) {
              inline_block(loop.body, {&counter, 1});
              if (!touched_.empty()) barrier();
            });
  }

  // Barriers.

  void barrier() {
    to.barrier();
    touched_.clear();
    all_have_read_input_ = false;
  }

  // Puts a barrier before an item that may meet what another member did.
  void note_accesses(Id item) {
    std::map<Id, bool> own;
    const auto note = [&](Id, const Instr& instr) {
      if (instr.is_access() && is_common(instr.operands[0]) && !is_repeatable(from, instr))
        own[instr.operands[0]] |= instr.writes();
    };
    const Instr& instr = from[item];
    note(item, instr);
    if (instr.has_body()) from.walk(instr.body, note);

    // The leader's result may lie on an input that the others have yet to read.
    bool waits = all_have_read_input_ && instr.writes() && !own.empty();
    for (const auto& [buffer, writes] : own)
      waits |= touched_.contains(buffer) && (writes || touched_[buffer]);
    if (waits) barrier();
    for (const auto& [buffer, writes] : own) touched_[buffer] |= writes;
    all_have_read_input_ |= instr.op == Op::load && is_repeatable(from, instr);
  }

  // Sweeps.

  void sweep(const Chain& chain) {
    std::vector<Id> totals = accumulations_in(from, chain);
    std::erase_if(totals, [&](Id id) { return !is_fixed_in(from, chain, from[id]); });
    for (const Id id : totals) {
      const DType dtype = from[id].type.dtype;
      to.store(redirected[id] = {to.allocate(dtype, 1)},
               to.constant(identity_of(from[id].reduction(), dtype), dtype));
    }
    works_alone_ = true;
    to.branch(is_active_, [&] { share_out(chain); });
    works_alone_ = false;

    for (const Id id : totals) {
      const Instr& instr = from[id];
      const Value total = join(instr.reduction(), to.load(redirected[id]));
      const auto add = [&] { to.accumulate(instr.reduction(), address_of(instr), total); };
      if (!is_common(instr.operands[0])) {
        add();
        continue;
      }
      as_leader(add);
      touched_[instr.operands[0]] = true;
    }
  }

  void share_out(const Chain& chain) {
    const int width = width_in(plan_, chain), team = plan_.team;
    const std::vector<Id> packed = plan_.packed_in(chain, width);
    std::vector<Id> dealt;
    from.walk(chain.leaf, [&](Id id, const Instr& instr) {
      if (instr.is_access() && is_kept(instr.operands[0], Keeping::dealt)) dealt.push_back(id);
    });
    Values extents = extents_of(chain);
    const Value length = extents.back();
    extents.back() = length / width;
    const Value packs = product_of(to, extents);

    const auto take = [&](Value pack, Value step) {
      Values counters = unflatten(pack, extents);
      counters.back() = counters.back() * width;
      write_pack(chain, counters, width, packed, [&](Value k) {
        for (const Id id : dealt)
          redirected[id] = {mapped(from[id].operands[0]), affine(step * width + k)};
      });
    };
    const std::optional<Dim> count = to.function().as_dim(packs.id);
    if (!dealt.empty() || (count && known_at_most(*count, most_unrolled_steps * team)))
      to.loop(LoopKind::unrolled, (*count + team - 1) / team, [&](Value step) {
        const Value pack = step * team + member_;
        to.branch(*count % team == 0 ? to.constant(true, bool_) : pack < packs,
                  [&] { take(pack, step); });
      });
    else
      to.loop(LoopKind::serial, member_, packs, team, [&](Value pack) { take(pack, {}); });

    const std::optional<Dim> known = to.function().as_dim(length.id);
    if (width > 1 && !(known && exact_quotient(*known, width)))
      to.loop(LoopKind::serial, packs * width + member_, length, team,
              [&](Value i) { inline_block(chain.leaf, {&i, 1}); });
  }

  // Combines the members' values, and gives each the result.
  Value join(Reduction reduction, Value value) {
    const int team = plan_.team;
    int count = team, gap = plan_.is_interleaved ? plan_.rows_per_block : 1;
    if (plan_.target.is_cuda && !plan_.is_interleaved) {
      for (int bits = std::min(team, warp_size) / 2; bits > 0; bits /= 2)
        value = combine(reduction, value, to.shuffle(value, bits));
      if (team <= warp_size) return value;
      count = team / warp_size;
      gap = warp_size;
    }

    const Value cells = to.offset({cells_}, value.dtype()), thread = to.position(Op::thread_index);
    const Address own{cells, affine(thread)};
    const auto gather = [&](Value first, int terms, int step) {
      const Address total{to.allocate(value.dtype(), 1)};
      to.store(total, to.load({cells, affine(first)}));
      to.loop(LoopKind::serial, to.size(1), to.size(terms), 1, [&](Value i) {
        to.accumulate(reduction, total, to.load({cells, affine(first) + affine(i) * step}));
      });
      return to.load(total);
    };
    to.store(own, value);
    barrier();
    if (count > 2 * first_joiners) {
      to.branch(member_ < first_joiners,
                [&] { to.store(own, gather(thread, count / first_joiners, gap * first_joiners)); });
      barrier();
      count = first_joiners;
    }
    value = gather(plan_.is_interleaved ? slot_ : slot_ * team, count, gap);
    barrier();
    return value;
  }

  const RowPlan& plan_;
  std::map<Id, RowArray> arrays_;
  Value member_, slot_;  // this thread's place in its team, and the team's in the block
  Value is_active_, cells_;
  bool works_alone_ = false;  // in a share of a sweep, or in code that concerns no other member
  // Since the last barrier: the common buffers that were used, and whether each was written.
  std::map<Id, bool> touched_;
  bool all_have_read_input_ = false;
};

}  // namespace

GridKernel map_to_teams(const RowPlan& plan) { return TeamWriter(plan).write(); }

}  // namespace cotan::detail
