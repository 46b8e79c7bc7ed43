#include "loops/rewriter.hpp"

namespace cotan::detail::loops {

Function Rewriter::run() {
  copy_parameters();
  inline_block(entry_block);
  return to.finish();
}

void Rewriter::copy_parameters() {
  for (const Id id : from.parameters()) mapped(id) = to.parameter(from[id].type, from[id].size());
}

void Rewriter::inline_block(BlockId block, std::span<const Value> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    mapped(from[block].arguments[i]) = arguments[i];
  for (const Id id : from[block].instrs) rewrite(id);
}

Affine Rewriter::mapped(const Affine& index) {
  Affine result{index.offset};
  for (const Term& term : index.terms)
    result = std::move(result) + affine(mapped(term.value)) * term.stride;
  return result;
}

Values Rewriter::operands_of(const Instr& instr) {
  Values operands;
  for (const Id id : instr.operands) operands.push_back(mapped(id));
  return operands;
}

void Rewriter::copy(Id id) { mapped(id) = rebuilt(from[id]); }

Value Rewriter::rebuilt(const Instr& instr) {
  const Values in = operands_of(instr);
  const Value mask = instr.has_mask() ? in.back() : Value{};
  const Type type = instr.type;
  switch (instr.op) {
    case Op::constant:
      return to.constant(from_bits(instr.immediate, type.dtype), type.dtype, type.lanes);
    case Op::size: return to.size(instr.size());
    case Op::lane_index: return to.lane_index(type.lanes);
    case Op::splat: return to.splat(in[0], type.lanes);
    case Op::first_lanes: return to.first_lanes(in[0], type.lanes);
    case Op::reduce_lanes: return to.reduce_lanes(instr.reduction(), in[0]);
    case Op::offset: return to.offset(address_of(instr), type.dtype);
    case Op::allocate: return to.allocate(type.dtype, instr.size(), instr.space());
    case Op::load: return to.load(address_of(instr), mask);
    case Op::store: to.store(address_of(instr), in[1], mask); break;
    case Op::accumulate: to.accumulate(instr.reduction(), address_of(instr), in[1], mask); break;
    case Op::atomic: to.atomic(instr.reduction(), address_of(instr), in[1]); break;
    case Op::copy: to.copy(in[0], in[1], instr.size(), instr.kind != 0); break;
    case Op::thread_index:
    case Op::block_index: return to.position(instr.op);
    case Op::barrier: to.barrier(); break;
    case Op::shuffle: return to.shuffle(in[0], static_cast<int>(instr.immediate));
    case Op::check: to.check(in[0], in[1], in[2], from.checks[instr.immediate]); break;
    case Op::buffer_at: return to.buffer_at(in[0], type.dtype);
    case Op::leave: to.leave_if(in[0]); break;
    case Op::failed: return to.has_failed();
    case Op::call: return to.call(from.callees[instr.immediate], type.dtype, in);
    case Op::launch: to.launch(instr.immediate, in); break;
    case Op::branch: to.branch(in[0], [&] { inline_block(instr.body); }); break;
    case Op::loop:
      to.loop(instr.loop_kind(), in[0], in[1], instr.step(),
              [&](Value counter) { inline_block(instr.body, {&counter, 1}); });
      break;
    case Op::product:
    case Op::tiled_product:
      to.product(instr.op, from.products[instr.immediate], in,
                 [&](std::span<const Value> arguments) { inline_block(instr.body, arguments); });
      break;
    default: return to.pure(instr.op, type.dtype, in, instr.kind);
  }
  return {};
}

}  // namespace cotan::detail::loops
