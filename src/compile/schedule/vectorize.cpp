// A loop's counter becomes a vector of consecutive values, and the builder widens whatever depends
// on it. What is left to do here is masks, local buffers, accumulators and maths.
#include "compile/schedule/schedule.hpp"
#include "compile/schedule/vector_axis.hpp"
#include "compile/vector_math.hpp"
#include "loops/rewriter.hpp"

#include <algorithm>
#include <bit>

namespace cotan::detail {
namespace {

using namespace loops;

class Vectorizer final : public Rewriter {
 public:
  Vectorizer(const Function& kernel, const Target& target)
      : Rewriter(kernel),
        target_(target),
        widths_(choose_vector_loops(kernel, target)),
        inside_(kernel) {}

 private:
  // An element outside the loop that every iteration adds into, and the vector that stands in for
  // it.
  struct Accumulator {
    const Instr* instr;
    Address lanes;
  };

  void rewrite(Id id) override {
    if (lanes_ > 1)
      rewrite_in_lanes(id, from[id]);
    else if (widths_[id].lanes > 1)
      vectorize_loop(from[id], widths_[id]);
    else
      copy(id);
  }

  void vectorize_loop(const Instr& loop, VectorWidth width) {
    inside_ = defined_in(from, loop.body);
    const Value end = mapped(loop.operands[1]);
    const std::optional<Dim> count = to.function().as_dim(end.id);
    int wide = width.lanes * width.unroll;
    if (count && count->is_constant()) {  // the tail is one step, as wide as it needs
      if (*count < 2 * wide && *count <= 2 * width.lanes && 2 * width.lanes <= 64)
        wide = 2 * width.lanes;
      const std::int64_t rest = *count % wide, whole = *count - rest;
      const int tail = std::max<int>(static_cast<int>(std::bit_ceil<std::uint64_t>(rest)),
                                     std::min(width.lanes, 4));
      if (whole > 0) write_strip(loop, to.size(0), to.size(whole), wide, false);
      if (rest > 0) write_strip(loop, to.size(whole), end, tail, rest != tail);
      return;
    }
    const std::int64_t multiple = known_multiple(end);
    if (multiple >= width.lanes)
      return write_strip(loop, to.size(0), end,
                         static_cast<int>(std::min<std::int64_t>(wide, multiple)), false);
    const Value whole = end & -wide;
    write_strip(loop, to.size(0), whole, wide, false);
    write_strip(loop, whole, end, width.lanes, true);
  }

  // A power of two that divides `count`.
  [[nodiscard]] std::int64_t known_multiple(Value count) const {
    const std::optional<Dim> bits = count.instr().op == Op::bit_and
                                        ? to.function().as_dim(count.instr().operands[1])
                                        : std::nullopt;
    return bits && bits->is_constant() ? bits->value() & -bits->value() : 1;
  }

  void write_strip(const Instr& loop, Value begin, Value end, int lanes, bool is_masked) {
    lanes_ = lanes;
    start_accumulators(loop);
    to.loop(LoopKind::serial, begin, end, lanes, [&](Value first) {
      mask_ = is_masked ? to.first_lanes(end - first, lanes) : Value{};
      const Value counter = first + to.lane_index(lanes);
      inline_block(loop.body, {&counter, 1});
    });
    for (const Accumulator& accumulator : std::exchange(accumulators_, {})) {
      const Reduction reduction = accumulator.instr->reduction();
      to.accumulate(reduction, address_of(*accumulator.instr),
                    to.reduce_lanes(reduction, to.load(accumulator.lanes)));
    }
    lanes_ = 1;
  }

  void start_accumulators(const Instr& loop) {
    from.walk(loop.body, [&](Id, const Instr& instr) {
      if (instr.op != Op::accumulate || inside_[instr.operands[0]] ||
          accumulator_of(instr) != nullptr)
        return;
      if (std::ranges::any_of(from.index_of(instr).terms,
                              [&](const Term& term) { return inside_[term.value]; }))
        return;
      accumulators_.push_back(
          {&instr, {to.allocate(instr.type.dtype, lanes_), affine(to.lane_index(lanes_))}});
      to.store(accumulators_.back().lanes, identity_for(instr));
    });
  }

  [[nodiscard]] const Accumulator* accumulator_of(const Instr& instr) const {
    const auto found = std::ranges::find_if(accumulators_, [&](const Accumulator& accumulator) {
      return accumulator.instr->operands[0] == instr.operands[0] &&
             accumulator.instr->immediate == instr.immediate;
    });
    return found != accumulators_.end() ? &*found : nullptr;
  }

  Value identity_for(const Instr& accumulate) {
    return to.constant(identity_of(accumulate.reduction(), accumulate.type.dtype),
                       accumulate.type.dtype);
  }

  void rewrite_in_lanes(Id id, const Instr& instr) {
    const Values in = operands_of(instr);
    const auto is_vector = [](Value value) { return value.type().is_vector(); };
    if (instr.is_access())
      rewrite_access(id, instr);
    else if (instr.op == Op::allocate)
      mapped(id) = to.allocate(instr.type.dtype, instr.size() * lanes_);
    else if (instr.is_loop(LoopKind::open))
      rewrite_open_loop(id);
    else if (instr.op == Op::leave)
      leave_in_lanes(in[0]);
    else if (instr.op == Op::math && std::ranges::any_of(in, is_vector))
      mapped(id) = emit_vector_math(instr.math(), in, target_);
    else if (instr.op == Op::check && mask_.exists() && is_vector(in[0]))
      to.check(in[0] | !mask_, in[1], in[2], from.checks[instr.immediate]);
    else
      copy(id);
  }

  // The lanes step together. One that leaves is masked off, and the loop ends with the last.
  void rewrite_open_loop(Id id) {
    const Value outer_mask = mask_;
    const Address outer_running =
        std::exchange(running_, {to.allocate(bool_, lanes_), affine(to.lane_index(lanes_))});
    to.store(running_, mask_.exists() ? mask_ : to.constant(true, bool_));
    const Instr& loop = from[id];
    to.loop(LoopKind::open, mapped(loop.operands[0]), mapped(loop.operands[1]), loop.step(),
            [&](Value counter) {
              mask_ = to.load(running_);
              inline_block(loop.body, {&counter, 1});
            });
    running_ = outer_running;
    mask_ = outer_mask;
  }

  void leave_in_lanes(Value condition) {
    mask_ = mask_ & !condition;
    to.store(running_, mask_);
    to.leave_if(!to.reduce_lanes(Reduction::max, mask_));
  }

  void rewrite_access(Id id, const Instr& instr) {
    Address address = address_of(instr);
    Value mask = mask_;
    const bool is_in_open_loop = running_.buffer.exists();
    if (inside_[instr.operands[0]]) {  // each lane has its own copy, and they are interleaved
      // A mask would keep a variable out of registers. But a lane that has left may index anything.
      if (!is_in_open_loop || address.index.is_constant()) mask = {};
      address.index = address.index * lanes_ + affine(to.lane_index(lanes_));
    }
    if (instr.op == Op::load) {
      mapped(id) = to.load(address, mask);
      return;
    }
    Value value = mapped(instr.operands[1]);
    if (is_in_open_loop && !mask.exists())
      value = select(mask_, value, instr.op == Op::store ? to.load(address) : identity_for(instr));
    if (instr.op == Op::store) return to.store(address, value, mask);

    const auto is_varying = [&](const Term& term) {
      return to.function()[term.value].type.is_vector();
    };
    if (std::ranges::any_of(address.index.terms, is_varying))
      return to.accumulate(instr.reduction(), address, value, mask);
    const Value terms =
        mask.exists() ? select(mask, value, identity_for(instr)) : to.splat(value, lanes_);
    if (const Accumulator* accumulator = accumulator_of(instr))
      to.accumulate(instr.reduction(), accumulator->lanes, terms);
    else
      to.accumulate(instr.reduction(), address, to.reduce_lanes(instr.reduction(), terms));
  }

  Target target_;
  ValueTable<VectorWidth> widths_;

  // The strip being written.
  ValueTable<bool> inside_;
  int lanes_ = 1;
  Value mask_;
  Address running_;  // the lanes that have yet to leave the innermost open loop, if there is one
  std::vector<Accumulator> accumulators_;
};

}  // namespace

Function vectorize(const Function& kernel, const Target& target) {
  return Vectorizer(kernel, target).run();
}

}  // namespace cotan::detail
