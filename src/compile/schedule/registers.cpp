#include "compile/schedule/schedule.hpp"
#include "loops/rewriter.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::size_t most_held = 8;

class SumHolder final : public Rewriter {
 public:
  explicit SumHolder(const Function& kernel) : Rewriter(kernel), holders_(kernel) {}

 private:
  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (const Address& holder = holders_[id]; holder.buffer.exists())
      return to.accumulate(instr.reduction(), holder, mapped(instr.operands[1]));
    if (!instr.is_loop(LoopKind::parallel) && !instr.is_loop(LoopKind::serial)) return copy(id);

    const std::vector<Id> sums = fixed_sums_in(instr);
    for (const Id sum : sums) {
      const auto [dtype, form, lanes] = from[sum].type;
      holders_[sum] = {to.allocate(dtype, lanes),
                       lanes > 1 ? affine(to.lane_index(lanes)) : Affine{}};
      to.store(holders_[sum], to.constant(identity_of(from[sum].reduction(), dtype), dtype));
    }
    copy(id);
    for (const Id sum : sums)
      to.accumulate(from[sum].reduction(), address_of(from[sum]),
                    to.load(std::exchange(holders_[sum], {})),
                    from[sum].has_mask() ? mapped(from[sum].operands[2]) : Value{});
  }

  [[nodiscard]] std::vector<Id> fixed_sums_in(const Instr& loop) const {
    std::vector<Id> sums;
    for (const Id id : from[loop.body].instrs)
      if (from[id].op == Op::accumulate && !is_register(from[id])) sums.push_back(id);
    if (sums.empty()) return sums;
    const ValueTable<bool> inside = defined_in(from, loop.body);
    std::erase_if(sums, [&](Id id) {
      const Instr& sum = from[id];
      const Id buffer = from.base_of(sum.operands[0]);
      const auto uses_otherwise = [&](const Instr& other) {
        return other.op != Op::accumulate && std::ranges::any_of(other.operands, [&](Id operand) {
                 return from.base_of(operand) == buffer;
               });
      };
      return inside[sum.operands[0]] || (sum.has_mask() && inside[sum.operands[2]]) ||
             std::ranges::any_of(from.index_of(sum).terms,
                                 [&](const Term& term) { return inside[term.value]; }) ||
             from.contains(loop.body, uses_otherwise);
    });
    sums.resize(std::min(sums.size(), most_held));
    return sums;
  }

  [[nodiscard]] bool is_register(const Instr& sum) const {
    const Instr& buffer = from[sum.operands[0]];
    return buffer.allocates(Space::local) && buffer.size() == sum.type.lanes && !sum.has_mask();
  }

  ValueTable<Address> holders_;
};

}  // namespace

Function hold_sums_in_registers(const Function& kernel) {
  return kernel.has(Op::accumulate) ? SumHolder(kernel).run() : kernel;
}

}  // namespace cotan::detail
