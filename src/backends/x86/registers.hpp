// Gives the values of straight code registers, in one pass. When they run out, the value that is
// next needed latest goes to memory, which for straight code is nearly the best that can be done.
#pragma once

#include "backends/x86/encoder.hpp"
#include "loops/loops.hpp"

namespace cotan::detail::x86 {

/// It points into the memory for spills, which start just below it so that more have short offsets.
inline constexpr Gpr spill_base = Gpr::rbp;
inline constexpr std::int32_t spill_bias = 128;

class Registers {
 public:
  /// The two above these are left for temporaries.
  static constexpr int count = 14;

  Registers(const loops::Function& kernel, Encoder& out);

  /// Each instruction starts with this, and ends with `finish`.
  void start(const loops::Instr& instr);
  /// Where an operand is now. In memory, it takes 8 bytes.
  Place place_of(loops::Id value);
  /// The same, but in a register if it will soon be needed again.
  Place operand(loops::Id value);
  Xmm in_register(loops::Id value);
  /// Whether this instruction is the last to use it.
  [[nodiscard]] bool dies(loops::Id value) const { return states_[value].next_use == never; }
  [[nodiscard]] bool is_in_register(loops::Id value) const { return states_[value].reg >= 0; }

  /// A register that no operand is in.
  Xmm fresh();
  /// One for a result that is written only after the operands are read.
  Xmm for_result(const loops::Instr& instr);
  /// Notes that a value is in this register from now on.
  void define(loops::Id value, Xmm reg);
  /// Before a call, which may overwrite every register.
  void save_all();
  void finish(const loops::Instr& instr);

 private:
  static constexpr std::uint32_t never = ~0U;
  static constexpr auto nothing = static_cast<loops::Id>(~0U);

  struct State {
    std::uint32_t next_use = never;
    std::int32_t slot = -1;  // among the spills, or for a constant, its offset
    std::int8_t reg = -1;
  };

  void evict(Xmm reg);

  const loops::Function& kernel_;
  Encoder& out_;
  loops::ValueTable<State> states_;
  std::vector<std::uint32_t> uses_after_;  // for each operand, last first: its value's next use
  loops::Id holders_[count];
  unsigned pinned_ = 0;
  std::uint32_t now_ = 0;
  std::int32_t slots_ = 0;
  std::vector<std::int32_t> free_slots_;
};

}  // namespace cotan::detail::x86
