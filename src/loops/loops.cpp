#include "loops/loops.hpp"

namespace cotan::detail::loops {

Dim Affine::stride_of(Id value) const {
  for (const Term& term : terms)
    if (term.value == value) return term.stride;
  return 0;
}

Affine operator+(Affine a, const Affine& b) {
  a.offset += b.offset;
  for (const Term& term : b.terms) {
    std::size_t at = 0;
    while (at < a.terms.size() && a.terms[at].value < term.value) ++at;
    if (at == a.terms.size() || a.terms[at].value != term.value)
      a.terms.insert(at, term);
    else if ((a.terms[at].stride += term.stride) == 0)
      a.terms.erase(at);
  }
  return a;
}

Affine operator*(const Affine& a, Dim factor) {
  if (factor == 0) return {};
  Affine scaled = a;
  scaled.offset *= factor;
  for (Term& term : scaled.terms) term.stride *= factor;
  return scaled;
}

std::optional<Dim> Function::as_dim(Id id) const {
  const Instr& instr = (*this)[id];
  if (instr.op == Op::size) return instr.size();
  if (instr.op != Op::constant || instr.type.dtype != i64) return {};
  const auto value = static_cast<std::int64_t>(instr.immediate);
  constexpr std::int64_t limit = std::int64_t{1} << 61;
  return -limit < value && value < limit ? std::optional<Dim>(value) : std::nullopt;
}

std::optional<Dim> Function::extent_of(const Instr& loop) const {
  const std::optional<Dim> begin = as_dim(loop.operands[0]);
  return begin && *begin == 0 && loop.step() == 1 ? as_dim(loop.operands[1]) : std::nullopt;
}

Id Function::base_of(Id buffer) const {
  while ((*this)[buffer].op == Op::offset) buffer = (*this)[buffer].operands[0];
  return buffer;
}

ValueTable<bool> defined_in(const Function& function, BlockId block) {
  ValueTable<bool> inside(function);
  const auto mark_arguments = [&](BlockId owner) {
    for (const Id argument : function[owner].arguments) inside[argument] = true;
  };
  mark_arguments(block);
  function.walk(block, [&](Id id, const Instr& instr) {
    inside[id] = true;
    if (instr.has_body()) mark_arguments(instr.body);
  });
  return inside;
}

std::size_t Program::launch_count() const {
  std::size_t count = 0;
  host.walk(entry_block, [&](Id, const Instr& instr) { count += instr.op == Op::launch ? 1 : 0; });
  return count;
}

}  // namespace cotan::detail::loops
