#include "compile/schedule/schedule.hpp"
#include "compile/vector_math.hpp"
#include "loops/rewriter.hpp"

namespace cotan::detail {
namespace {

using namespace loops;

// Each is tens of instructions to compile, so a body with more than this keeps its calls.
constexpr int most_inlined_calls = 32;

class MathInliner final : public Rewriter {
 public:
  MathInliner(const Function& host, const Target& target) : Rewriter(host), target_(target) {}

 private:
  void rewrite(Id id) override {
    const Instr& instr = from[id];
    if (instr.op == Op::math && inlines_) {
      mapped(id) = emit_vector_math(instr.math(), operands_of(instr), target_);
      return;
    }
    const bool outer = inlines_;
    if (instr.op == Op::loop) inlines_ = calls_in(instr.body) <= most_inlined_calls;
    copy(id);
    inlines_ = outer;
  }

  [[nodiscard]] int calls_in(BlockId block) const {
    int count = 0;
    from.walk(block, [&](Id, const Instr& instr) { count += instr.op == Op::math ? 1 : 0; });
    return count;
  }

  Target target_;
  bool inlines_ = false;
};

}  // namespace

Function inline_loop_math(const Function& host, const Target& target) {
  return MathInliner(host, target).run();
}

}  // namespace cotan::detail
