#include "compile/gpu/launch_queue.hpp"

#include "compile/gpu/row_plan.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using namespace loops;

constexpr std::size_t most_merged = 32;
constexpr std::size_t most_levels = 16;
// A larger kernel gains nothing, and would keep its buffers alive for longer.
constexpr std::int64_t most_held_blocks = 1024;
// Sizes and the status take some parameters too.
constexpr std::size_t spare_parameters = 16;

// These stand for memory that is no buffer of the host function.
constexpr auto every_tape = static_cast<Id>(~0U), failure_flag = static_cast<Id>(~1U);

// Its threads never wait for each other, so it can stand in a branch of another kernel.
bool can_merge(const Function& kernel) {
  return kernel.threads == usual_block && !kernel.has(Op::barrier) && !kernel.has(Op::call);
}

void drop_unused_parameters(Launch& launch) {
  Function& kernel = launch.kernel;
  ValueTable<bool> is_used(kernel);
  kernel.walk(entry_block, [&](Id, const Instr& instr) {
    kernel.for_each_use(instr, [&](Id use) { is_used[use] = true; });
  });
  const Values all = std::exchange(launch.arguments, {});
  for (std::size_t i = 0; i < all.size(); ++i)
    if (is_used[kernel.parameters()[i]]) launch.arguments.push_back(all[i]);
  std::erase_if(kernel[entry_block].arguments, [&](Id id) { return !is_used[id]; });
}

// Copies a kernel into a larger one, where its blocks have other numbers.
class Relocator final : public Rewriter {
 public:
  Relocator(const Function& kernel, Builder& whole, Value block)
      : Rewriter(kernel, whole), block_(block) {}

 private:
  void rewrite(Id id) override {
    if (from[id].op == Op::block_index)
      mapped(id) = block_;
    else
      copy(id);
  }

  Value block_;
};

}  // namespace

Id LaunchQueue::memory_of(Value buffer) const {
  const Id base = host_.function().base_of(buffer.id);
  if (host_.function()[base].op == Op::buffer_at) return every_tape;
  const auto found = aliases_.find(base);
  return found != aliases_.end() ? found->second : base;
}

LaunchQueue::Uses LaunchQueue::uses_of(const Launch& launch) const {
  const Function& kernel = launch.kernel;
  ValueTable<bool> is_written(kernel);
  Uses uses;
  kernel.walk(entry_block, [&](Id, const Instr& instr) {
    if (instr.writes()) is_written[kernel.base_of(instr.operands[0])] = true;
    if (instr.op == Op::buffer_at) uses[every_tape] = true;
    // Checks need no order among themselves, as reads do not, but asking about them does.
    if (instr.op == Op::check || instr.op == Op::failed)
      uses[failure_flag] |= instr.op == Op::failed;
  });
  for (std::size_t i = 0; i < launch.arguments.size(); ++i)
    if (launch.arguments[i].type().is_buffer())
      uses[memory_of(launch.arguments[i])] |= is_written[kernel.parameters()[i]];
  return uses;
}

std::size_t LaunchQueue::levels_before(const Uses& uses) const {
  for (std::size_t count = levels_.size(); count > 0; --count)
    for (const auto& [memory, writes] : uses)
      if (const auto found = levels_[count - 1].uses.find(memory);
          found != levels_[count - 1].uses.end() && (writes || found->second))
        return count;
  return 0;
}

void LaunchQueue::add(std::vector<Launch> launches) {
  Uses uses;
  bool can_wait = true;
  for (Launch& launch : launches) {
    drop_unused_parameters(launch);
    for (const auto& [memory, writes] : uses_of(launch)) uses[memory] |= writes;
    const std::optional<Dim> blocks = host_.function().as_dim(launch.blocks.id);
    can_wait &= can_merge(launch.kernel) && blocks && known_at_most(*blocks, most_held_blocks);
    if (launch.kernel.has(Op::call)) flush();  // the host waits for it, to see if its tapes fit
  }
  const std::size_t level = levels_before(uses);
  if (!can_wait) {
    flush_levels(level);
    return emit_together(launches);
  }
  if (level == levels_.size()) levels_.emplace_back();
  for (const auto& [memory, writes] : uses) levels_[level].uses[memory] |= writes;
  std::ranges::move(launches, std::back_inserter(levels_[level].launches));
  if (levels_.size() > most_levels) flush_levels(1);
}

void LaunchQueue::flush_for(std::span<const Value> buffers) {
  Uses uses;
  for (const Value buffer : buffers)
    if (buffer.type().is_buffer()) uses[memory_of(buffer)] = true;
  flush_levels(levels_before(uses));
}

void LaunchQueue::flush_levels(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) emit_together(levels_[i].launches);
  levels_.erase(levels_.begin(), levels_.begin() + static_cast<std::ptrdiff_t>(count));
}

// Each kernel gets a range of the blocks.
void LaunchQueue::emit_together(std::span<const Launch> launches) {
  while (!launches.empty()) {
    std::size_t count = 0, parameters = spare_parameters;
    while (count < std::min(launches.size(), most_merged) && can_merge(launches[count].kernel) &&
           (parameters += 1 + launches[count].arguments.size()) <= target_.most_parameters)
      ++count;
    if (count < 2) {
      emit(launches[0]);
      launches = launches.subspan(1);
      continue;
    }

    Builder whole;
    Launch merged{{}, host_.size(0), {}};
    const auto pass = [&](Value argument, Type type, Dim size) {
      if (const std::optional<Dim> known = host_.function().as_dim(argument.id))
        return whole.size(*known);
      merged.arguments.push_back(argument);
      return whole.parameter(type, size);
    };
    const Value block = whole.position(Op::block_index);
    Value first = whole.size(0);
    for (const Launch& launch : launches.first(count)) {
      Values own;
      for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
        const Instr& parameter = launch.kernel[launch.kernel.parameters()[i]];
        own.push_back(pass(launch.arguments[i], parameter.type, parameter.size()));
      }
      merged.blocks = merged.blocks + launch.blocks;
      const Value end = pass(merged.blocks, {i64}, 0);
      whole.branch((block >= first) & (block < end), [&] {
        Relocator(launch.kernel, whole, block - first).inline_block(entry_block, own);
      });
      first = end;
    }
    merged.kernel = whole.finish();
    merged.kernel.threads = usual_block;
    emit(std::move(merged));
    launches = launches.subspan(count);
  }
}

void LaunchQueue::emit(Launch launch) {
  const auto [entry, is_new] =
      kernel_numbers_.try_emplace(to_string(launch.kernel), kernels_.size());
  if (is_new) kernels_.push_back(std::move(launch.kernel));
  launch.arguments.insert(0, launch.blocks);
  host_.launch(entry->second, launch.arguments);
}

}  // namespace cotan::detail
