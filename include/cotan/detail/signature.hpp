// The parameters of the user's function, and how arguments are converted to them and passed.
#pragma once

#include <cotan/create.hpp>

namespace cotan::detail {

/// An op's name is a set of overloads, from which only a parameter of its type can choose.
using BinaryOp = Array (*)(Operand, Operand);

/// The parameter types that a function declares.
template <class... Ps>
struct Declared {};
/// The parameters of `F`, which has `auto` ones or overloads, so that they cannot be read.
template <class F>
struct Generic {};
/// One parameter whose type is not known.
struct Auto {};

template <class R, class... Ps>
Declared<Ps...> declared(R (*)(Ps...));
template <class R, class C, class... Ps>
Declared<Ps...> declared(R (C::*)(Ps...));
template <class R, class C, class... Ps>
Declared<Ps...> declared(R (C::*)(Ps...) const);

/// Each transform specialises this for its wrapper, to export the parameters of what it wraps.
template <class F>
struct Signature {
  using Parameters = Generic<F>;
};
template <class F>
  requires requires(F f) { detail::declared(f); }
struct Signature<F> {
  using Parameters = decltype(detail::declared(std::declval<F>()));
};
template <class F>
  requires requires { detail::declared(&F::operator()); }
struct Signature<F> {
  using Parameters = decltype(detail::declared(&F::operator()));
};

template <class F>
using ParametersOf = typename Signature<F>::Parameters;

template <std::size_t I, class Parameters>
struct NthParameter {
  using Type = Auto;
};
template <class P, class... Ps>
struct NthParameter<0, Declared<P, Ps...>> {
  using Type = P;
};
template <std::size_t I, class P, class... Ps>
struct NthParameter<I, Declared<P, Ps...>> : NthParameter<I - 1, Declared<Ps...>> {};

/// The type of parameter `I` of `F`, or `Auto`.
template <class F, std::size_t I>
using Parameter = typename NthParameter<I, ParametersOf<F>>::Type;

/// A parameter through which the function could change its argument.
template <class P>
concept Writable = std::is_lvalue_reference_v<P> && !std::is_const_v<std::remove_reference_t<P>> &&
                   !std::is_function_v<std::remove_reference_t<P>>;

template <class A>
concept Numbers = NumberRange<A> || std::is_same_v<A, std::vector<bool>>;

template <class A>
concept Adapted = requires { &Adapter<A>::to_array; };

/// An argument that an `auto` parameter receives as an Array.
template <class A>
concept BecomesArray =
    std::is_floating_point_v<A> || Numbers<A> || Adapted<A> || std::is_same_v<A, Operand>;

template <class P, class A>
constexpr auto choose_converted() {
  constexpr bool is_auto = std::is_same_v<P, Auto>;
  using T = std::conditional_t<is_auto, A, P>;
  if constexpr (std::is_same_v<T, Operand> || (is_auto && BecomesArray<A>))
    return std::type_identity<Array>();
  else if constexpr (std::is_same_v<T, std::string_view> ||
                     (std::is_array_v<T> && std::is_same_v<std::remove_extent_t<T>, char>))
    return std::type_identity<std::string>();  // a view or a literal: the program may outlive it
  else
    return std::decay<T>();
}

/// The type in which a transform holds an argument of type `A` for a parameter of type `P`.
template <class P, class A>
using Converted =
    typename decltype(choose_converted<std::remove_cvref_t<P>, std::remove_cvref_t<A>>())::type;

/// A transform may give a plain Array to a parameter that is a Tensor, which checks its shape.
template <class T, class From>
concept TakesShape = std::is_same_v<From, Array> && requires { T::has_names; };

/// `argument` as a `T`: the same object if it already is one, and otherwise a new value.
/// It never moves from `argument`, which may be another argument too.
template <class T, class A>
decltype(auto) convert(A&& argument, [[maybe_unused]] Location location) {
  using From = std::remove_cvref_t<A>;
  if constexpr (std::is_same_v<T, From> || std::is_base_of_v<T, From>) {
    constexpr bool is_moved = std::is_same_v<A, From>;
    return static_cast<std::conditional_t<is_moved, T&&, const T&>>(argument);
  } else if constexpr (std::is_same_v<T, Array> && std::is_same_v<From, Operand>) {
    return Array(argument.array);
  } else if constexpr (TakesShape<T, From>) {
    return T(std::as_const(argument), location);
  } else if constexpr (std::is_same_v<T, Array> && Adapted<From>) {
    return detail::from_argument(Adapter<From>::to_array(argument, location));
  } else if constexpr (std::is_same_v<T, Array> && Numbers<From>) {
    return detail::from_argument(cotan::array(argument, {-1}, location));
  } else {
    static_assert(std::is_convertible_v<const From&, T> ||
                      (std::is_same_v<T, std::string> && std::is_same_v<From, std::string_view>),
                  "cotan: an argument does not convert to the type of its parameter");
    return static_cast<T>(std::as_const(argument));
  }
}

/// `argument`, ready to bind to a parameter of type `P`.
template <class P, class A>
decltype(auto) pass(A&& argument, [[maybe_unused]] Location location) {
  using From = std::remove_cvref_t<A>;
  if constexpr (std::is_same_v<std::remove_cvref_t<P>, Operand> && !std::is_same_v<From, Operand>)
    return Operand(std::forward<A>(argument), location);  // or errors would blame this header
  else if constexpr (TakesShape<std::remove_cvref_t<P>, From>)
    return std::remove_cvref_t<P>(std::forward<A>(argument), location);
  else if constexpr (std::is_rvalue_reference_v<P> && std::is_lvalue_reference_v<A>)
    return From(argument);
  else
    return std::forward<A>(argument);
}

/// Calls the user's function, which was handed to cotan at `location`.
template <std::size_t... I, class F, class... As>
auto call(F& f, std::index_sequence<I...> /*positions*/, [[maybe_unused]] Location location,
          As&&... arguments) {
  using G = std::decay_t<F>;
  if constexpr (requires {
                  f(detail::pass<Parameter<G, I>>(std::forward<As>(arguments), location)...);
                }) {
    return f(detail::pass<Parameter<G, I>>(std::forward<As>(arguments), location)...);
  } else {
    static_assert(never<F>, "cotan: the function cannot be called with these arguments");
    return Array();
  }
}

/// In `[](auto x, double rate)`, `rate` must not become an Array. Returns a bit for each such
/// argument: the first subset of `candidates` that, left as it is, lets `F` be called.
template <class F, std::uint64_t candidates, std::uint64_t kept, class... As, std::size_t... I>
constexpr std::uint64_t arguments_to_keep(std::index_sequence<I...> positions) {
  if constexpr (kept == candidates)
    return kept;
  else if constexpr (std::is_invocable_v<F&, const std::conditional_t<(kept >> I) % 2 != 0, As,
                                                                      Converted<Auto, As>>&...>)
    return kept;
  else
    return arguments_to_keep < F, candidates, (kept - candidates) & candidates, As... > (positions);
}

template <class... Ts>
struct Types {};

/// The types in which `jit` holds arguments of types `As`.
template <class... As, class... Ps, std::size_t... I>
auto converted_types(Declared<Ps...> /*parameters*/, std::index_sequence<I...> /*positions*/) {
  return Types<Converted<typename NthParameter<I, Declared<Ps...>>::Type, As>...>();
}
template <class... As, class F, std::size_t... I>
auto converted_types(Generic<F> /*parameters*/, std::index_sequence<I...> /*positions*/) {
  constexpr std::uint64_t candidates = ((std::uint64_t{BecomesArray<As>} << I) | ... | 0);
  [[maybe_unused]] constexpr std::uint64_t kept =
      arguments_to_keep<F, candidates, 0, As...>(std::index_sequence<I...>());
  return Types<std::conditional_t<(kept >> I) % 2 != 0, As, Converted<Auto, As>>...>();
}

}  // namespace cotan::detail
