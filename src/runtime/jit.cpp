// The cache behind each jitted function: from the types of its arguments to a traced program.
#include "core/gpu.hpp"
#include "core/lru_cache.hpp"
#include "core/size_conditions.hpp"
#include "graph/precision.hpp"
#include "ops/branch.hpp"
#include "runtime/compiled_program.hpp"
#include "runtime/named_arguments.hpp"
#include "runtime/nan_trap.hpp"

#include <cotan/detail/transforms.hpp>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <forward_list>

namespace cotan::detail {

// One trace of the function.
class Traced {
 public:
  Traced(ClosedGraph closed, std::shared_ptr<const void> result_skeleton,
         std::vector<SizeCondition> assumed)
      : graph(std::make_shared<const Graph>(std::move(closed.graph))),
        captures(std::move(closed.captures)),
        skeleton(std::move(result_skeleton)),
        conditions(std::move(assumed)) {}

  // It is compiled only when first run: inside another transform, it never is.
  const CompiledProgram& compiled() {
    if (!is_compiled_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(mutex_);
      if (!compiled_) compiled_ = program_for(*graph, {});
      is_compiled_.store(true, std::memory_order_release);
    }
    return *compiled_;
  }

  /// Puts the arguments and the captures, which follow them, where the program is to run.
  const CompiledProgram& compiled_on(Device device, std::span<Array> inputs) {
    const std::span<Array> own = inputs.last(captures.size());
    const Placement of_arguments = place(inputs.first(inputs.size() - own.size()), device);
    const std::lock_guard lock(mutex_);
    auto found = std::ranges::find(placed_, of_arguments, &Placed::of_arguments);
    if (found == placed_.end()) {
      const Placement placement = place(inputs, device);
      placed_.push_front(
          {of_arguments, Arrays(std::span<const Array>(own)), program_for(*graph, placement)});
      found = placed_.begin();
    }
    std::ranges::copy(found->captures, own.begin());
    return *found->compiled;
  }

  const Region graph;
  const std::vector<Array> captures;
  const std::shared_ptr<const void> skeleton;
  const std::vector<SizeCondition> conditions;
  std::optional<NamedInputs> named_inputs;  // if Tensors gave its sizes names
  bool has_foreign_effects = false;
  std::vector<std::pair<std::size_t, DefaultMark>> marked_results;
  std::vector<std::size_t> marked_arguments;  // from which those may have come

 private:
  struct Placed {
    Placement of_arguments;
    Arrays captures;
    std::shared_ptr<const CompiledProgram> compiled;
  };

  std::mutex mutex_;
  std::forward_list<Placed> placed_;
  std::atomic<bool> is_compiled_ = false;
  std::shared_ptr<const CompiledProgram> compiled_;
};

namespace {

constexpr std::size_t cached_signatures = 1024;
constexpr int traces_before_warning = 16;

[[gnu::always_inline]] inline void append_argument(Words& key, const JitArguments& arguments,
                                                   std::size_t position) {
  const JitArguments::End begin = position > 0 ? arguments.ends[position - 1] : JitArguments::End{},
                          end = arguments.ends[position];
  key.push_back((end.structure - begin.structure) << 32U | (end.leaves - begin.leaves));
  for (std::size_t at = begin.structure; at < end.structure; at += sizeof(std::uint64_t)) {
    key.push_back(0);
    std::memcpy(&key.back(), &arguments.structure[at],
                std::min(sizeof(std::uint64_t), end.structure - at));
  }
  for (std::size_t leaf = begin.leaves; leaf < end.leaves; ++leaf)
    append_key(key, spec_of(arguments.leaves[leaf]));
}

}  // namespace

class JitCache::State {
 public:
  explicit State(Location where) : location(where) {}

  std::shared_ptr<Traced> trace_anew(const Words& key, const JitArguments& arguments,
                                     Trace function, bool has_names) {
    const CallSite site(location);
    const std::uint64_t effects_before = foreign_effects_bound;
    SizeConditions conditions;
    detail::Trace trace(detail::Trace::Mode::staging);
    Arrays inputs;
    for (const Array& leaf : arguments.leaves)
      inputs.push_back(marked_like(trace.add_input(spec_of(leaf)), leaf));
    JitResult result = [&] {
      const TracedByScope scope("jit", location);
      return function(inputs);
    }();
    if (!std::ranges::all_of(result.leaves, &Array::has_value))
      fail("a jitted function returned an empty Array");
    auto traced = std::make_shared<Traced>(trace.finish(result.leaves), std::move(result.skeleton),
                                           conditions.list);
    traced->has_foreign_effects = foreign_effects_bound != effects_before;
    for (std::size_t i = 0; i < result.leaves.size(); ++i)
      if (has_mark(result.leaves[i]))
        traced->marked_results.emplace_back(i, node_of(result.leaves[i]).default_mark);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      if (has_mark(inputs[i])) traced->marked_arguments.push_back(i);

    // A captured value of an outer trace means nothing to a later call.
    if (!std::ranges::all_of(traced->captures, is_stored)) return traced;
    if (has_names) traced->named_inputs.emplace(*traced->graph, traced->conditions);
    warn_if_unstable(arguments);
    return traces.insert(key, std::move(traced));
  }

  const Location location;
  LruCache<Traced> traces{cached_signatures};

 private:
  void warn_if_unstable(const JitArguments& arguments) {
    const std::lock_guard lock(mutex_);
    if (trace_count_ == traces_before_warning) return;
    histories_.resize(std::max(histories_.size(), arguments.ends.size()));
    for (std::size_t i = 0; i < arguments.ends.size(); ++i) {
      Words words;
      append_argument(words, arguments, i);
      histories_[i].changes += std::exchange(histories_[i].latest, words) == words ? 0 : 1;
    }
    if (++trace_count_ < traces_before_warning || histories_.empty()) return;
    const auto culprit =
        std::ranges::max_element(histories_, {}, &History::changes) - histories_.begin();
    std::fputs(fmt::format("cotan: warning: the function given to jit at {} has been traced {} "
                           "times, as argument {} keeps changing its "
                           "shape, dtype or static value. Pass numbers that vary as Array, and pad "
                           "arrays to a few sizes\n",
                           to_string(location), trace_count_, culprit)
                   .c_str(),
               stderr);
  }

  struct History {
    Words latest;
    int changes = 0;
  };
  std::mutex mutex_;
  std::vector<History> histories_;  // of each argument
  int trace_count_ = 0;
};

JitCache::JitCache(Location location) : state_(std::make_shared<State>(location)) {}

JitResult JitCache::call(JitArguments& arguments, Trace trace, LeafNames names) const {
  if (!state_) fail("this jitted function was moved from");
  const CallSite site(state_->location);
  auto& inputs = arguments.leaves;
  bool runs_now = !is_staging();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].has_value())
      fail("jit was given an empty Array as {}: it was default-constructed or moved from",
           names(i));
    if (is_stored(inputs[i])) continue;
    require_not_escaped(inputs[i], [&] { return names(i); });
    runs_now = false;
  }

  const auto name_of = [&, count = inputs.size()](std::size_t i) {
    return i < count ? names(i) : "a capture";
  };
  // The function sees the device of its arguments as the default, and may depend on it.
  std::optional<DefaultDevice> device;
  if (Gpu::any_is_known)
    device.emplace(common_device("jit", inputs, name_of).value_or(default_device()));
  const auto defaults =
      static_cast<std::uint64_t>(default_float()) << 8U | static_cast<std::uint64_t>(default_int());
  const auto find = [&](bool has_names) {
    Words key;
    key.push_back(reinterpret_cast<std::uintptr_t>(arguments.cpp_types));
    key.push_back(device ? std::bit_cast<std::uintptr_t>(default_device()) : 0);
    key.push_back(current_options().key() << 18U | std::uint64_t{has_names} << 17U |
                  std::uint64_t{traps_nans()} << 16U | defaults);
    for (std::size_t i = 0; i < arguments.ends.size(); ++i) append_argument(key, arguments, i);
    std::shared_ptr<Traced> known = state_->traces.find(key);
    return known ? known : state_->trace_anew(key, arguments, trace, has_names);
  };
  // Names serve a program that runs now. One that joins an outer trace takes its sizes as they are.
  std::shared_ptr<Traced> traced;
  if (runs_now && !arguments.named.empty()) {
    const WithNamedSizes general(arguments, names);
    traced = find(true);
  }
  if (!traced || !traced->named_inputs) traced = find(false);

  if (traced->has_foreign_effects) ++foreign_effects_bound;
  const bool marks_results = std::ranges::all_of(
      traced->marked_arguments, [&](std::size_t i) { return has_mark(inputs[i]); });
  inputs.append(traced->captures);
  const CompiledProgram* compiled = nullptr;
  if (runs_now && std::ranges::all_of(traced->captures, is_stored))
    compiled = Gpu::any_is_known
                   ? &traced->compiled_on(
                         common_device("jit", inputs, name_of).value_or(default_device()), inputs)
                   : &traced->compiled();
  const SizeValues sizes =
      traced->named_inputs ? traced->named_inputs->sizes_of(inputs) : SizeValues(0);
  if (traced->named_inputs) compiled->entry_checks.require(sizes);
  for (Array* handle : arguments.moved) *handle = Array();

  JitResult result;
  result.skeleton = traced->skeleton;
  if (compiled != nullptr) {
    result.leaves.resize(traced->graph->outputs.size());
    compiled->run_consuming(inputs, sizes.data(), result.leaves);
  } else {
    assume_all(traced->conditions);
    for (Array& leaf : detail::call(traced->graph, inputs))
      result.leaves.push_back(with_mark(std::move(leaf), {}));
  }
  if (marks_results)
    for (const auto& [i, mark] : traced->marked_results)
      result.leaves[i] = with_mark(std::move(result.leaves[i]), mark);
  return result;
}

}  // namespace cotan::detail
