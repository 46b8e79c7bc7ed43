#include "compile/schedule/schedule.hpp"
#include "loops/rewriter.hpp"

#include <algorithm>
#include <numeric>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t side = 32;
// While the lines that one sweep touches stay in the first-level cache, the next finds them there.
constexpr std::int64_t line_bytes = 64, cached_lines = 256, ways = 8, way_bytes = 4096;

class TransposeBlocker final : public Rewriter {
 public:
  explicit TransposeBlocker(const Function& kernel) : Rewriter(kernel), staged_(kernel) {}

 private:
  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (!nest_.empty()) return rewrite_in_block(id);
    if (instr.op != Op::loop) return copy(id);
    const std::vector<const Instr*> nest = perfect_nest(instr);
    const std::vector<Id> loads = nest.size() > 1 ? crossing_loads(nest) : std::vector<Id>();
    if (loads.empty()) return copy(id);
    nest_ = nest;
    write_blocks(loads);
    nest_.clear();
  }

  // The loops from this one inwards, if all the work is in the last.
  [[nodiscard]] std::vector<const Instr*> perfect_nest(const Instr& outer) const {
    std::vector<const Instr*> nest;
    for (const Instr* loop = &outer; loop != nullptr;) {
      if (!loop->is_loop(LoopKind::parallel) || !from.extent_of(*loop)) return {};
      nest.push_back(std::exchange(loop, nullptr));
      bool stores = false;
      for (const Id id : from[nest.back()->body].instrs) {
        const Instr& instr = from[id];
        if (instr.op == Op::loop && loop == nullptr)
          loop = &instr;
        else if (instr.op == Op::store)
          stores = true;
        else if (!instr.is_pure() && instr.op != Op::load)
          return {};
      }
      if (stores && loop != nullptr) return {};
    }
    return nest;
  }

  // Those that are contiguous in the outermost loop, and too far apart in the innermost.
  [[nodiscard]] std::vector<Id> crossing_loads(std::span<const Instr* const> nest) const {
    std::vector<Id> loads;
    const Dim rows = *from.extent_of(*nest.front());
    // A count of blocks that is no Dim could not be shared among threads.
    if (!rows.is_constant() || rows < side / 4) return loads;
    std::int64_t sweep = 1;
    for (const Instr* loop : nest.subspan(1)) sweep *= estimate(*from.extent_of(*loop), 1024);
    for (const Id id : from[nest.back()->body].instrs) {
      const Instr& load = from[id];
      if (load.op != Op::load || from[load.operands[0]].op != Op::argument ||
          from[load.operands[0]].type.form != Form::read_only_buffer)
        continue;
      const Affine& index = from.index_of(load);
      const auto is_counter = [&](const Term& term) { return from[term.value].op == Op::argument; };
      const std::int64_t apart =
          std::abs(estimate(index.stride_of(from.counter_of(*nest.back())), 1024)) *
          static_cast<std::int64_t>(itemsize(load.type.dtype));
      // A stride that is a large power of two reaches only a few of the cache's sets.
      const std::int64_t room =
          std::min(cached_lines, ways * way_bytes / std::gcd(apart, way_bytes));
      if (index.stride_of(from.counter_of(*nest.front())) == 1 && apart >= line_bytes / 2 &&
          sweep > room && std::ranges::all_of(index.terms, is_counter))
        loads.push_back(id);
    }
    return loads;
  }

  void write_blocks(std::span<const Id> loads) {
    for_each_block(*nest_.front(), [&](Value top, Value height) {
      for_each_between(1, [&] {
        for_each_block(*nest_.back(), [&](Value left, Value width) {
          for (const Id load : loads)
            staged_[load] = to.allocate(from[load].type.dtype, side * side);
          const auto visit = [&](Value i, Value j) {
            mapped(from.counter_of(*nest_.front())) = top + i;
            mapped(from.counter_of(*nest_.back())) = left + j;
            place_ = affine(j) * side + affine(i);
          };
          sweep(width, height, [&](Value j, Value i) {
            visit(i, j);
            for (const Id load : loads)
              to.store({staged_[load], place_}, to.load(address_of(from[load])));
          });
          sweep(height, width, [&](Value i, Value j) {
            visit(i, j);
            inline_block(nest_.front()->body);
          });
        });
      });
    });
  }

  void for_each_block(const Instr& loop, FunctionRef<void(Value, Value)> body) {
    const Dim extent = *from.extent_of(loop);
    const Value count = to.size(extent);
    if (known_at_most(extent, side)) return body(to.size(0), count);
    const bool is_even = extent.is_constant() && extent % side == 0;
    to.loop(LoopKind::parallel, to.size(0), (count + (side - 1)) / side, 1, [&](Value block) {
      body(block * side, is_even ? to.size(side) : min(to.size(side), count - block * side));
    });
  }

  void for_each_between(std::size_t depth, FunctionRef<void()> body) {
    if (depth + 1 == nest_.size()) return body();
    to.loop(LoopKind::parallel, *from.extent_of(*nest_[depth]), [&](Value counter) {
      mapped(from.counter_of(*nest_[depth])) = counter;
      for_each_between(depth + 1, body);
    });
  }

  void sweep(Value outer, Value inner, FunctionRef<void(Value, Value)> body) {
    to.loop(LoopKind::serial, to.size(0), outer, 1, [&](Value slow) {
      to.loop(LoopKind::parallel, to.size(0), inner, 1, [&](Value fast) { body(slow, fast); });
    });
  }

  void rewrite_in_block(Id id) {
    if (from[id].op == Op::loop)
      inline_block(from[id].body);
    else if (staged_[id].exists())
      mapped(id) = to.load({staged_[id], place_});
    else
      copy(id);
  }

  std::vector<const Instr*> nest_;  // that is being cut into blocks
  ValueTable<Value> staged_;        // for a crossing load, the copy of its block
  Affine place_;                    // in those copies
};

}  // namespace

Function block_transposes(const Function& kernel) { return TransposeBlocker(kernel).run(); }

}  // namespace cotan::detail
