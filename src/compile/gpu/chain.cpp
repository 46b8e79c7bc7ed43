#include "compile/gpu/chain.hpp"

#include <algorithm>

namespace cotan::detail {

using namespace loops;

bool is_repeatable(const Function& function, const Instr& instr) {
  return instr.is_pure() ||
         (instr.op == Op::load && function[instr.operands[0]].type.form == Form::read_only_buffer);
}

bool has_parallel_loops(const Function& function, BlockId block) {
  return function.contains(block,
                           [](const Instr& instr) { return instr.is_loop(LoopKind::parallel); });
}

Chain chain_from(const Function& function, Id loop) {
  Chain chain{{loop}, function[loop].body};
  const ValueTable<bool> inside = defined_in(function, chain.leaf);
  const std::vector<Id> accumulations = accumulations_in(function, chain);
  while (true) {
    SmallVector<Id, 2> rest;
    for (const Id id : function[chain.leaf].instrs)
      if (!is_repeatable(function, function[id])) rest.push_back(id);
    if (rest.size() != 1) return chain;
    const Instr& inner = function[rest[0]];
    if (!inner.is_loop(LoopKind::parallel) || inside[inner.operands[1]]) return chain;
    for (const Id id : accumulations)
      if (is_fixed_in(function, {{loop}}, function[id]) !=
          is_fixed_in(function, {{rest[0]}}, function[id]))
        return chain;
    chain.loops.push_back(rest[0]);
    chain.leaf = inner.body;
  }
}

bool is_fixed_in(const Function& function, const Chain& chain, const Instr& access) {
  return std::ranges::all_of(chain.loops, [&](Id loop) {
    return function.index_of(access).stride_of(function.counter_of(function[loop])) == 0;
  });
}

std::vector<Id> accumulations_in(const Function& function, const Chain& chain) {
  const ValueTable<bool> inside = defined_in(function, chain.leaf);
  std::vector<Id> found;
  function.walk(chain.leaf, [&](Id id, const Instr& instr) {
    if (instr.op == Op::accumulate && !inside[instr.operands[0]]) found.push_back(id);
  });
  return found;
}

Value product_of(Builder& out, std::span<const Value> factors) {
  Value product = out.size(1);
  for (const Value factor : factors) product = product * factor;
  return product;
}

Values unflatten(Value position, std::span<const Value> extents) {
  if (extents.size() < 2) return Values(extents.size(), position);
  Builder& out = *position.builder;
  // A GPU has no 64-bit divider.
  const std::optional<Dim> total = out.function().as_dim(product_of(out, extents).id);
  const DType dtype = total && known_at_most(*total, UINT32_MAX) ? u32 : u64;
  Values indices(extents.size());
  Value rest = convert(position, dtype);
  for (std::size_t i = extents.size(); i-- > 1;) {
    const Value extent = convert(extents[i], dtype), quotient = rest / extent;
    indices[i] = convert(rest - quotient * extent, i64);
    rest = quotient;
  }
  indices[0] = convert(rest, i64);
  return indices;
}

void ChainRewriter::rewrite(Id id) {
  const auto found = redirected.find(id);
  if (found == redirected.end()) return copy(id);
  const Instr& access = from[id];
  if (access.op == Op::load)
    mapped(id) = to.load(found->second);
  else if (access.op == Op::store)
    to.store(found->second, mapped(access.operands[1]));
  else
    to.accumulate(access.reduction(), found->second, mapped(access.operands[1]));
}

void ChainRewriter::copy_repeatable(BlockId block) {
  ValueTable<bool> is_skipped(from);
  for (const Id id : from[block].instrs) {
    is_skipped[id] = !is_repeatable(from, from[id]);
    from.for_each_use(from[id], [&](Id use) { is_skipped[id] |= is_skipped[use]; });
    if (!is_skipped[id]) copy(id);
  }
}

Values ChainRewriter::extents_of(const Chain& chain) {
  Values extents;
  for (const Id loop : chain.loops) extents.push_back(mapped(from[loop].operands[1]));
  return extents;
}

void ChainRewriter::enter(const Chain& chain, std::span<const Value> counters) {
  for (std::size_t i = 0; i < chain.loops.size(); ++i) {
    const Instr& loop = from[chain.loops[i]];
    mapped(from.counter_of(loop)) = counters[i];
    if (loop.body != chain.leaf) copy_repeatable(loop.body);
  }
}

void ChainRewriter::write_pack(const Chain& chain, Values counters, int width,
                               std::span<const Id> packed, FunctionRef<void(Value)> prepare) {
  enter(chain, counters);
  Values registers, memory;
  for (const Id id : packed) {
    registers.push_back(to.allocate(from[id].type.dtype, width));
    memory.push_back(to.offset(address_of(from[id])));
    if (from[id].op == Op::load) to.copy(registers.back(), memory.back(), width, true);
  }
  to.loop(LoopKind::unrolled, width, [&](Value k) {
    for (std::size_t i = 0; i < packed.size(); ++i)
      redirected[packed[i]] = {registers[i], affine(k)};
    prepare(k);
    const Value counter = counters.back() + k;
    inline_block(chain.leaf, {&counter, 1});
  });
  for (std::size_t i = 0; i < packed.size(); ++i) {
    redirected.erase(packed[i]);
    if (from[packed[i]].op == Op::store) to.copy(memory[i], registers[i], width, true);
  }
}

}  // namespace cotan::detail
