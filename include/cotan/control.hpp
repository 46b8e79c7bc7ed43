// Branches and loops that depend on traced values. Each function that they take is traced, not run
// step by step, so it may capture arrays but cannot read the values of its arguments.
#pragma once

#include <cotan/detail/any_tree.hpp>

namespace cotan {

struct ForOptions {
  detail::NamedOnly named_only = {};
  bool checkpoint = false;  // the gradient of n steps runs them twice, in memory like sqrt(n)
};

struct WhileOptions {
  detail::NamedOnly named_only = {};
  Array max_steps = {};     // the loop stops after this many, whatever its condition says
  bool checkpoint = false;  // as in ForOptions
};

struct ScanOptions {
  detail::NamedOnly named_only = {};
  bool reverse = false;            // from the last slice to the first; outputs keep their places
  std::optional<Dim> length = {};  // needed only if there are no arrays to scan
  bool checkpoint = false;         // as in ForOptions
};

namespace detail {

/// Traces one of the branches.
using Branches = FunctionRef<AnyTree(std::size_t)>;

/// Branch 0 is taken if the predicate holds, and branch 1 if not.
AnyTree cond_of_trees(const Operand& predicate, Branches branches);
AnyTree switch_of_trees(const Operand& index, std::size_t count, Branches branches);

AnyTree while_of_trees(TreeFunction condition, TreeFunction body, const AnyTree& init,
                       const WhileOptions& options, Location location);
/// `body` takes the index, as a tree like `index`, and the carry.
AnyTree fori_of_trees(const Operand& lower, const Operand& upper, TreeFunction body,
                      const AnyTree& index, const AnyTree& init, const ForOptions& options);
/// Gives the last carry and the stacked outputs, as `body` does for one step.
Trees scan_of_trees(TreeFunction body, const AnyTree& init, const AnyTree& xs,
                    const ScanOptions& options, Location location);

template <class F, class... Operands>
auto call_branch(F& branch, Location location, const Operands&... operands) {
  using Result =
      decltype(detail::call(branch, std::index_sequence_for<Operands...>(), location, operands...));
  static_assert(!std::is_void_v<Result>,
                "cotan: a branch must return a tree; one that only prints or checks may return "
                "std::tuple()");
  return detail::call(branch, std::index_sequence_for<Operands...>(), location, operands...);
}

/// Hands `branches` to `choose` as Branches. Their results convert to the type of the first's.
template <class Choose, class Call, class First, class... Rest>
auto choose_among(const Choose& choose, const Call& call, Location location, First& first,
                  Rest&... rest) {
  using Result = AsTree<decltype(call(first))>;
  static_assert((std::is_convertible_v<decltype(call(rest)), Result> && ...),
                "cotan: every branch must return the same type of tree");
  const auto trace = [&](std::size_t wanted) {
    AnyTree result;
    std::size_t position = 0;
    const auto visit = [&](auto& branch) {
      if (position++ == wanted) result = detail::erase_as<Result>(call(branch), location);
    };
    (visit(first), ..., visit(rest));
    return result;
  };
  return choose(trace).template as<Result>();
}

/// A loop's body as a TreeFunction from trees of types `Ts` to the next carry.
template <class Carry, class... Ts, class Body>
auto next_carry(Body& body, Location location) {
  static_assert(std::is_convertible_v<ResultOf<Body, Ts...>, Carry> ||
                    TakesShape<Carry, ResultOf<Body, Ts...>>,
                "cotan: a loop's body must return the type of its carry; a number that changes "
                "from step to step must be an Array");
  return [&body, location](const Trees& trees) {
    return Trees{detail::erase_as<Carry>(detail::call_on<Ts...>(body, trees, location), location)};
  };
}

}  // namespace detail

/// `if_true(operands...)` or `if_false(operands...)`, by a scalar. Only that branch runs, though
/// both are traced, and must give the same shapes and dtypes.
template <class IfTrue = Array (*)(Operand), class IfFalse = Array (*)(Operand), class... Operands>
[[nodiscard]] auto cond(Operand predicate, IfTrue if_true, IfFalse if_false,
                        const Operands&... operands) {
  return detail::choose_among(
      [&](detail::Branches branches) { return detail::cond_of_trees(predicate, branches); },
      [&](auto& branch) { return detail::call_branch(branch, predicate.location, operands...); },
      predicate.location, if_true, if_false);
}

/// As `cond`, for branch number `index` of a tuple or a container. One out of range is an error.
template <class Branches, class... Operands>
  requires(detail::TupleLike<Branches> || detail::Container<Branches>)
[[nodiscard]] auto switch_(Operand index, Branches branches, const Operands&... operands) {
  const auto call = [&](auto& branch) {
    return detail::call_branch(branch, index.location, operands...);
  };
  if constexpr (detail::TupleLike<Branches>) {
    const auto choose = [&](detail::Branches trace) {
      return detail::switch_of_trees(index, std::tuple_size_v<Branches>, trace);
    };
    return std::apply(
        [&](auto&... each) { return detail::choose_among(choose, call, index.location, each...); },
        branches);
  } else {
    using Result = detail::AsTree<decltype(call(branches[0]))>;
    const auto trace = [&](std::size_t i) {
      return detail::erase_as<Result>(call(branches[i]), index.location);
    };
    return detail::switch_of_trees(index, branches.size(), trace).template as<Result>();
  }
}

/// The same for branches that take no arguments: `switch_(i, first, second, third)`.
template <std::invocable... Branches>
[[nodiscard]] auto switch_(Operand index, Branches... branches) {
  return cotan::switch_(std::move(index), std::tuple<Branches...>(std::move(branches)...));
}

/// `while (condition(carry)) carry = body(carry)`, from `init`. It has derivatives in both modes.
template <class Condition, class Body, class Init>
[[nodiscard]] auto while_loop(Condition condition, Body body, const Init& init,
                              const WhileOptions& options = {},
                              Location location = Location::current()) {
  using Carry = detail::TracedType<Body, 0, Init>;
  static_assert(detail::Leaf<detail::ResultOf<Condition, Carry>>,
                "cotan: the condition of a while_loop must return an Array");
  return detail::while_of_trees(detail::on_trees<Carry>(condition, location),
                                detail::next_carry<Carry, Carry>(body, location),
                                detail::erase_as<Carry>(init, location), options, location)
      .template as<Carry>();
}

/// `for (i = lower; i < upper; ++i) carry = body(i, carry)`, from `init`. The bounds may be traced.
template <class Body, class Init>
[[nodiscard]] auto fori_loop(Operand lower, Operand upper, Body body, const Init& init,
                             const ForOptions& options = {}) {
  using Carry = detail::TracedType<Body, 1, Init>;
  return detail::fori_of_trees(lower, upper,
                               detail::next_carry<Carry, Array, Carry>(body, lower.location),
                               detail::AnyTree::of(lower.array),
                               detail::erase_as<Carry>(init, lower.location), options)
      .template as<Carry>();
}

/// `std::tie(carry, y) = body(carry, x)` for each slice `x` of `xs` along their first axis. Gives
/// the pair of the last carry and the stacked `y`, which may be `none`.
template <class Body, class Init, class Xs>
  requires(!std::same_as<Xs, ScanOptions>)
[[nodiscard]] auto scan(Body body, const Init& init, const Xs& xs, const ScanOptions& options = {},
                        Location location = Location::current()) {
  using namespace detail;
  using Carry = TracedType<Body, 0, Init>;
  using X = Unshaped<TracedType<Body, 1, Xs>>;
  const auto step = [&](const Trees& trees) {
    if constexpr (requires { requires std::same_as<Xs, None> && TakesOnly<Body, Carry>; })
      return call_on<Carry>(body, trees, location);
    else
      return call_on<Carry, X>(body, trees, location);
  };
  using Step = decltype(step({}));
  static_assert(Pair<Step>,
                "cotan: the body of a scan must return std::pair{carry, output}; "
                "for no output, std::pair{carry, none}");
  using Y = Unshaped<AsTree<std::tuple_element_t<1, Step>>>;

  const Trees results = scan_of_trees(
      [&](const Trees& trees) { return erase_entries<Carry, Y>(step(trees), location); },
      erase_as<Carry>(init, location), erase_as<X>(xs, location), options, location);
  return std::pair<Carry, Y>(results[0].as<Carry>(), results[1].as<Y>());
}

/// A scan of `body(carry)` over nothing, for `.length` steps.
template <class Body, class Init>
[[nodiscard]] auto scan(Body body, const Init& init, const ScanOptions& options,
                        Location location = Location::current()) {
  return cotan::scan(std::move(body), init, none, options, location);
}

}  // namespace cotan
