// A float is in the low lane of its register, and a bool is 64 equal bits there.
#include "backends/x86/assemble.hpp"

#include "backends/x86/registers.hpp"
#include "core/error.hpp"
#include "loops/evaluate.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

namespace cotan::detail {
namespace x86 {
namespace {

using namespace loops;

constexpr Xmm spare = Registers::count, other_spare = spare + 1;
constexpr Gpr table = Gpr::rbx;
constexpr Gpr buffer_registers[] = {Gpr::r12, Gpr::r13, Gpr::r14, Gpr::r15};

constexpr Opcode move{1, 0, 0x28}, bits_and{1, 0, 0x54}, bits_or{1, 0, 0x56}, bits_xor{1, 0, 0x57};
constexpr Opcode blend{3, 1, 0x4B}, repeat_low{1, 2, 0x12}, from_gpr{1, 1, 0x6E, true},
    to_gpr{1, 1, 0x7E};
enum Predicate : std::uint8_t { equal = 0, less = 1, less_equal = 2, unordered = 3, not_equal = 4 };

// The form of an op on one f32 or one f64.
Opcode scalar(std::uint8_t byte, DType dtype) {
  return {1, static_cast<std::uint8_t>(dtype == f32 ? 2 : 3), byte};
}

struct SineAndCosine {
  double sine, cosine;  // the calling convention returns them in xmm0 and xmm1
};
SineAndCosine sine_and_cosine(double x) {
  SineAndCosine both{};
  sincos(x, &both.sine, &both.cosine);
  return both;
}

class Assembler {
 public:
  explicit Assembler(const Function& kernel)
      : kernel_(kernel), registers_(kernel, out), is_done_(kernel) {
    pair_sines_with_cosines();
    enter();
    for (const Id id : kernel[entry_block].instrs) {
      const Instr& instr = kernel[id];
      registers_.start(instr);
      if (instr.op != Op::constant && !is_done_[id]) write(id, instr);
      registers_.finish(instr);
    }
    leave();
    write_repairs();
  }

  Encoder out;

 private:
  // A `scale` whose product is NaN jumps to one of these, far from the usual path.
  struct Repair {
    std::size_t jump_end;
    DType dtype;
    Xmm result;
    Place factors[2];
  };

  void pair_sines_with_cosines() {
    std::unordered_map<Id, Id> first_on;
    for (const Id id : kernel_[entry_block].instrs) {
      const Instr& instr = kernel_[id];
      if (instr.op != Op::math || (instr.math() != Math::sin && instr.math() != Math::cos))
        continue;
      const auto [first, is_new] = first_on.try_emplace(instr.operands[0], id);
      if (!is_new && kernel_[first->second].math() != instr.math())
        partners_.emplace(first->second, id);
    }
  }

  // The busiest buffers keep a register. Six pushes and one more leave the stack aligned for calls.
  void enter() {
    for (const Gpr reg : {table, spill_base, Gpr::r12, Gpr::r13, Gpr::r14, Gpr::r15, Gpr::rax})
      out.push(reg);
    out.plain({0x8B}, true, table, Place::of(static_cast<int>(Gpr::rdi)));
    std::vector<Id> busiest = kernel_.parameters();
    for (std::size_t i = 0; i < busiest.size(); ++i)
      buffers_[busiest[i]].position = static_cast<std::int64_t>(i);
    out.plain({0x8B}, true, spill_base, entry_of(busiest.back()));
    out.plain({0x83}, true, static_cast<Gpr>(5), Place::of(static_cast<int>(spill_base)));  // sub
    out.bytes({static_cast<unsigned>(-spill_bias)});

    for (const Instr& instr : kernel_.instrs)
      if (instr.is_access()) ++buffers_[instr.operands[0]].uses;
    std::ranges::stable_sort(busiest, std::greater<>(), [&](Id id) { return buffers_[id].uses; });
    for (std::size_t i = 0; i < std::min(busiest.size(), std::size(buffer_registers)); ++i)
      out.plain({0x8B}, true, buffers_[busiest[i]].reg = buffer_registers[i], entry_of(busiest[i]));
  }

  void leave() {
    for (const Gpr reg : {Gpr::rax, Gpr::r15, Gpr::r14, Gpr::r13, Gpr::r12, spill_base, table})
      out.pop(reg);
    out.bytes({0xC3});
  }

  Place entry_of(Id buffer) { return Place::at(table, 8 * buffers_[buffer].position); }

  Place element_of(const Instr& access) {
    const Gpr base = buffers_[access.operands[0]].reg;
    if (base == Gpr::rdi) out.plain({0x8B}, true, base, entry_of(access.operands[0]));
    return Place::at(base, kernel_.index_of(access).offset.value() * itemsize(access.type.dtype));
  }

  Place constant(std::uint64_t bits) {
    const auto found = constants_.find(bits);
    return found != constants_.end() ? found->second
                                     : constants_.emplace(bits, out.constant(bits)).first->second;
  }

  void write(Id id, const Instr& instr) {
    const DType dtype = instr.type.dtype;
    const std::uint64_t sign = std::uint64_t{1} << (8 * itemsize(dtype) - 1);
    switch (instr.op) {
      case Op::load: return load(id, instr);
      case Op::store: return store(instr);
      case Op::add: return binary(id, instr, scalar(0x58, dtype), true);
      case Op::multiply: return binary(id, instr, scalar(0x59, dtype), true);
      case Op::subtract: return binary(id, instr, scalar(0x5C, dtype), false);
      case Op::divide: return binary(id, instr, scalar(0x5E, dtype), false);
      case Op::scale: return scale(id, instr);
      case Op::multiply_add: return multiply_add(id, instr);
      case Op::negate: return masked(id, instr, bits_xor, sign);
      case Op::abs: return masked(id, instr, bits_and, sign - 1);
      case Op::sqrt: return unary(id, instr, scalar(0x51, dtype));
      case Op::rint: return round(id, instr, 8);
      case Op::floor: return round(id, instr, 9);
      case Op::ceil: return round(id, instr, 10);
      case Op::trunc: return round(id, instr, 11);
      case Op::min: return extreme(id, instr, 0x5D);
      case Op::max: return extreme(id, instr, 0x5F);
      case Op::bit_and: return logic(id, instr, bits_and);
      case Op::bit_or: return logic(id, instr, bits_or);
      case Op::bit_xor: return logic(id, instr, bits_xor);
      case Op::equal: return comparison(id, instr, equal);
      case Op::not_equal: return comparison(id, instr, not_equal);
      case Op::less: return comparison(id, instr, less);
      case Op::less_equal: return comparison(id, instr, less_equal);
      case Op::select: return select(id, instr);
      case Op::convert:
        if (dtype_of(instr.operands[0]) == bool_)
          return masked(id, instr, bits_and, to_bits(1, dtype));
        return unary(id, instr, scalar(0x5A, dtype_of(instr.operands[0])));
      case Op::math: return call(id, instr);
      default: bug(fmt::format("the assembler has no {}", name_of(instr.op)));
    }
  }

  [[nodiscard]] DType dtype_of(Id value) const { return kernel_[value].type.dtype; }

  // Writes the op into a register for the result.
  void finish_with(Id id, Opcode op, Xmm first, Place second, int immediate = -1) {
    const Xmm result = registers_.for_result(kernel_[id]);
    out.vex(op, result, first, second, immediate);
    registers_.define(id, result);
  }

  void load(Id id, const Instr& instr) {
    const Xmm result = registers_.fresh();
    if (instr.type.dtype != bool_) {
      out.vex(scalar(0x10, instr.type.dtype), result, 0, element_of(instr));
    } else {
      out.plain({0x0F, 0xB6}, false, Gpr::rax, element_of(instr));  // movzx
      out.plain({0xF7}, true, static_cast<Gpr>(3), Place::of(0));   // neg rax
      out.vex(from_gpr, result, 0, Place::of(0));
    }
    registers_.define(id, result);
  }

  void store(const Instr& instr) {
    const Xmm value = registers_.in_register(instr.operands[1]);
    if (instr.type.dtype != bool_)
      return out.vex(scalar(0x11, instr.type.dtype), value, 0, element_of(instr));
    out.vex(to_gpr, value, 0, Place::of(0));
    out.bytes({0x24, 1});  // and al, 1
    out.plain({0x88}, false, Gpr::rax, element_of(instr));
  }

  // Only the second may be in memory.
  std::pair<Xmm, Place> two_operands(Id a, Id b, bool commutes) {
    if (commutes && !registers_.is_in_register(a) &&
        (registers_.is_in_register(b) || registers_.dies(a)))
      std::swap(a, b);
    const Xmm first = registers_.in_register(a);
    return {first, registers_.operand(b)};
  }

  void binary(Id id, const Instr& instr, Opcode op, bool commutes) {
    const auto [first, second] = two_operands(instr.operands[0], instr.operands[1], commutes);
    finish_with(id, op, first, second);
  }

  void unary(Id id, const Instr& instr, Opcode op, int immediate = -1) {
    const Xmm x = registers_.in_register(instr.operands[0]);
    finish_with(id, op, x, Place::of(x), immediate);
  }

  void round(Id id, const Instr& instr, int mode) {
    unary(id, instr, {3, 1, static_cast<std::uint8_t>(instr.type.dtype == f32 ? 0x0A : 0x0B)},
          mode);
  }

  void masked(Id id, const Instr& instr, Opcode op, std::uint64_t mask) {
    finish_with(id, op, registers_.in_register(instr.operands[0]), constant(mask));
  }

  // These read 16 bytes, so neither operand may be a spill.
  void logic(Id id, const Instr& instr, Opcode op) {
    const Xmm a = registers_.in_register(instr.operands[0]),
              b = registers_.in_register(instr.operands[1]);
    finish_with(id, op, a, Place::of(b));
  }

  void compare(Xmm result, DType dtype, Xmm a, Place b, Predicate predicate) {
    out.vex(scalar(0xC2, dtype), result, a, b, predicate);
    if (dtype == f32) out.vex(repeat_low, result, 0, Place::of(result));
  }

  void comparison(Id id, const Instr& instr, Predicate predicate) {
    const auto [first, second] = two_operands(instr.operands[0], instr.operands[1], false);
    const Xmm result = registers_.for_result(instr);
    compare(result, dtype_of(instr.operands[0]), first, second, predicate);
    registers_.define(id, result);
  }

  void select(Id id, const Instr& instr) {
    const Xmm mask = registers_.in_register(instr.operands[0]);
    const Xmm yes = registers_.in_register(instr.operands[1]),
              no = registers_.in_register(instr.operands[2]);
    finish_with(id, blend, no, Place::of(yes), mask << 4);
  }

  // The instruction gives the second operand if either is NaN.
  void extreme(Id id, const Instr& instr, std::uint8_t byte) {
    const auto [first, second] = two_operands(instr.operands[0], instr.operands[1], false);
    out.vex(scalar(byte, instr.type.dtype), spare, first, second);
    compare(other_spare, instr.type.dtype, first, Place::of(first), unordered);
    finish_with(id, blend, spare, Place::of(first), other_spare << 4);
  }

  void scale(Id id, const Instr& instr) {
    const DType dtype = instr.type.dtype;
    const auto [first, second] = two_operands(instr.operands[0], instr.operands[1], true);
    const Xmm result = registers_.fresh();
    out.vex(scalar(0x59, dtype), result, first, second);
    out.vex({1, static_cast<std::uint8_t>(dtype == f32 ? 0 : 1), 0x2E}, result, 0,
            Place::of(result));  // vucomis
    repairs_.push_back({out.jump({0x0F, 0x8A}), dtype, result, {Place::of(first), second}});  // jp
    registers_.define(id, result);
  }

  void write_repairs() {
    for (const auto& [jump_end, dtype, result, factors] : repairs_) {
      out.aim(jump_end, out.size());
      for (const Place factor : factors) {
        out.vex(bits_xor, spare, spare, Place::of(spare));
        out.vex(scalar(0xC2, dtype), spare, spare, factor, not_equal);
        out.vex(bits_and, result, result, Place::of(spare));
      }
      out.aim(out.jump({0xE9}), jump_end);
    }
  }

  // The instruction overwrites the addend in its 231 form, and a factor in its 213 form.
  void multiply_add(Id id, const Instr& instr) {
    Id a = instr.operands[0], b = instr.operands[1];
    const Id c = instr.operands[2];
    const auto is_free = [&](Id value) {
      return registers_.dies(value) && registers_.is_in_register(value);
    };
    const auto form = [&](std::uint8_t byte) {
      return Opcode{2, 1, byte, instr.type.dtype == f64};
    };
    if (is_free(b)) std::swap(a, b);
    if (!is_free(c) && is_free(a)) {
      const Xmm result = registers_.in_register(a), factor = registers_.in_register(b);
      out.vex(form(0xA9), result, factor, registers_.operand(c));
      return registers_.define(id, result);
    }
    const auto [first, second] = two_operands(a, b, true);
    const Xmm result = is_free(c) ? registers_.in_register(c) : registers_.fresh();
    if (!is_free(c)) copy_to(result, c);
    out.vex(form(0xB9), result, first, second);
    registers_.define(id, result);
  }

  void copy_to(Xmm reg, Id value) {
    const Place place = registers_.place_of(value);
    out.vex(place.is_register() ? move : scalar(0x10, f64), reg, 0, place);
  }

  // As in the interpreter, an f32 function is the f64 one, rounded.
  void call(Id id, const Instr& instr) {
    const bool is_narrow = instr.type.dtype == f32;
    const auto convert = [&](DType from, Xmm to, Xmm x) {
      if (is_narrow)
        out.vex(scalar(0x5A, from), to, x, Place::of(x));
      else if (to != x)
        out.vex(move, to, 0, Place::of(x));
    };
    const int count = static_cast<int>(instr.operands.size());
    for (int i = 0; i < count; ++i) copy_to(spare + i, instr.operands[i]);
    registers_.save_all();
    for (int i = 0; i < count; ++i) convert(f32, i, spare + i);

    const auto partner = partners_.find(id);
    const Bits function = partner != partners_.end() ? pack(&sine_and_cosine)
                                                     : pack(definition_of(instr.math()).evaluate);
    out.plain({0xFF}, false, static_cast<Gpr>(2), constant(function));  // call
    convert(f64, 0, 0);
    if (partner == partners_.end()) return registers_.define(id, 0);
    convert(f64, 1, 1);
    const bool is_sine = instr.math() == Math::sin;
    registers_.define(id, is_sine ? 0 : 1);
    registers_.define(partner->second, is_sine ? 1 : 0);
    is_done_[partner->second] = true;
  }

  struct BufferState {
    std::int64_t position = 0, uses = 0;
    Gpr reg = Gpr::rdi;  // which is loaded anew for each access
  };

  const Function& kernel_;
  Registers registers_;
  ValueTable<bool> is_done_;
  std::unordered_map<Id, BufferState> buffers_;
  std::unordered_map<Id, Id> partners_;
  std::map<std::uint64_t, Place> constants_;
  std::vector<Repair> repairs_;
};

}  // namespace
}  // namespace x86

AssembledKernel::AssembledKernel(const loops::Function& kernel) {
  const x86::Encoder out = std::move(x86::Assembler(kernel).out);
  if (out.size() > INT32_MAX / 2)
    fail("this program is too long: its scalar code takes more than 1 GiB");
  const std::size_t start = (out.constants().size() * sizeof(std::uint64_t) + 4095) / 4096 * 4096;
  mapped_bytes_ = start + out.size();
  mapping_ =
      mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping_ == MAP_FAILED) fail("out of memory for {} bytes of machine code", mapped_bytes_);
  std::uint8_t* code = static_cast<std::uint8_t*>(mapping_) + start;
  std::ranges::copy(out.constants(), std::reverse_iterator(reinterpret_cast<std::uint64_t*>(code)));
  std::ranges::copy(out.code(), code);
  code_ = {code, out.size()};
  if (mprotect(mapping_, mapped_bytes_, PROT_READ | PROT_EXEC) == 0) return;
  munmap(mapping_, mapped_bytes_);
  fail("this system does not let a process make machine code");
}

AssembledKernel::~AssembledKernel() { munmap(mapping_, mapped_bytes_); }

}  // namespace cotan::detail
