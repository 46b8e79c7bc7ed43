// grad and value_and_grad: derivatives of a function that returns one number.
#pragma once

#include <cotan/jit.hpp>

namespace cotan {

/// Asks `grad` for forward mode, which keeps no tape: `grad(f, Forward{.chunk = 8})`.
struct Forward {
  detail::NamedOnly named_only = {};
  std::int64_t chunk = 8;  // how many tangents go through the function at once
};

namespace detail {

/// As `value_and_grad`, by pushing a tangent forward for each element of `primals`.
ValueAndGrad forward_value_and_grad(std::span<const Array> primals,
                                    FunctionRef<Arrays(std::span<const Array>)> f, LeafNames names,
                                    Forward mode, Location location);

template <class F, std::size_t I, class A>
struct DifferentiatedType {
  using Type = TracedType<F, I, A>;
  static_assert(!Writable<Parameter<F, I>>,
                "cotan: a differentiated parameter cannot be a non-const reference, as its "
                "writes would be dropped");
  static_assert(!Bits<Type> || std::is_floating_point_v<Type>,  // `walk` refuses the rest
                "cotan: a differentiated parameter must be an Array or a tree of arrays; "
                "choose another with grad<I>");
};
/// The type in which an argument of type `A` for parameter `I` of `F` is differentiated.
template <class F, std::size_t I, class A>
using Differentiated = typename DifferentiatedType<F, I, A>::Type;

template <std::size_t I, class First, class... Rest>
auto& nth(First& first, Rest&... rest) {
  if constexpr (I == 0)
    return first;
  else
    return detail::nth<I - 1>(rest...);
}

template <class T>
T one_or_tuple(T only) {
  return only;
}
template <class A, class B, class... Rest>
std::tuple<A, B, Rest...> one_or_tuple(A a, B b, Rest... rest) {
  return {std::move(a), std::move(b), std::move(rest)...};
}

template <std::size_t wanted, std::size_t... I>
inline constexpr std::size_t occurrences = ((I == wanted ? 1 : 0) + ... + 0);

/// A pair or tuple of the number to differentiate and other results.
template <class T>
concept NumberAndMore =
    TupleLike<T> && std::tuple_size<T>::value > 0 && Leaf<std::tuple_element_t<0, T>>;

/// What `grad` and `value_and_grad` return: the gradient of `F` in its arguments `Chosen`.
template <class F, bool with_value, std::size_t... Chosen>
class [[nodiscard]] Gradient {
  static_assert(((occurrences<Chosen, Chosen...> == 1) && ...),
                "cotan: grad<...> names the same argument twice");

 public:
  Gradient(F f, Location location, std::optional<Forward> forward = {})
      : function_(std::move(f)), location_(location), forward_(forward) {}

  template <class... Arguments>
  [[nodiscard]] auto operator()(Arguments&&... arguments) const {
    static_assert(((Chosen < sizeof...(Arguments)) && ...),
                  "cotan: grad<...> names an argument that the call does not have");
    return [&]<std::size_t... I>(std::index_sequence<I...> positions) {
      return run(positions, prepare<I>(std::forward<Arguments>(arguments))...);
    }(std::index_sequence_for<Arguments...>());
  }

 private:
  template <std::size_t I>
  static constexpr bool is_chosen = ((I == Chosen) || ...);

  /// A chosen argument becomes a tree of our own. Any other goes to the function as it is.
  template <std::size_t I, class A>
  decltype(auto) prepare(A&& argument) const {
    if constexpr (is_chosen<I>) {
      using T = Differentiated<F, I, A>;
      return T(detail::convert<T>(std::as_const(argument), location_));
    } else {
      return std::forward<A>(argument);
    }
  }

  /// Each chosen tree holds the primals at first, then the traced values, and last the gradients.
  template <std::size_t... I, class... Arguments>
  auto run(std::index_sequence<I...> positions, Arguments&&... arguments) const {
    const auto evaluate = [&] {
      return detail::call(
          function_, positions, location_,
          static_cast<std::conditional_t<is_chosen<I>, const Arguments&, Arguments&&>>(
              arguments)...);
    };
    using Value = decltype(evaluate());
    static_assert(Leaf<Value> || NumberAndMore<Value>,
                  "cotan: a differentiated function must return an Array, or, for value_and_grad, "
                  "a pair or tuple that starts with one");
    static_assert(with_value || !NumberAndMore<Value>,
                  "cotan: grad would drop this function's other results; use value_and_grad");

    Leaves primals;
    PrimalFlattener flattener{{primals}};
    (detail::walk<Role::differentiated>(detail::nth<Chosen>(arguments...), flattener, {}), ...);

    std::optional<Value> value;
    const auto on_leaves = [&](std::span<const Array> traced) {
      Leaves inputs(traced), outputs;
      for (const auto& [i, array] : flattener.set_aside) inputs[i] = array;
      detail::fill(inputs, detail::nth<Chosen>(arguments...)...);
      detail::flatten(value.emplace(evaluate()), {outputs});
      return Arrays(std::span<const Array>(outputs));
    };
    const auto names = [&](std::size_t leaf) {
      Locator locator(Locator::Unit::leaf, leaf);
      (locator.search(detail::nth<Chosen>(arguments...), Chosen), ...);
      return locator.argument_name();
    };
    ValueAndGrad result =
        forward_ ? detail::forward_value_and_grad(primals, on_leaves, names, *forward_, location_)
                 : detail::value_and_grad(primals, on_leaves, names, location_);

    for (const auto& [i, array] : flattener.set_aside) result.gradients[i] = zeros_like(array);
    detail::fill(result.gradients, detail::nth<Chosen>(arguments...)...);
    auto gradient = detail::one_or_tuple(std::move(detail::nth<Chosen>(arguments...))...);
    if constexpr (with_value) {
      detail::fill(result.outputs, *value);
      return std::pair<Value, decltype(gradient)>(std::move(*value), std::move(gradient));
    } else {
      return gradient;
    }
  }

  mutable F function_;  // it may be a mutable lambda
  Location location_;
  std::optional<Forward> forward_;
};

template <class F, bool with_value, std::size_t... Chosen>
struct Signature<Gradient<F, with_value, Chosen...>> : Signature<F> {};

}  // namespace detail

/// The gradient of `f` in its first argument, as a tree like it. `grad<0, 2>(f)` gives a tuple.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
detail::Gradient<F, false, First, Rest...> grad(F f, Location location = Location::current()) {
  return {std::move(f), location};
}

/// As `grad`, paired after the result of `f`, which may be a pair or tuple that starts with the
/// number to differentiate.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
detail::Gradient<F, true, First, Rest...> value_and_grad(F f,
                                                         Location location = Location::current()) {
  return {std::move(f), location};
}

/// These two take an op of two arrays by its name, as in `grad(cotan::multiply)`.
template <std::size_t First = 0, std::size_t... Rest>
auto grad(detail::BinaryOp f, Location location = Location::current()) {
  return detail::Gradient<detail::BinaryOp, false, First, Rest...>(f, location);
}
template <std::size_t First = 0, std::size_t... Rest>
auto value_and_grad(detail::BinaryOp f, Location location = Location::current()) {
  return detail::Gradient<detail::BinaryOp, true, First, Rest...>(f, location);
}

/// `grad` in forward mode. It is jitted, so its program is made once for each size of the input.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
Jitted<detail::Gradient<F, false, First, Rest...>> grad(F f, Forward mode,
                                                        Location location = Location::current()) {
  return {{std::move(f), location, mode}, location};
}

/// `value_and_grad` in forward mode.
template <std::size_t First = 0, std::size_t... Rest, class F = Array (*)(Operand)>
Jitted<detail::Gradient<F, true, First, Rest...>> value_and_grad(
    F f, Forward mode, Location location = Location::current()) {
  return {{std::move(f), location, mode}, location};
}

}  // namespace cotan
