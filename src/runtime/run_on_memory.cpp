// `Executable::run`. Everything is checked before anything is written, and nothing is allocated
// once this thread's scratch memory has grown to fit.
#include "core/error.hpp"
#include "core/per_thread.hpp"
#include "core/thread_pool.hpp"
#include "runtime/caller_memory.hpp"
#include "runtime/executable_state.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

constexpr std::size_t alignment = 64;
// Up to this many buffers are listed on the stack, and compared in pairs.
constexpr std::size_t few_buffers = 64;

std::size_t padded(std::size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }
std::size_t bytes_of(const Memory& memory) {
  return element_count(memory) * itemsize(memory.dtype);
}
bool is_skipped(const Output& output) { return output.data == nullptr && !output.is_container; }

// A thread's own block. A run has it to itself, as a foreign call may run another program.
template <int Purpose>
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (buffer_.data() != nullptr) static_cast<Buffer&>(per_thread<Kept>()) = std::move(buffer_);
  }

  std::byte* take(std::size_t bytes) {
    buffer_ = std::move(per_thread<Kept>());
    buffer_.reserve(bytes);
    return buffer_.data();
  }

 private:
  struct Kept : Buffer {};
  Buffer buffer_;
};

class Run {
 public:
  Run(const ExecutableState& state, std::span<const Input> inputs, std::span<const Output> outputs)
      : state_(state), inputs_(inputs), outputs_(outputs), sizes_(state.symbols.size()) {}

  void check() {
    if (inputs_.size() != state_.inputs.size() || outputs_.size() != state_.outputs.size())
      fail("run needs {} inputs and {} outputs, one for each leaf, and was given {} and {}",
           state_.inputs.size(), state_.outputs.size(), inputs_.size(), outputs_.size());
    if (state_.gpu != nullptr)
      fail(
          "run works on the CPU's memory, and this program is for a GPU. Call it on arrays "
          "instead");
    if (!state_.symbols.empty()) solve_sizes();
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      check(inputs_[i], "input", i, state_.inputs[i], state_.sized_inputs[i]);
      if (is_only_column_major(inputs_[i])) usage_.column_major_inputs |= Usage::bit(i);
    }
    if (!state_.symbols.empty()) state_.require_conditions(sizes_);
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (is_skipped(outputs_[i])) {
        needs_copies_ = true;
        usage_.skipped |= Usage::bit(i);
        continue;
      }
      check(outputs_[i], "output", i, state_.outputs[i], state_.sized_outputs[i]);
      if (is_only_column_major(outputs_[i])) usage_.column_major_outputs |= Usage::bit(i);
    }
    check_overlaps();
  }

  void run() {
    if (copies_inputs_) usage_.column_major_inputs = 0;
    const CompiledProgram* own = usage_ != Usage() ? state_.program_for_usage(usage_) : nullptr;
    if (own == nullptr) usage_ = {};
    const CompiledProgram& program = own != nullptr ? *own : *state_.program;

    void* few[few_buffers];
    Scratch<0> list;
    const std::size_t count = program.program().host.parameters().size();
    void** buffers =
        count <= few_buffers ? few : reinterpret_cast<void**>(list.take(count * sizeof(void*)));
    void** next = buffers;
    for (const Input& input : inputs_) *next++ = input.data;
    for (const Array& capture : state_.captures) *next++ = node_of(capture).data;
    void** const first_output = next;

    const ThreadLimit limit(state_.options.threads);
    if (needs_copies_) return run_on_copies(program, buffers, first_output);
    for (const Output& output : outputs_) *next++ = output.data;
    program.run_on_buffers(buffers, sizes_.data());
  }

 private:
  void solve_sizes() {
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      if (inputs_[i].has_shape) require_valid_view(inputs_[i], "input", i);
    state_.solve(
        sizes_, [&](std::size_t i) { return inputs_[i].has_shape ? &inputs_[i].shape : nullptr; },
        [&](std::size_t i) { return inputs_[i].count; });
  }

  void check(const Memory& memory, std::string_view side, std::size_t i, const Spec& spec,
             const SizedSpec& sized) {
    bool fits = memory.dtype == spec.dtype;
    if (memory.has_shape) {
      require_valid_view(memory, side, i);
      fits &= std::ranges::equal(memory.shape, sized.axes, {}, {},
                                 [&](const SizeFormula& axis) { return axis(sizes_.data()); });
      needs_copies_ |= !is_dense(memory);
    } else {
      fits &= memory.count == sized.count(sizes_.data());
    }
    if (!fits || memory.data == nullptr) [[unlikely]]
      refuse(memory, side, i, spec, fits);
  }

  [[gnu::noinline]] void refuse(const Memory& memory, std::string_view side, std::size_t i,
                                const Spec& spec, bool fits) const {
    if (fits && element_count(memory) == 0) return;
    if (fits) fail("{} {} is null", side, i);
    Spec given{memory.dtype};
    for (const std::int64_t size : memory.shape) given.shape.push_back(size);
    fail("{} {} must be {}, not {}", side, i, state_.describe(spec, sizes_),
         memory.has_shape ? cotan::to_string(given)
                          : fmt::format("{} elements of {}", memory.count, memory.dtype));
  }

  [[nodiscard]] const Memory& memory_at(std::size_t i) const {
    return i < inputs_.size() ? static_cast<const Memory&>(inputs_[i])
                              : outputs_[i - inputs_.size()];
  }

  // `a` and `b` count the inputs and then the outputs, and their ranges meet.
  void check_pair(std::size_t a, std::size_t b) {
    if (a > b) std::swap(a, b);
    if (b < inputs_.size() || !overlap(memory_at(a), memory_at(b))) return;
    if (a >= inputs_.size())
      fail("outputs {} and {} overlap", a - inputs_.size(), b - inputs_.size());
    if (!state_.options.allow_overlap)
      fail("output {} overlaps input {}. To allow that, compile with {{.allow_overlap = true}}",
           b - inputs_.size(), a);
    needs_copies_ = copies_inputs_ = true;
  }

  void check_overlaps() {
    struct Entry {
      ByteRange range;
      std::size_t position;
    };
    const std::size_t count = inputs_.size() + outputs_.size();
    Entry few[few_buffers];
    Scratch<1> many;
    Entry* entries =
        count <= few_buffers ? few : reinterpret_cast<Entry*>(many.take(count * sizeof(Entry)));
    for (std::size_t i = 0; i < count; ++i) {
      const Memory& memory = memory_at(i);
      const auto start = reinterpret_cast<std::uintptr_t>(memory.data);
      entries[i] = {memory.has_shape || start == 0
                        ? range_of(memory)
                        : ByteRange{start, start + memory.count * itemsize(memory.dtype)},
                    i};
      if (i >= inputs_.size() && memory.has_shape && start != 0 && repeats_elements(memory))
        fail("output {} has strides that put two elements in one place", i - inputs_.size());
    }

    if (count <= few_buffers) {
      for (std::size_t b = inputs_.size(); b < count; ++b)
        for (std::size_t a = 0; a < b; ++a)
          if (entries[a].range.meets(entries[b].range)) check_pair(a, b);
      return;
    }
    std::sort(entries, entries + count,
              [](const Entry& a, const Entry& b) { return a.range.begin < b.range.begin; });
    for (std::size_t a = 0; a < count; ++a)
      for (std::size_t b = a + 1; b < count && entries[b].range.begin < entries[a].range.end; ++b)
        check_pair(entries[a].position, entries[b].position);
  }

  // The program sees only dense memory, and only outputs that it has all to itself.
  void run_on_copies(const CompiledProgram& program, void** buffers, void** first_output) {
    const auto is_computed = [&](std::size_t i) { return !Usage::has(usage_.skipped, i); };
    const auto input_room = [&](std::size_t i) {
      const bool is_ready = is_dense(inputs_[i]) || Usage::has(usage_.column_major_inputs, i);
      return copies_inputs_ || !is_ready ? padded(bytes_of(inputs_[i])) : 0;
    };
    const auto output_room = [&](std::size_t i) -> std::size_t {
      const bool is_ready = is_dense(outputs_[i]) || Usage::has(usage_.column_major_outputs, i);
      if (!is_computed(i) || (!is_skipped(outputs_[i]) && is_ready)) return 0;
      return padded(state_.sized_outputs[i].count(sizes_.data()) *
                    itemsize(state_.outputs[i].dtype));
    };
    std::size_t total = 0;
    for (std::size_t i = 0; i < inputs_.size(); ++i) total += input_room(i);
    for (std::size_t i = 0; i < outputs_.size(); ++i) total += output_room(i);

    Scratch<2> copies;
    std::byte* free = copies.take(total);
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      if (const std::size_t room = input_room(i); room > 0) {
        gather(inputs_[i], free);
        buffers[i] = std::exchange(free, free + room);
      }
    void** next = first_output;
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      if (const std::size_t room = output_room(i); is_computed(i))
        *next++ = room > 0 ? std::exchange(free, free + room) : outputs_[i].data;

    program.run_on_buffers(buffers, sizes_.data());
    next = first_output;
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      if (void* result = is_computed(i) ? *next++ : nullptr;
          !is_skipped(outputs_[i]) && result != outputs_[i].data)
        scatter(static_cast<std::byte*>(result), outputs_[i]);
  }

  const ExecutableState& state_;
  std::span<const Input> inputs_;
  std::span<const Output> outputs_;
  SizeValues sizes_;
  Usage usage_;
  bool needs_copies_ = false, copies_inputs_ = false;
};

// Most calls pass a few flat buffers of fixed sizes, all present and apart. This lists them, and
// leaves every other call, and every error, to a Run.
bool list_plain_buffers(const ExecutableState& state, std::span<const Input> inputs,
                        std::span<const Output> outputs, void** buffers) {
  if (state.flat_buffers.empty() || inputs.size() != state.inputs.size() ||
      outputs.size() != state.outputs.size() ||
      state.program->program().host.parameters().size() > few_buffers)
    return false;
  ByteRange ranges[few_buffers];
  std::size_t count = 0;
  const auto add = [&](const Memory& memory) {
    const auto [dtype, size] = state.flat_buffers[count];
    const auto start = reinterpret_cast<std::uintptr_t>(*buffers++ = memory.data);
    ranges[count++] = {start, start + size * itemsize(dtype)};
    return !memory.has_shape && memory.dtype == dtype && memory.count == size && start != 0;
  };
  for (const Input& input : inputs)
    if (!add(input)) return false;
  for (const Array& capture : state.captures) *buffers++ = node_of(capture).data;
  for (const Output& output : outputs) {
    if (!add(output)) return false;
    for (std::size_t other = 0; other + 1 < count; ++other)
      if (ranges[other].meets(ranges[count - 1])) return false;
  }
  return true;
}

}  // namespace

void run_on_memory(const ExecutableState& state, std::span<const Input> inputs,
                   std::span<const Output> outputs, RunStage& stage) {
  if (void* buffers[few_buffers]; list_plain_buffers(state, inputs, outputs, buffers)) {
    stage = RunStage::running;
    const ThreadLimit limit(state.options.threads);
    return state.program->run_on_buffers(buffers, nullptr);
  }
  Run run(state, inputs, outputs);
  run.check();
  stage = RunStage::running;
  run.run();
}

}  // namespace cotan::detail
