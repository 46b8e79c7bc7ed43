// Trees with their C++ type erased, so that a transform is compiled once, in the library.
#pragma once

#include <cotan/tree.hpp>

namespace cotan::detail {

/// `value` on the heap. Unlike `make_shared`, this instantiates almost nothing for each type.
template <class T>
std::shared_ptr<void> share(T value) {
  void (*const destroy)(void*) = [](void* object) { delete static_cast<T*>(object); };
  return {static_cast<void*>(new T(std::move(value))), destroy};
}

/// A tree, taken apart. Replacing its leaves gives another tree of the same type and structure.
class AnyTree {
 public:
  template <Role role = Role::any, class T>
  static AnyTree of(T tree) {
    AnyTree parts;
    detail::flatten<role>(tree, {parts.leaves, &parts.structure});
    Leaves empty(parts.leaves.size());
    detail::fill(empty, tree);
    parts.skeleton_ = detail::share(std::move(tree));
    parts.search_ = [](const void* skeleton, Locator& locator) {
      locator.search(*static_cast<const T*>(skeleton), 0);
    };
    return parts;
  }

  /// `T` is the type that it was made from.
  template <class T>
  [[nodiscard]] T as() const {
    T tree = *static_cast<const T*>(skeleton_.get());
    Leaves handles = leaves;
    detail::fill(handles, tree);
    return tree;
  }

  [[nodiscard]] Locator::Place locate(Locator::Unit unit, std::size_t position) const;

  Leaves leaves;
  Structure structure;

 private:
  std::shared_ptr<const void> skeleton_;
  void (*search_)(const void* skeleton, Locator& locator) = nullptr;
};

using Trees = std::vector<AnyTree>;
/// The user's function, as the library calls it.
using TreeFunction = FunctionRef<Trees(const Trees&)>;

/// The type in which a transform holds a result: a bare number becomes an Array.
template <class T>
using AsTree =
    std::conditional_t<Number<T> || std::is_same_v<T, Operand> || std::is_same_v<T, Dim>, Array, T>;

/// `value`, converted to a `T` and taken apart.
template <class T, Role role = Role::any, class A>
AnyTree erase_as(const A& value, Location location) {
  return AnyTree::of<role, T>(detail::convert<T>(value, location));
}

/// Calls `f` on `trees`, which were made from `Ts`.
template <class... Ts, class F>
auto call_on(F& f, const Trees& trees, Location location) {
  return [&]<std::size_t... I>(std::index_sequence<I...> positions) {
    return detail::call(f, positions, location, static_cast<const Ts&>(trees[I].as<Ts>())...);
  }(std::index_sequence_for<Ts...>());
}

/// The tree that `F` returns for trees of types `Ts`.
template <class F, class... Ts>
using ResultOf =
    AsTree<decltype(detail::call_on<Ts...>(std::declval<F&>(), std::declval<Trees>(), {}))>;

/// `f` as a TreeFunction from trees of types `Ts` to one tree. It borrows `f`.
template <class... Ts, class F>
auto on_trees(F& f, Location location) {
  return [&f, location](const Trees& trees) {
    return Trees{
        detail::erase_as<ResultOf<F, Ts...>>(detail::call_on<Ts...>(f, trees, location), location)};
  };
}

/// The types in which a transform holds arguments of types `As` for `F`, as `jit` does.
template <class F, class... As>
using HeldTypes =
    decltype(detail::converted_types<As...>(ParametersOf<F>(), std::index_sequence_for<As...>()));

/// The type in which a transform holds an argument that has to be traced, even if it is a number.
template <class F, std::size_t I, class A>
using TracedType = std::conditional_t<std::is_same_v<Parameter<F, I>, Auto>,
                                      AsTree<Converted<Auto, A>>, Converted<Parameter<F, I>, A>>;

template <class A, class... Ps>
constexpr bool takes_only(Declared<Ps...> /*parameters*/) {
  return sizeof...(Ps) == 1;
}
template <class A, class F>
constexpr bool takes_only(Generic<F> /*parameters*/) {
  return std::is_invocable_v<F&, const A&>;
}
/// Whether `F` is a function of one argument, an `A`.
template <class F, class A>
concept TakesOnly = detail::takes_only<A>(ParametersOf<F>());

template <class T>
concept Pair = TupleLike<T> && std::tuple_size<T>::value == 2;

/// The entries of a pair or tuple, each converted to one of `Ts` and taken apart.
template <class... Ts, class Tuple>
Trees erase_entries(const Tuple& entries, Location location) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return Trees{detail::erase_as<Ts>(std::get<I>(entries), location)...};
  }(std::index_sequence_for<Ts...>());
}

/// The one tree that was made from a `T`, or a tuple of several.
template <class... Ts>
auto restore(const Trees& trees) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    if constexpr (sizeof...(Ts) == 1)
      return (trees[I].as<Ts>(), ...);
    else
      return std::tuple<Ts...>(trees[I].as<Ts>()...);
  }(std::index_sequence_for<Ts...>());
}

}  // namespace cotan::detail
