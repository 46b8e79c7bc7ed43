#include "compile/gpu/sides.hpp"

#include "compile/work.hpp"

#include <algorithm>
#include <set>

namespace cotan::detail {
namespace {

using namespace loops;

// In units of `work_of`: about what one thread does in the time that a launch takes.
constexpr double work_of_a_launch = 1024;
constexpr double most_lane_scratch = 1 << 30;

// What it would take to run a block on one thread.
struct Demand {
  double widest = 0;  // the most work in anything that could use many threads
  double scratch = 0;
  bool needs_host = false;
};

class Chooser {
 public:
  Chooser(const Program& program, const GpuTarget& target)
      : sides(program.host),
        program_(program),
        host_(program.host),
        target_(target),
        is_fetched_(host_) {
    place_control(entry_block);
    sides.host_reaches_into_tapes = reaches_into_tapes(entry_block);
    place_calls(entry_block);
    do {
      has_changed_ = false;
      propagate(entry_block);
    } while (has_changed_);
  }

  Sides sides;

 private:
  [[nodiscard]] double lanes_of(const Instr& loop) const {
    return target_.typical(*host_.extent_of(loop));
  }

  void add_scratch(const Instr& instr, Demand& demand) const {
    if (instr.op != Op::allocate) return;
    const Dim bytes = instr.size() * itemsize(instr.type.dtype);
    if (!known_at_most(bytes, always_private_bytes)) demand.scratch += target_.typical(bytes);
  }

  [[nodiscard]] Demand demand_of(BlockId block) const {
    Demand demand;
    const auto widen = [&](double work) { demand.widest = std::max(demand.widest, work); };
    for (const Id id : host_[block].instrs) {
      const Instr& instr = host_[id];
      add_scratch(instr, demand);
      if (instr.op == Op::call)
        demand.needs_host |= host_.callees[instr.immediate].kind == Callee::Kind::effect;
      if (instr.op == Op::copy) widen(2 * target_.typical(instr.size()));
      if (instr.op == Op::launch) {
        const Function& kernel = program_.kernels[instr.immediate];
        widen(target_.typical(work_of(kernel, entry_block)));
        kernel.walk(entry_block, [&](Id, const Instr& inner) { add_scratch(inner, demand); });
      }
      if (!instr.has_body()) continue;
      const Demand inner = demand_of(instr.body);
      widen(instr.is_loop(LoopKind::lanes)
                ? lanes_of(instr) * (inner.widest + target_.typical(work_of(host_, instr.body)))
                : inner.widest);
      demand.scratch += inner.scratch;
      demand.needs_host |= inner.needs_host;
    }
    return demand;
  }

  // A kernel whose tapes did not fit runs again, after what it updates in place is restored. That
  // takes the size of the memory, which is not known for a slice of an outer loop's tape.
  [[nodiscard]] bool can_run_again(BlockId block) const {
    const ValueTable<bool> inside = defined_in(host_, block);
    std::set<Id> read, written;
    const auto note = [&](Id buffer, bool writes) {
      const Id base = host_.base_of(buffer);
      if (host_[base].op == Op::buffer_at && !inside[buffer])
        (writes ? written : read).insert(base);
    };
    host_.walk(block, [&](Id, const Instr& instr) {
      for (std::size_t i = 0; i < instr.operands.size(); ++i) {
        if (!host_[instr.operands[i]].type.is_buffer() || instr.op == Op::offset) continue;
        note(instr.operands[i], instr.writes() && i == 0);
        if (instr.op != Op::launch) continue;
        const Function& kernel = program_.kernels[instr.immediate];
        note(instr.operands[i], kernel[kernel.parameters()[i]].type.form == Form::buffer);
      }
    });
    return std::ranges::none_of(written, [&](Id base) { return read.contains(base); });
  }

  // The calls around a loop that the host runs must be the host's too.
  [[nodiscard]] bool calls_outside_loops(BlockId block) const {
    return std::ranges::any_of(host_[block].instrs, [&](Id id) {
      return host_[id].op == Op::call ||
             (host_[id].op == Op::branch && calls_outside_loops(host_[id].body));
    });
  }

  [[nodiscard]] Side side_of_control(const Instr& instr) const {
    const Demand demand = demand_of(instr.body);
    if (demand.needs_host || (host_.has(Op::call, instr.body) && !can_run_again(instr.body)))
      return Side::host;
    if (instr.is_loop(LoopKind::lanes) && lanes_of(instr) > 1)
      return demand.widest <= lanes_of(instr) * work_of_a_launch &&
                     demand.scratch * lanes_of(instr) <= most_lane_scratch
                 ? Side::lanes
                 : Side::host;
    if (instr.op == Op::branch && calls_outside_loops(instr.body)) return Side::host;
    return demand.widest <= work_of_a_launch ? Side::device : Side::host;
  }

  void place_control(BlockId block) {
    for (const Id id : host_[block].instrs) {
      const Instr& instr = host_[id];
      if (instr.has_body() && (sides[id] = side_of_control(instr)) != Side::host) {
        host_.walk(instr.body, [&](Id, const Instr& inner) {
          if (inner.is_access() && is_variable(inner.operands[0]))
            sides[inner.operands[0]] = Side::device;
        });
        continue;
      }
      if (!instr.has_body()) continue;
      for (const Id operand : instr.operands)
        is_fetched_[instr.op == Op::branch ? subject_of(operand) : operand] = true;
      place_control(instr.body);
    }
  }

  // What a condition compares with constants, so that the ways of a branch share one read.
  [[nodiscard]] Id subject_of(Id condition) const {
    const Instr& instr = host_[condition];
    if (!instr.is_pure() || instr.type.dtype != bool_) return condition;
    std::set<Id> subjects;
    for (const Id operand : instr.operands)
      if (host_[operand].op != Op::constant) subjects.insert(subject_of(operand));
    return subjects.size() == 1 ? *subjects.begin() : condition;
  }

  // Whether the host needs the address of a tape's slices.
  [[nodiscard]] bool reaches_into_tapes(BlockId block) const {
    return std::ranges::any_of(host_[block].instrs, [&](Id id) {
      const Instr& instr = host_[id];
      if (instr.has_body()) return sides[id] == Side::host && reaches_into_tapes(instr.body);
      return !instr.is_pure() && std::ranges::any_of(instr.operands, [&](Id operand) {
        return host_[host_.base_of(operand)].op == Op::buffer_at;
      });
    });
  }

  void place_calls(BlockId block) {
    for (const Id id : host_[block].instrs) {
      const Instr& instr = host_[id];
      if (instr.has_body() && sides[id] == Side::host) place_calls(instr.body);
      if (instr.op != Op::call) continue;
      if (host_.callees[instr.immediate].kind == Callee::Kind::tape &&
          !sides.host_reaches_into_tapes)
        sides[id] = Side::device;
      for (const Id operand : instr.operands) is_fetched_[operand] |= sides[id] == Side::host;
    }
  }

  [[nodiscard]] bool is_variable(Id buffer) const { return host_[buffer].allocates(Space::local); }

  void move_to_device(Id id) {
    has_changed_ |= std::exchange(sides[id], Side::device) == Side::host;
  }

  void propagate(BlockId block) {
    for (const Id id : host_[block].instrs) {
      const Instr& instr = host_[id];
      if (instr.has_body() && sides[id] == Side::host) propagate(instr.body);
      if (!instr.is_pure() && !instr.is_access() && instr.op != Op::check) continue;
      if (instr.type.is_buffer() &&
          (sides.host_reaches_into_tapes || host_[host_.base_of(id)].op != Op::buffer_at))
        continue;
      bool needs_device = instr.is_access() && !is_variable(instr.operands[0]);
      host_.for_each_use(
          instr, [&](Id use) { needs_device |= sides[use] == Side::device && !is_fetched_[use]; });
      if (!needs_device) continue;
      move_to_device(id);
      if (instr.is_access() && is_variable(instr.operands[0])) move_to_device(instr.operands[0]);
    }
  }

  const Program& program_;
  const Function& host_;
  const GpuTarget& target_;
  ValueTable<bool> is_fetched_;  // the host needs it, wherever it is computed

  bool has_changed_ = false;
};

}  // namespace

Sides choose_sides(const Program& program, const GpuTarget& target) {
  return Chooser(program, target).sides;
}

}  // namespace cotan::detail
