#include "compile/schedule/schedule.hpp"
#include "loops/rewriter.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::size_t most_unrolled_instrs = 256;

class Flattener final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Id id) override {
    const Instr* loop = &from[id];
    const bool is_plain = loop->is_loop(LoopKind::parallel) || loop->is_loop(LoopKind::serial);
    std::optional<Dim> extent = is_plain ? from.extent_of(*loop) : std::nullopt;
    if (!extent) return copy(id);

    for (const Instr* inner = nullptr; (inner = mergeable_inside(*loop)) != nullptr; loop = inner) {
      mapped(from.counter_of(*loop)) = to.size(0);
      *extent *= *from.extent_of(*inner);
    }
    const auto body = [&](Value counter) {
      ++depth_;
      inline_block(loop->body, {&counter, 1});
      --depth_;
    };
    if (depth_ == 0 || !is_worth_unrolling(*loop, *extent))
      return to.loop(loop->loop_kind(), *extent, body);
    for (std::int64_t i = 0; i < *extent; ++i) body(to.size(i));
  }

  // The loop's only content, if that is a loop and each index steps through the two as through one.
  [[nodiscard]] const Instr* mergeable_inside(const Instr& outer) const {
    const std::vector<Id>& body = from[outer.body].instrs;
    if (body.size() != 1) return nullptr;
    const Instr& inner = from[body[0]];
    if (inner.op != Op::loop || inner.kind != outer.kind || !from.extent_of(inner)) return nullptr;

    const Id i = from.counter_of(outer), j = from.counter_of(inner);
    bool merges = true;
    from.walk(inner.body, [&](Id, const Instr& instr) {
      merges &= !instr.operands.contains(i) && !instr.operands.contains(j);
      if (instr.has_index())
        merges &= from.index_of(instr).stride_of(i) ==
                  from.index_of(instr).stride_of(j) * *from.extent_of(inner);
    });
    return merges ? &inner : nullptr;
  }

  // Four iterations fill a short vector, so they are unrolled only if they reduce.
  [[nodiscard]] bool is_worth_unrolling(const Instr& loop, Dim extent) const {
    if (!known_at_most(extent, 4)) return false;
    std::size_t size = 0;
    bool reduces = false, is_innermost = true;
    from.walk(loop.body, [&](Id, const Instr& instr) {
      ++size;
      reduces |= instr.op == Op::accumulate && from.index_of(instr).terms.empty();
      is_innermost &= !instr.has_body() ||
                      (instr.op == Op::loop && known_at_most(from.extent_of(instr).value_or(5), 4));
    });
    return is_innermost && (extent < 4 || reduces) && size * extent <= most_unrolled_instrs;
  }

  int depth_ = 0;
};

}  // namespace

Function flatten_loops(const Function& kernel) { return Flattener(kernel).run(); }

}  // namespace cotan::detail
