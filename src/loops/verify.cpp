#include "core/error.hpp"
#include "core/scalar.hpp"
#include "loops/loops.hpp"

#include <algorithm>

namespace cotan::detail::loops {
namespace {

class Verifier {
 public:
  Verifier(const Function& function, std::span<const Function> kernels, std::string_view pass)
      : function_(function), kernels_(kernels), pass_(pass), visible_(function) {}

  void verify_block(BlockId id) {
    const Block& block = function_[id];
    for (const Id argument : block.arguments) visible_[argument] = true;
    for (const Id member : block.instrs) {
      const Instr& instr = function_[member];
      function_.for_each_use(
          instr, [&](Id use) { require(visible_[use], instr, "a value out of scope"); });
      require(is_well_typed(instr), instr, "the wrong types");
      if (instr.has_body()) verify_block(instr.body);
      visible_[member] = true;
    }
    for (const Id argument : block.arguments) visible_[argument] = false;
    for (const Id member : block.instrs) visible_[member] = false;
  }

 private:
  void require(bool holds, const Instr& instr, std::string_view fault) const {
    if (!holds)
      bug(fmt::format("after {}, a {} has {} in\n{}", pass_, name_of(instr.op), fault,
                      to_string(function_)));
  }

  [[nodiscard]] bool is_well_typed(const Instr& instr) const {
    const auto in = [&](std::size_t i) { return function_[instr.operands[i]].type; };
    const Type type = instr.type, mask{bool_, Form::value, type.lanes};
    if (instr.has_index() && !has_valid_address(instr)) return false;
    if (instr.has_mask() && in(instr.operands.size() - 1) != mask) return false;
    switch (instr.op) {
      case Op::constant:
      case Op::size:
      case Op::lane_index:
      case Op::thread_index:
      case Op::block_index:
      case Op::barrier:
      case Op::offset:
      case Op::failed:
      case Op::call:
      case Op::load: return true;
      case Op::allocate: return instr.space() == Space::workspace || instr.size().is_constant();
      case Op::equal:
      case Op::not_equal:
      case Op::less:
      case Op::less_equal: return in(0) == in(1) && type == mask && in(0).lanes == type.lanes;
      case Op::select: return in(0) == mask && in(1) == type && in(2) == type;
      case Op::ldexp: return in(0) == type && in(1) == type && in(2) == mask;
      case Op::convert: return in(0).lanes == type.lanes;
      case Op::bitcast:
        return in(0).lanes == type.lanes && itemsize(in(0).dtype) == itemsize(type.dtype);
      case Op::splat: return in(0) == Type{type.dtype};
      case Op::first_lanes: return in(0) == Type{i64};
      case Op::reduce_lanes: return in(0).is_vector() && in(0).dtype == type.dtype;
      case Op::store:
      case Op::atomic:
      case Op::accumulate: return in(0).form == Form::buffer && in(1) == type;
      case Op::copy:
        return in(0).form == Form::buffer && in(1).is_buffer() && in(0).dtype == in(1).dtype;
      case Op::loop: return in(0) == Type{i64} && in(1) == Type{i64} && instr.step() > 0;
      case Op::buffer_at: return in(0) == Type{tape_dtype};
      case Op::leave:
      case Op::branch: return in(0) == Type{bool_};
      case Op::check: return in(0).dtype == bool_ && in(1).dtype == i64 && in(1) == in(2);
      case Op::launch: return matches_kernel(instr);
      case Op::product:
      case Op::tiled_product:
        return in(0).is_buffer() && in(1).is_buffer() && in(1).dtype == type.dtype;
      default:
        return std::ranges::all_of(instr.operands,
                                   [&](Id id) { return function_[id].type == type; });
    }
  }

  [[nodiscard]] bool has_valid_address(const Instr& instr) const {
    const auto is_index = [&](const Term& term) {
      const Type type = function_[term.value].type;
      return type.dtype == i64 && (type.lanes == 1 || type.lanes == instr.type.lanes);
    };
    const Type buffer = function_[instr.operands[0]].type;
    return buffer.is_buffer() && (instr.op == Op::offset || buffer.dtype == instr.type.dtype) &&
           std::ranges::all_of(function_.index_of(instr).terms, is_index);
  }

  [[nodiscard]] bool matches_kernel(const Instr& launch) const {
    if (launch.immediate >= kernels_.size()) return false;
    const Function& kernel = kernels_[launch.immediate];
    const std::size_t grid = kernel.threads > 0 ? 1 : 0;
    return std::ranges::equal(
        std::span(launch.operands).subspan(grid), kernel.parameters(),
        [&](Id argument, Id parameter) {
          const Type given = function_[argument].type, wanted = kernel[parameter].type;
          return given == wanted ||
                 (given == Type{wanted.dtype, Form::buffer} && wanted.is_buffer());
        });
  }

  const Function& function_;
  std::span<const Function> kernels_;
  std::string_view pass_;
  ValueTable<bool> visible_;
};

}  // namespace

void verify(const Function& function, std::string_view pass) {
  Verifier(function, {}, pass).verify_block(entry_block);
}

void verify(const Program& program, std::string_view pass) {
  for (const Function& kernel : program.kernels) verify(kernel, pass);
  Verifier(program.host, program.kernels, pass).verify_block(entry_block);
}

}  // namespace cotan::detail::loops
