#include "compile/work.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

constexpr int unknown_trips = 4;

// An estimate must not overflow where the sizes themselves do not.
Dim capped_product(Dim a, Dim b) {
  constexpr std::int64_t cap = std::int64_t{1} << 44;
  const bool is_huge = a.is_constant() && b.is_constant() &&
                       static_cast<double>(a.value()) * static_cast<double>(b.value()) > cap;
  return is_huge ? Dim(cap) : a * b;
}

}  // namespace

int weight_of(const Instr& instr) {
  switch (instr.op) {
    case Op::constant:
    case Op::size:
    case Op::allocate:
    case Op::bitcast: return 0;
    case Op::math: return 20;
    case Op::scale:
    case Op::divide:
    case Op::remainder:
    case Op::sqrt: return 6;
    default: return 1;
  }
}

std::optional<Dim> most_trips(const Function& function, const Instr& loop) {
  if (function.as_dim(loop.operands[0]) != Dim(0) || loop.step() != 1) return {};
  Id end = loop.operands[1];
  while (function[end].op == Op::bit_and || function[end].op == Op::min)
    end = function[end].operands[0];
  return function.as_dim(end);
}

Dim work_of(const Function& function, BlockId block) {
  Dim work = 0;
  for (const Id id : function[block].instrs) {
    const Instr& instr = function[id];
    Dim own = instr.has_body() ? work_of(function, instr.body) : Dim(weight_of(instr));
    if (instr.op == Op::loop)
      own = capped_product(own, most_trips(function, instr).value_or(unknown_trips));
    if (instr.op == Op::product) {
      const Product& product = function.products[instr.immediate];
      own = capped_product(own + product.depth, capped_product(product.rows, product.columns));
    }
    work += own;
  }
  return work;
}

Dim work_of(const Program& program) {
  Dim work = work_of(program.host, entry_block);
  program.host.walk(entry_block, [&](Id, const Instr& instr) {
    if (instr.op == Op::launch) work += work_of(program.kernels[instr.immediate], entry_block);
  });
  return work;
}

bool is_exact(const Program& program) {
  bool exact = true;
  const auto inspect = [&](Id, const Instr& instr) {
    const bool reorders =
        (instr.op == Op::accumulate || instr.op == Op::product) && is_floating(instr.type.dtype);
    exact &= !reorders && instr.op != Op::math && instr.op != Op::multiply_add;
  };
  program.host.walk(entry_block, inspect);
  for (const Function& kernel : program.kernels) kernel.walk(entry_block, inspect);
  return exact;
}

}  // namespace cotan::detail
