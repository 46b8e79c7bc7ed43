#include "compile/gpu/parts.hpp"

#include "compile/gpu/chain.hpp"
#include "core/error.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

class Extractor final : public ChainRewriter {
 public:
  explicit Extractor(const Function& kernel) : ChainRewriter(kernel) {
    copy_parameters();
    copy_repeatable(entry_block);
  }

  Function with(std::span<const Id> items) {
    for (const Id id : items) copy(id);
    return to.finish();
  }

  Function with_body_of(const Instr& loop) {
    const Value counter = to.parameter({i64});
    inline_block(loop.body, {&counter, 1});
    return to.finish();
  }
};

// The entry block's instructions, but for those that any part can compute for itself.
std::vector<Id> items_of(const Function& kernel) {
  std::vector<Id> items;
  ValueTable<bool> is_item(kernel);
  for (const Id id : kernel[entry_block].instrs) {
    is_item[id] = !is_repeatable(kernel, kernel[id]);
    kernel.for_each_use(kernel[id], [&](Id use) { is_item[id] |= is_item[use]; });
    if (is_item[id]) items.push_back(id);
  }
  return items;
}

bool is_parallel(const Function& kernel, const Instr& item) {
  return item.is_loop(LoopKind::parallel) ||
         (item.has_body() && has_parallel_loops(kernel, item.body));
}

}  // namespace

std::vector<Function> parts_of(const Function& kernel) {
  const std::vector<Id> items = items_of(kernel);
  ValueTable<std::size_t> last_use(kernel);
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto note = [&](Id, const Instr& instr) {
      kernel.for_each_use(instr, [&](Id use) { last_use[use] = i; });
    };
    note(items[i], kernel[items[i]]);
    if (kernel[items[i]].has_body()) kernel.walk(kernel[items[i]].body, note);
  }

  // Stretches of scalar code that follow each other stay together.
  std::vector<std::span<const Id>> ranges;
  bool last_is_scalar = false;
  for (std::size_t begin = 0, end = 0; begin < items.size(); begin = end) {
    bool is_scalar = true;
    for (std::size_t needed = begin; end <= needed; ++end) {
      needed = std::max(needed, last_use[items[end]]);
      is_scalar &= !is_parallel(kernel, kernel[items[end]]) && kernel[items[end]].op != Op::product;
    }
    if (std::exchange(last_is_scalar, is_scalar) && is_scalar)
      ranges.back() = {ranges.back().data(), items.data() + end};
    else
      ranges.emplace_back(items.data() + begin, end - begin);
  }

  std::vector<Function> parts;
  if (ranges.size() > 1)
    for (const std::span<const Id> range : ranges) parts.push_back(Extractor(kernel).with(range));
  return parts;
}

bool only_writes_results(const Function& kernel) {
  return !kernel.contains(entry_block, [&](const Instr& instr) {
    if (!instr.is_access() || instr.op == Op::store) return false;
    const Instr& buffer = kernel[kernel.base_of(instr.operands[0])];
    return buffer.op == Op::argument && buffer.type.form == Form::buffer;
  });
}

const Instr* loop_of_passes(const Function& kernel) {
  const std::vector<Id> items = items_of(kernel);
  if (items.size() != 1) return nullptr;
  const Instr& loop = kernel[items[0]];
  return loop.is_loop(LoopKind::serial) && is_parallel(kernel, loop) ? &loop : nullptr;
}

Function pass_of(const Function& kernel, const Instr& loop) {
  return Extractor(kernel).with_body_of(loop);
}

Value compute_in_host(const Function& kernel, Id value, std::span<const Value> arguments,
                      Builder& host) {
  const Instr& instr = kernel[value];
  const std::vector<Id>& parameters = kernel.parameters();
  if (const auto found = std::ranges::find(parameters, value); found != parameters.end())
    return arguments[found - parameters.begin()];
  if (instr.op == Op::size) return host.size(instr.size());
  if (instr.op == Op::constant)
    return host.constant(from_bits(instr.immediate, instr.type.dtype), instr.type.dtype);
  if (!instr.is_pure() || instr.has_index()) bug("the host needs a value that only a kernel has");
  Values operands;
  for (const Id operand : instr.operands)
    operands.push_back(compute_in_host(kernel, operand, arguments, host));
  return host.pure(instr.op, instr.type.dtype, operands, instr.kind);
}

}  // namespace cotan::detail
