// The few x86-64 instructions that straight scalar code needs, as bytes. Vector ones use VEX.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

namespace cotan::detail::x86 {

enum class Gpr : std::uint8_t { rax = 0, rbx = 3, rbp = 5, rdi = 7, r12 = 12, r13, r14, r15 };
using Xmm = int;

/// An xmm register, memory at a register plus an offset, or an entry of the constants.
struct Place {
  enum class Kind : std::uint8_t { xmm, memory, constant };

  Kind kind;
  std::uint8_t number;
  std::int32_t offset = 0;

  static Place of(Xmm reg) { return {Kind::xmm, static_cast<std::uint8_t>(reg)}; }
  static Place at(Gpr base, std::int64_t bytes) {
    return {Kind::memory, static_cast<std::uint8_t>(base), static_cast<std::int32_t>(bytes)};
  }
  [[nodiscard]] bool is_register() const { return kind == Kind::xmm; }
};

/// An opcode with its map (1 for 0F, 2 for 0F38, 3 for 0F3A) and prefix (1 for 66, 2 for F3, 3 for
/// F2).
struct Opcode {
  std::uint8_t map, prefix, byte;
  bool is_wide = false;
};

/// Code, which follows its constants in memory.
class Encoder {
 public:
  /// Sixteen bytes: `bits`, twice.
  Place constant(std::uint64_t bits) {
    constants_.insert(constants_.end(), 2, bits);
    return {Place::Kind::constant, 0, -static_cast<std::int32_t>(constants_.size() * sizeof bits)};
  }

  /// `reg = op(first, second)`. An op of one operand has 0 for `first`.
  void vex(Opcode op, Xmm reg, Xmm first, Place second, int immediate = -1) {
    const unsigned inverted_reg = reg < 8 ? 0x80 : 0, tail = (~first & 15) << 3 | op.prefix;
    if (op.map == 1 && !op.is_wide && second.number < 8)
      bytes({0xC5, inverted_reg | tail});
    else
      bytes({0xC4, inverted_reg | 0x40 | (second.number < 8 ? 0x20 : 0) | op.map,
             (op.is_wide ? 0x80 : 0) | tail});
    bytes({op.byte});
    operand(reg, second, immediate >= 0 ? 1 : 0);
    if (immediate >= 0) bytes({static_cast<unsigned>(immediate)});
  }

  /// An instruction on general registers. `reg` may also be an extension of the opcode.
  void plain(std::initializer_list<unsigned> opcode, bool is_wide, Gpr reg, Place other) {
    const auto number = static_cast<unsigned>(reg);
    const unsigned rex = (is_wide ? 8 : 0) | (number >> 3) << 2 | other.number >> 3;
    if (rex != 0) bytes({0x40 | rex});
    bytes(opcode);
    operand(static_cast<int>(number), other, 0);
  }

  void push(Gpr reg) { short_form(0x50, reg); }
  void pop(Gpr reg) { short_form(0x58, reg); }

  /// A jump, given its opcode, whose target is set later. Gives where it ends.
  std::size_t jump(std::initializer_list<unsigned> opcode) {
    bytes(opcode);
    word(0);
    return size();
  }
  void aim(std::size_t jump_end, std::size_t target) {
    const auto distance = static_cast<std::int32_t>(target - jump_end);
    std::memcpy(&code_[jump_end - sizeof distance], &distance, sizeof distance);
  }

  void bytes(std::initializer_list<unsigned> values) {
    for (const unsigned value : values) code_.push_back(static_cast<std::uint8_t>(value));
  }

  [[nodiscard]] std::size_t size() const { return code_.size(); }
  [[nodiscard]] const std::vector<std::uint8_t>& code() const { return code_; }
  /// They are to be laid out from the code's start downwards.
  [[nodiscard]] const std::vector<std::uint64_t>& constants() const { return constants_; }

 private:
  void word(std::uint32_t value) { bytes({value, value >> 8, value >> 16, value >> 24}); }

  void short_form(unsigned opcode, Gpr reg) {
    if (static_cast<unsigned>(reg) >= 8) bytes({0x41});
    bytes({opcode + static_cast<unsigned>(reg) % 8});
  }

  // The ModRM byte and what follows it. `trailing` bytes come after that.
  void operand(int reg, Place place, std::size_t trailing) {
    const unsigned fields = (reg & 7) << 3 | (place.number & 7);
    if (place.is_register()) return bytes({0xC0 | fields});
    if (place.kind == Place::Kind::constant) {
      bytes({fields | 5});
      return word(static_cast<std::uint32_t>(place.offset - size() - 4 - trailing));
    }
    const bool is_near = place.offset >= -128 && place.offset < 128;
    bytes({(is_near ? 0x40 : 0x80) | fields});
    if ((place.number & 7) == 4) bytes({0x24});
    is_near ? bytes({static_cast<unsigned>(place.offset)}) : word(place.offset);
  }

  std::vector<std::uint8_t> code_;
  std::vector<std::uint64_t> constants_;
};

}  // namespace cotan::detail::x86
