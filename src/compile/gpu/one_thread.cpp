#include "compile/gpu/one_thread.hpp"

#include "compile/gpu/sides.hpp"

namespace cotan::detail {

using namespace loops;

constexpr std::int64_t most_private_bytes = 1 << 10;

Value Outlined::pass(Value argument) {
  arguments.push_back(argument);
  const Instr& instr = argument.instr();
  const bool has_size = instr.op == Op::allocate || instr.op == Op::argument;
  return body.parameter(instr.type, has_size ? instr.size() : Dim(0));
}

void OneThread::rewrite(Id id) {
  const Instr& instr = from[id];
  switch (instr.op) {
    case Op::allocate: mapped(id) = allocate(instr); return;
    case Op::atomic:
      return to.accumulate(instr.reduction(), address_of(instr), mapped(instr.operands[1]));
    case Op::product: return multiply(instr);
    case Op::launch:
      return OneThread(outlined.kernels[instr.immediate], outlined)
          .inline_block(entry_block, operands_of(instr));
    case Op::failed:
      mapped(id) = outlined.can_fail ? to.has_failed() : to.constant(false, bool_);
      return;
    case Op::call:
      // The lanes take their tapes from one heap in no order, so none can give any back.
      if (outlined.lanes == 1 || from.callees[instr.immediate].kind != Callee::Kind::tape_scope)
        return copy(id);
      mapped(id) = to.size(0);
      return;
    case Op::loop: {
      const bool may_leave = instr.is_loop(LoopKind::open) || instr.is_loop(LoopKind::lanes);
      return to.loop(may_leave ? LoopKind::open : LoopKind::serial, mapped(instr.operands[0]),
                     mapped(instr.operands[1]), instr.step(),
                     [&](Value counter) { inline_block(instr.body, {&counter, 1}); });
    }
    default: return copy(id);
  }
}

Value OneThread::allocate(const Instr& instr) {
  const DType dtype = instr.type.dtype;
  const Dim bytes = instr.size() * itemsize(dtype);
  if (known_at_most(bytes, std::max(always_private_bytes,
                                    std::min(most_private_bytes, outlined.private_room)))) {
    if (bytes > always_private_bytes) outlined.private_room -= bytes.value();
    return to.allocate(dtype, instr.size());
  }
  // It has no size as a parameter, so a kernel that runs again does not restore it.
  outlined.arguments.push_back(
      outlined.host.allocate(dtype, instr.size() * outlined.lanes, Space::workspace));
  const Value all = to.parameter({dtype, Form::buffer});
  return outlined.lane.exists() ? to.offset({all, affine(outlined.lane) * instr.size()}) : all;
}

void OneThread::multiply(const Instr& product) {
  const Product& p = from.products[product.immediate];
  const Value a = mapped(product.operands[0]), b = mapped(product.operands[1]);
  to.loop(LoopKind::serial, p.rows, [&](Value i) {
    to.loop(LoopKind::serial, p.columns, [&](Value j) {
      const Address sum{to.allocate(product.type.dtype, 1)};
      to.store(sum, to.constant(0, product.type.dtype));
      to.loop(LoopKind::serial, p.depth, [&](Value k) {
        to.store(sum, multiply_add(to.load({a, affine(i) * p.a_row + affine(k) * p.a_column}),
                                   to.load({b, affine(k) * p.b_row + affine(j) * p.b_column}),
                                   to.load(sum)));
      });
      inline_block(product.body, Values{i, j, to.load(sum)});
    });
  });
}

}  // namespace cotan::detail
