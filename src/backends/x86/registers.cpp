#include "backends/x86/registers.hpp"

#include "core/error.hpp"

#include <algorithm>

namespace cotan::detail::x86 {
namespace {

using namespace loops;

constexpr Opcode load_low{1, 3, 0x10}, store_low{1, 3, 0x11};  // vmovsd
constexpr std::uint32_t soon = 24;

}  // namespace

Registers::Registers(const Function& kernel, Encoder& out)
    : kernel_(kernel), out_(out), states_(kernel) {
  std::ranges::fill(holders_, nothing);
  const std::vector<Id>& instrs = kernel[entry_block].instrs;
  for (auto at = static_cast<std::uint32_t>(instrs.size()); at-- > 0;) {
    const auto& operands = kernel[instrs[at]].operands;
    for (std::size_t i = operands.size(); i-- > 0;)
      uses_after_.push_back(std::exchange(states_[operands[i]].next_use, at));
  }
}

void Registers::start(const Instr& instr) {
  for (const Id operand : instr.operands) {
    State& state = states_[operand];
    state.next_use = uses_after_.back();
    uses_after_.pop_back();
    if (state.reg >= 0) pinned_ |= 1U << state.reg;
  }
}

Place Registers::place_of(Id value) {
  State& state = states_[value];
  if (state.reg >= 0) return Place::of(state.reg);
  const Instr& instr = kernel_[value];
  if (instr.op != Op::constant)
    return Place::at(spill_base, std::int64_t{8} * state.slot - spill_bias);
  if (state.slot == -1)  // a true bool is all ones
    state.slot =
        out_.constant(instr.type.dtype == bool_ ? -instr.immediate : instr.immediate).offset;
  return {Place::Kind::constant, 0, state.slot};
}

Place Registers::operand(Id value) {
  const bool is_worth_loading =
      kernel_[value].op != Op::constant && !dies(value) && states_[value].next_use - now_ < soon;
  return is_worth_loading ? Place::of(in_register(value)) : place_of(value);
}

Xmm Registers::in_register(Id value) {
  if (is_in_register(value)) return states_[value].reg;
  const Xmm reg = fresh();
  out_.vex(load_low, reg, 0, place_of(value));
  define(value, reg);
  return reg;
}

Xmm Registers::fresh() {
  Xmm best = -1;
  std::uint64_t latest = 0;
  for (Xmm reg = 0; reg < count; ++reg) {
    if ((pinned_ >> reg) % 2 == 1) continue;
    // One that is in memory already costs no store, so it may go somewhat earlier.
    std::uint64_t distance = ~std::uint64_t{0};
    if (const Id holder = holders_[reg]; holder != nothing)
      distance =
          std::uint64_t{states_[holder].next_use - now_} * (states_[holder].slot != -1 ? 2 : 1);
    if (best < 0 || distance > latest) std::tie(best, latest) = std::pair(reg, distance);
  }
  evict(best);
  pinned_ |= 1U << best;
  return best;
}

Xmm Registers::for_result(const Instr& instr) {
  for (const Id operand : instr.operands)
    if (dies(operand) && is_in_register(operand)) return states_[operand].reg;
  return fresh();
}

void Registers::define(Id value, Xmm reg) {
  if (holders_[reg] != nothing) states_[holders_[reg]].reg = -1;
  holders_[reg] = value;
  states_[value].reg = static_cast<std::int8_t>(reg);
}

void Registers::evict(Xmm reg) {
  const Id value = std::exchange(holders_[reg], nothing);
  if (value == nothing) return;
  State& state = states_[value];
  state.reg = -1;
  if (state.slot != -1 || dies(value)) return;
  if (free_slots_.empty()) free_slots_.push_back(slots_++);
  if (slots_ > kernel_.spills) bug("more values are alive than were counted");
  state.slot = free_slots_.back();
  free_slots_.pop_back();
  out_.vex(store_low, reg, 0, place_of(value));
}

void Registers::save_all() {
  for (Xmm reg = 0; reg < count; ++reg) evict(reg);
}

void Registers::finish(const Instr& instr) {
  for (const Id operand : instr.operands) {
    State& state = states_[operand];
    if (!dies(operand)) continue;
    if (state.reg >= 0) holders_[std::exchange(state.reg, -1)] = nothing;
    if (state.slot >= 0) free_slots_.push_back(std::exchange(state.slot, -1));
  }
  pinned_ = 0;
  ++now_;
}

}  // namespace cotan::detail::x86
