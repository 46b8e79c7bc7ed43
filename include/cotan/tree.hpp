// Trees: the nested arguments and results that every transform accepts.
//
// A tree is an Array; a standard container, pair, tuple or optional of trees; or a plain struct of
// up to 32 of them. Numbers, enums, strings, sizes, shapes, function pointers and empty classes may
// stand in it too. They are static: carried along unchanged, and compared bit for bit.
//
// Any other copyable class opts in by listing every member that affects a result:
//
//   auto fields() { return std::tie(weight_, bias_); }
//   static constexpr const char* field_names[] = {"weight", "bias"};  // optional
//
// A member whose name is "" adds no step to the paths of its leaves.
#pragma once

#include <cotan/detail/flatten.hpp>
#include <cotan/detail/named_leaves.hpp>
#include <cotan/detail/signature.hpp>
#include <cotan/device.hpp>

namespace cotan {

/// A constant in a tree: `jit` compiles a program for each value, and `grad` passes over it.
template <class T>
struct Static {
  T value{};

  Static() = default;
  template <class U = T>
    requires(!std::is_same_v<std::remove_cvref_t<U>, Static> && std::is_convertible_v<U, T>)
  Static(U&& initial) : value(std::forward<U>(initial)) {}

  operator const T&() const { return value; }
  /// So that `x * net.rate` reads as it would with a plain number.
  operator Operand() const
    requires detail::Number<T>
  {
    return {value, Location()};
  }
};
template <class T>
Static(T) -> Static<T>;

namespace detail {

/// The function of a `tree_map` over `N` trees. Converting to this records the caller's line, for
/// which a variadic function has no default argument.
template <std::size_t N>
class LeafFunction {
 public:
  template <class F = std::conditional_t<N == 2, BinaryOp, Array (*)(Operand)>>
  LeafFunction(F&& f, Location at = Location::current()) : location(at) {
    using Callable = std::remove_reference_t<F>;
    if constexpr (std::is_function_v<Callable>)
      callable_ = reinterpret_cast<void*>(&f);
    else
      callable_ = const_cast<void*>(static_cast<const void*>(&f));
    call_ = &call_as<Callable>;
  }

  /// Applies the function to leaf `i` of each tree.
  Array operator()(const Leaves* trees, std::size_t i) const { return call_(*this, trees, i); }

  Location location;

 private:
  template <class Callable>
  static Array call_as(const LeafFunction& self, const Leaves* trees, std::size_t i) {
    return [&]<std::size_t... I>(std::index_sequence<I...> positions) {
      return detail::call(*reinterpret_cast<Callable*>(self.callable_), positions, self.location,
                          trees[I][i]...);
    }(std::make_index_sequence<N>());
  }

  void* callable_;
  Array (*call_)(const LeafFunction&, const Leaves*, std::size_t);
};

}  // namespace detail

/// The arrays of a tree: fields in the order of declaration, and maps in the order of their keys.
template <class Tree>
[[nodiscard]] std::vector<Array> tree_leaves(const Tree& tree) {
  detail::Leaves leaves;
  detail::flatten(tree, {leaves});
  return {leaves.begin(), leaves.end()};
}

/// A copy of `tree` with each leaf replaced by `f(leaf, the same leaf of each other tree...)`.
template <class Tree, class... Others>
[[nodiscard]] Tree tree_map(std::type_identity_t<detail::LeafFunction<1 + sizeof...(Others)>> f,
                            const Tree& tree, const Others&... others) {
  static_assert((std::is_same_v<Tree, Others> && ...), "cotan: tree_map needs trees of one type");
  constexpr std::size_t count = 1 + sizeof...(Others);
  const Tree* const trees[] = {&tree, &others...};

  detail::Leaves leaves[count];
  detail::Structure structures[count];
  for (std::size_t t = 0; t < count; ++t) detail::flatten(*trees[t], {leaves[t], &structures[t]});
  if constexpr (count > 1) {
    detail::require_same_structure(
        structures, [&](detail::Locator& locator, std::size_t t) { locator.search(*trees[t], t); },
        f.location);
  }

  for (std::size_t i = 0; i < leaves[0].size(); ++i) leaves[0][i] = f(leaves, i);
  Tree result = tree;
  detail::fill(leaves[0], result);
  return result;
}

/// As `tree_map`, but `f` first gets the leaf's path, which is its name in a file: "layers.0.bias".
template <class F, class Tree, class... Others>
[[nodiscard]] Tree tree_map_with_path(F f, const Tree& tree, const Others&... others) {
  const detail::NamedLeaves named = detail::named_leaves(tree);
  std::size_t next = 0;
  const auto with_path = [&](const auto&... leaves) -> Array {
    return f(std::as_const(named.arrays[next++].first), leaves...);
  };
  return cotan::tree_map({with_path, Location()}, tree, others...);
}

/// A copy of `tree` with each array on `device`.
template <class Tree>
[[nodiscard]] Tree device_put(const Tree& tree, Device device,
                              Location location = Location::current()) {
  return tree_map({[&](const Array& leaf) { return leaf.to(device, location); }, location}, tree);
}

}  // namespace cotan
