#include "compile/schedule/schedule.hpp"
#include "compile/work.hpp"
#include "loops/rewriter.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::int64_t rows_together = 4;
// Anything smaller, or longer, would gain less than its copies cost to compile.
constexpr std::int64_t fewest_rows = 16, fewest_columns = 8, fewest_elements = 1 << 14;
constexpr std::size_t most_instrs = 6;

class RowJoiner final : public Rewriter {
 public:
  explicit RowJoiner(const Function& kernel) : Rewriter(kernel), terms_(kernel) {}

 private:
  void rewrite(Id id) override {
    if (column_.exists()) return rewrite_in_group(id, from[id]);
    const Instr& rows = from[id];
    const Instr* columns = rows.is_loop(LoopKind::parallel) ? columns_of(rows) : nullptr;
    if (columns == nullptr) return copy(id);

    const Value end = mapped(rows.operands[1]), whole = end & -rows_together;
    to.loop(LoopKind::serial, to.size(0), whole, rows_together, [&](Value first) {
      to.loop(LoopKind::parallel, *from.extent_of(*columns), [&](Value column) {
        column_ = column;
        for (row_ = 0; row_ < rows_together; ++row_) {
          const Value row = first + row_;
          inline_block(rows.body, {&row, 1});
        }
        column_ = {};
      });
    });
    if (to.function().as_dim(whole.id).value_or(-1) != from.extent_of(rows))
      to.loop(LoopKind::serial, whole, end, 1,
              [&](Value row) { inline_block(rows.body, {&row, 1}); });
  }

  void rewrite_in_group(Id id, const Instr& instr) {
    if (instr.op == Op::loop) return inline_block(instr.body, {&column_, 1});
    if (instr.op != Op::accumulate) return copy(id);
    const Value term = mapped(instr.operands[1]);
    terms_[id] = row_ == 0 ? term : combine(instr.reduction(), terms_[id], term);
    if (row_ + 1 == rows_together) to.accumulate(instr.reduction(), address_of(instr), terms_[id]);
  }

  // The one loop in `rows`, if all that it does is add each row into the same places.
  [[nodiscard]] const Instr* columns_of(const Instr& rows) const {
    const std::vector<Id>& body = from[rows.body].instrs;
    if (body.empty() || from.as_dim(rows.operands[0]) != Dim(0)) return nullptr;
    const Instr& columns = from[body.back()];
    if (!columns.is_loop(LoopKind::parallel) || !from.extent_of(columns)) return nullptr;
    const std::int64_t height = estimate(most_trips(from, rows).value_or(0)),
                       width = estimate(*from.extent_of(columns));
    if (height < fewest_rows || width < fewest_columns || height * width < fewest_elements ||
        from[columns.body].instrs.size() > most_instrs)
      return nullptr;

    const ValueTable<bool> inside = defined_in(from, rows.body);
    const auto breaks_form = [&](const Instr& instr) {
      if (instr.op != Op::accumulate)
        return &instr != &columns && instr.op != Op::load &&
               (!instr.is_pure() || instr.op == Op::math);
      const Id column = from.counter_of(columns);
      const Affine& index = from.index_of(instr);
      return inside[instr.operands[0]] || index.stride_of(column) != 1 ||
             std::ranges::any_of(index.terms, [&](const Term& term) {
               return inside[term.value] && term.value != column;
             });
    };
    return from.contains(rows.body, breaks_form) ? nullptr : &columns;
  }

  Value column_;  // exists while a group is being written
  std::int64_t row_ = 0;
  ValueTable<Value> terms_;  // for each accumulate, what the group's rows so far add
};

}  // namespace

Function sum_rows_in_groups(const Function& kernel) {
  return kernel.has(Op::accumulate) ? RowJoiner(kernel).run() : kernel;
}

}  // namespace cotan::detail
