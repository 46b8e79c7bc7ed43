// cond, switch_ and the three loops. Each traces the user's functions to settle their types, and
// then replays the graphs, with casts, as the regions of a primitive.
#include "ops/branch.hpp"
#include "ops/branch_index.hpp"
#include "ops/named_sizes.hpp"
#include "transforms/boundary.hpp"
#include "transforms/chunks.hpp"

#include <cotan/control.hpp>

namespace cotan::detail {
namespace {

using Span = std::span<const Array>;

// The value of a scalar, if reading it computes nothing: while staging, it may belong to a branch
// that is never taken.
std::optional<std::int64_t> known_integer(const Array& x) {
  if (is_staging() && !scalar_value(x)) return {};
  return x.item<std::int64_t>();
}

void require_integer_scalar(std::string_view op, std::string_view name, const Array& x) {
  if (!shape_of(x).empty() || !is_integer(spec_of(x).dtype))
    fail("{} needs an integer scalar as {}, not {}", op, name, spec_of(x));
}

Array as_count(const Array& x) { return convert_to(x, index_spec); }

// Branches.

using BranchNames = FunctionRef<std::string(std::size_t)>;

AnyTree choose(std::string_view op, const Array& index, std::size_t count, Branches branches,
               BranchNames names, Location location) {
  std::vector<ClosedGraph> graphs;
  Trees results;
  for (std::size_t b = 0; b < count; ++b) {
    const auto branch = [&](const Trees&) { return Trees{branches(b)}; };
    const UserFunction function(op, branch, {}, location);
    graphs.push_back(trace_function(no_inputs, function));
    results.push_back(function.results()[0]);
  }

  std::vector<Spec> specs = specs_of(results[0].leaves);
  std::vector<std::size_t> source(specs.size());  // the branch that each type came from
  for (std::size_t b = 1; b < count; ++b) {
    require_one_structure(op, names(0), results[0], names(b), results[b]);
    for (std::size_t i = 0; i < specs.size(); ++i) {
      const Spec& spec = spec_of(results[b].leaves[i]);
      const std::optional<Spec> joined = join(specs[i], spec);
      if (!joined)
        fail("{} needs branches that give the same shapes and dtypes, but {} is {} and {} is {}",
             op, leaf_name(names(source[i]), results[0], i), specs[i],
             leaf_name(names(b), results[b], i), spec);
      if (std::exchange(specs[i], *joined) != *joined) source[i] = b;
    }
  }

  Arrays operands{index};
  for (const ClosedGraph& graph : graphs) operands.append(graph.captures);
  const DefaultDevice device(operands);
  const auto replay = [&](std::size_t b) {
    Arrays leaves = bind_closed(graphs[b], {});
    for (std::size_t i = 0; i < specs.size(); ++i) leaves[i] = convert_to(leaves[i], specs[i]);
    return leaves;
  };
  const std::optional<std::int64_t> known = known_integer(index);
  return with_leaves(results[0], known ? replay(static_cast<std::size_t>(*known))
                                       : bind_branch(index, count, replay));
}

// Loops.

// A loop's body, traced for carries of the types that it gives back.
class Step {
 public:
  // The body takes trees like `arguments`, of which number `carry` is the first carry, with leaves
  // of these types. Its first result is the next carry.
  Step(std::string_view op, TreeFunction body, const Trees& arguments, std::size_t carry,
       std::vector<Spec> specs, Location location)
      : function_(op, body, arguments, location), specs_(std::move(specs)) {
    const AnyTree& init = arguments[carry];
    for (std::size_t i = 0; i < carry; ++i) offset_ += arguments[i].leaves.size();
    count_ = init.leaves.size();
    do {
      graph_ = trace_function(specs_, function_);
      require_one_structure(op, "the initial carry", init, "the next carry", results()[0]);
    } while (widen_weak_carries());

    for (std::size_t i = 0; i < count_; ++i)
      if (const Spec& next = spec_of(results()[0].leaves[i]); !join(carry_specs()[i], next))
        fail(
            "{} needs a carry that keeps its shape and dtype, but {} goes in as {} and comes out "
            "as "
            "{}. Give the initial value the type that the body returns",
            op, leaf_name("the carry", init, i), carry_specs()[i], next);
  }

  [[nodiscard]] std::span<const Spec> carry_specs() const {
    return std::span(specs_).subspan(offset_, count_);
  }
  [[nodiscard]] const Trees& results() const { return function_.results(); }

  // Gives the carries, which come first, their settled types. Other results are stacked, so they
  // cannot stay weak.
  [[nodiscard]] Arrays settle(Span leaves) const {
    Arrays settled;
    for (std::size_t i = 0; i < leaves.size(); ++i)
      settled.push_back(i < count_ ? convert_to(leaves[i], carry_specs()[i])
                                   : strengthen(leaves[i]));
    return settled;
  }

  [[nodiscard]] Arrays operator()(Span first, Span second = {}) const {
    Arrays inputs(first);
    inputs.append(second);
    return settle(bind_closed(graph_, inputs));
  }

 private:
  // A type goes only from weak integer to weak float to typed, so retracing ends.
  bool widen_weak_carries() {
    bool changed = false;
    for (std::size_t i = 0; i < count_; ++i) {
      Spec& spec = specs_[offset_ + i];
      const Spec joined = join(spec, spec_of(results()[0].leaves[i])).value_or(spec);
      changed |= std::exchange(spec, joined) != joined;
    }
    return changed;
  }

  UserFunction function_;
  std::vector<Spec> specs_;
  std::size_t offset_ = 0, count_ = 0;  // of the carries in `specs_`
  ClosedGraph graph_;
};

LoopResults run_loop(const Loop& loop, bool checkpoint, LoopBody body) {
  return checkpoint ? bind_checkpointed_loop(loop, body) : bind_loop(loop, body);
}

Array step_limit(const Array& max_steps) {
  if (!max_steps.has_value()) return INT64_MAX;
  require_integer_scalar("while_loop", "max_steps", max_steps);
  if (const std::int64_t limit = known_integer(max_steps).value_or(0); limit < 0)
    fail("while_loop needs a max_steps of at least 0, not {}", limit);
  return as_count(max_steps);
}

Dim scan_length(const AnyTree& xs, std::optional<Dim> length) {
  if (length && !assume_at_least(*length, 0, [] { return std::string("scan"); }))
    fail("scan needs a length of at least 0, not {}", *length);
  std::string source = ".length";
  for (std::size_t i = 0; i < xs.leaves.size(); ++i) {
    const Spec& spec = spec_of(xs.leaves[i]);
    const auto describe = [&] {
      return fmt::format("{}, which is {}", leaf_name("xs", xs, i), spec);
    };
    if (spec.shape.empty())
      fail("scan needs a first axis to slice in {}. Capture what every step shares", describe());
    if (!length) {
      length = spec.shape[0];
      source = describe();
    } else if (*length != spec.shape[0] && !may_be_equal(*length, spec.shape[0])) {
      fail("scan needs one length, but finds {} in {}, and {} in {}", *length, source,
           spec.shape[0], describe());
    }
  }
  if (!length) fail("scan needs a .length, as it has no arrays to slice");
  return *length;
}

}  // namespace

AnyTree cond_of_trees(const Operand& predicate, Branches branches) {
  const CallSite site(predicate.location);
  if (!shape_of(predicate.array).empty())
    fail(
        "cond needs a scalar predicate, not {}. Reduce it with any or all, or choose each element "
        "with where",
        spec_of(predicate.array));
  const auto names = [](std::size_t b) -> std::string {
    return b == 0 ? "the true branch's result" : "the false branch's result";
  };
  return choose("cond", cast(logical_not(predicate.array), i64), 2, branches, names,
                predicate.location);
}

AnyTree switch_of_trees(const Operand& index, std::size_t count, Branches branches) {
  const CallSite site(index.location);
  require_integer_scalar("switch_", "its index", index.array);
  if (count == 0) fail("switch_ needs at least one branch");
  const auto names = [](std::size_t b) { return fmt::format("branch {}'s result", b); };
  return choose("switch_", checked_branch(index.array, count), count, branches, names,
                index.location);
}

AnyTree while_of_trees(TreeFunction condition, TreeFunction body, const AnyTree& init,
                       const WhileOptions& options, Location location) {
  const CallSite site(location);
  require_leaves("while_loop", "the initial carry", init);
  const DefaultDevice device(init.leaves);
  const Array limit = step_limit(options.max_steps);
  const Step step("while_loop", body, {init}, 0, specs_of(init.leaves), location);
  const ClosedGraph test =
      trace_function(step.carry_specs(), UserFunction("while_loop", condition, {init}, location));
  if (const Spec& spec = test.graph.spec(test.graph.outputs[0]); spec != Spec{bool_})
    fail("while_loop needs a condition that gives a bool scalar, not {}{}", spec,
         spec.shape.empty() ? "" : ". Reduce it with any or all");

  const auto with_predicate = [&](Arrays carries) {
    carries.insert(0, bind_closed(test, carries)[0]);
    return carries;
  };
  const Loop loop{{.is_conditional = true}, limit, with_predicate(step.settle(init.leaves))};
  const LoopResults last = run_loop(
      loop, options.checkpoint,
      [&](const Array&, Span carries, Span) { return with_predicate(step(carries.subspan(1))); });
  return with_leaves(init, Span(last.carries).subspan(1));
}

AnyTree fori_of_trees(const Operand& lower, const Operand& upper, TreeFunction body,
                      const AnyTree& index, const AnyTree& init, const ForOptions& options) {
  const CallSite site(lower.location);
  require_integer_scalar("fori_loop", "its lower bound", lower.array);
  require_integer_scalar("fori_loop", "its upper bound", upper.array);
  require_leaves("fori_loop", "the initial carry", init);
  const DefaultDevice device(init.leaves);
  Array bounds[] = {lower.array, upper.array};
  promote("fori_loop", Domain::integers, bounds);
  const Spec position = spec_of(bounds[0]);

  std::vector<Spec> specs = specs_of(init.leaves);
  specs.insert(specs.begin(), position);
  const Step step("fori_loop", body, {index, init}, 1, std::move(specs), lower.location);

  const Array start = as_count(lower.array), count = as_count(upper.array) - start;
  Loop loop{.form = {}, .carries = step.settle(init.leaves)};
  if (const std::optional<std::int64_t> length = known_integer(count))
    loop.form.length = std::max<std::int64_t>(*length, 0);
  else
    loop.count = count;
  const bool is_from_zero = known_integer(start) == 0;
  const LoopResults last =
      run_loop(loop, options.checkpoint, [&](const Array& i, Span carries, Span) {
        return step(Arrays{cast(is_from_zero ? i : start + i, position.dtype, position.weak)},
                    carries);
      });
  return with_leaves(init, last.carries);
}

Trees scan_of_trees(TreeFunction body, const AnyTree& init, const AnyTree& xs,
                    const ScanOptions& options, Location location) {
  const CallSite site(location);
  require_leaves("scan", "the initial carry", init);
  require_leaves("scan", "xs", xs);
  const DefaultDevice of_carries(init.leaves), of_sequences(xs.leaves);
  const Dim length = scan_length(xs, options.length);

  std::vector<Spec> specs = specs_of(init.leaves);
  for (const Array& x : xs.leaves) specs.emplace_back(spec_of(x)).shape.erase(0);
  const Step step("scan", body, {init, xs}, 0, std::move(specs), location);

  Loop loop{.form = {.length = length, .is_reverse = options.reverse},
            .carries = step.settle(init.leaves)};
  for (const Array& x : xs.leaves) loop.sequences.push_back(with_size("scan", x, 0, length));
  const LoopResults last =
      run_loop(loop, options.checkpoint,
               [&](const Array&, Span carries, Span slices) { return step(carries, slices); });
  return {with_leaves(init, last.carries), with_leaves(step.results()[1], last.stacked)};
}

}  // namespace cotan::detail
