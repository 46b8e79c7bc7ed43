// Whole Jacobians and Hessians.
//
// A Jacobian is a tree like the result, in which each array has become a tree like the argument.
// The block there has the result's axes, and then the argument's. A struct cannot hold such trees,
// so a struct in the result becomes a tuple of its fields, unless the argument is one Array.
#pragma once

#include <cotan/grad.hpp>

namespace cotan {
namespace detail {

enum class JacobianMode : std::uint8_t { forward, reverse, cheaper };

struct Jacobian {
  AnyTree value;
  Leaves blocks;  // for each leaf of the result, for each leaf of the primals
};

/// `positions` are those of `primals` among the function's arguments.
Jacobian jacobian_of_trees(JacobianMode mode, TreeFunction f, const Trees& primals,
                           std::span<const std::size_t> positions, Location location);

template <class V, template <class...> class M, class K, class Old, class Order, class... Rest>
auto map_to(const M<K, Old, Order, Rest...>& /*map*/) {
  return M<K, V, Order>();  // `Order` compares or hashes
}

/// `outer` with a copy of `inner` in place of each array.
template <class Outer, class Inner>
auto nest(const Outer& outer, const Inner& inner) {
  [[maybe_unused]] const auto as_tuple = [&](const auto&... parts) {
    return std::make_tuple(detail::nest(parts, inner)...);
  };
  if constexpr (Leaf<Outer>) {
    return Unshaped<Inner>(inner);
  } else if constexpr (Leaf<Inner> || Bits<Outer> || is_a<Outer, Static> ||
                       is_a<Outer, std::basic_string> || std::is_same_v<Outer, Shape>) {
    return outer;
  } else if constexpr (requires(Outer& object) { object.fields(); }) {
    return std::apply(as_tuple, const_cast<Outer&>(outer).fields());
  } else if constexpr (is_a<Outer, std::optional>) {
    using Nested = std::optional<decltype(detail::nest(*outer, inner))>;
    return outer ? Nested(detail::nest(*outer, inner)) : Nested();
  } else if constexpr (is_a<Outer, std::pair>) {
    return std::make_pair(detail::nest(outer.first, inner), detail::nest(outer.second, inner));
  } else if constexpr (TupleLike<Outer>) {
    return std::apply(as_tuple, outer);
  } else if constexpr (Map<Outer>) {
    auto nested = detail::map_to<decltype(detail::nest(outer.begin()->second, inner))>(outer);
    for (const auto& [key, part] : outer) nested.emplace(key, detail::nest(part, inner));
    return nested;
  } else if constexpr (Container<Outer>) {
    std::vector<decltype(detail::nest(*outer.begin(), inner))> nested;
    for (const auto& part : outer) nested.push_back(detail::nest(part, inner));
    return nested;
  } else if constexpr (!std::is_empty_v<Outer> && Reflectable<Outer>) {
    return detail::with_fields(outer, as_tuple);
  } else {
    return outer;
  }
}

/// What `jacfwd`, `jacrev` and `value_and_jacobian` return.
template <class F, JacobianMode mode, std::size_t... Chosen>
class [[nodiscard]] JacobianOf {
  static_assert(((occurrences<Chosen, Chosen...> == 1) && ...),
                "cotan: a Jacobian names the same argument twice");

 public:
  JacobianOf(F f, Location location) : function_(std::move(f)), location_(location) {}

  template <class... Arguments>
  [[nodiscard]] auto operator()(const Arguments&... arguments) const {
    static_assert(((Chosen < sizeof...(Arguments)) && ...),
                  "cotan: a Jacobian names an argument that the call does not have");
    using Chosens = Types<Differentiated<F, Chosen, decltype(nth<Chosen>(arguments...))>...>;
    return run(Chosens(), std::index_sequence_for<Arguments...>(), arguments...);
  }

 private:
  static constexpr std::size_t chosen[] = {Chosen...};

  /// What goes to parameter `I`: its traced tree if it is chosen, or else the argument as it is.
  template <std::size_t I, class A>
  static decltype(auto) argument_for(const A& given, const Trees& traced) {
    if constexpr (occurrences<I, Chosen...> == 0) {
      return given;
    } else {
      std::size_t slot = 0;
      while (chosen[slot] != I) ++slot;
      return traced[slot].as<Differentiated<F, I, A>>();
    }
  }

  template <class... Ts, std::size_t... I, class... Arguments>
  auto run(Types<Ts...> /*chosen*/, std::index_sequence<I...> positions,
           const Arguments&... arguments) const {
    const auto evaluate = [&](const Trees& traced) {
      return detail::call(function_, positions, location_, argument_for<I>(arguments, traced)...);
    };
    using Value = AsTree<decltype(evaluate({}))>;
    const auto f = [&](const Trees& traced) {
      return Trees{detail::erase_as<Value>(evaluate(traced), location_)};
    };
    const Trees primals{
        detail::erase_as<Ts, Role::differentiated>(nth<Chosen>(arguments...), location_)...};

    Jacobian parts = detail::jacobian_of_trees(mode, f, primals, chosen, location_);
    Value value = parts.value.as<Value>();
    auto jacobian = detail::nest(value, detail::restore<Ts...>(primals));
    detail::fill(parts.blocks, jacobian);
    if constexpr (mode == JacobianMode::cheaper)
      return std::pair<Value, decltype(jacobian)>(std::move(value), std::move(jacobian));
    else
      return jacobian;
  }

  mutable F function_;  // it may be a mutable lambda
  Location location_;
};

template <class F, JacobianMode mode, std::size_t... Chosen>
struct Signature<JacobianOf<F, mode, Chosen...>> : Signature<F> {};

}  // namespace detail

/// The Jacobian of `f`, a column at a time: best for few inputs. Choose arguments as for `grad`.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
detail::JacobianOf<F, detail::JacobianMode::forward, First, Rest...> jacfwd(
    F f, Location location = Location::current()) {
  return {std::move(f), location};
}

/// The Jacobian of `f`, a row at a time: best for few outputs.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
detail::JacobianOf<F, detail::JacobianMode::reverse, First, Rest...> jacrev(
    F f, Location location = Location::current()) {
  return {std::move(f), location};
}

/// The pair of the result of `f` and its Jacobian, by columns or by rows, whichever are fewer.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
detail::JacobianOf<F, detail::JacobianMode::cheaper, First, Rest...> value_and_jacobian(
    F f, Location location = Location::current()) {
  return {std::move(f), location};
}

/// The second derivatives of `f`: `jacfwd` of `jacrev`.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
[[nodiscard]] auto hessian(F f, Location location = Location::current()) {
  return cotan::jacfwd<First, Rest...>(cotan::jacrev<First, Rest...>(std::move(f), location),
                                       location);
}

}  // namespace cotan
