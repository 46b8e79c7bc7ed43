// jvp, vjp and hvp: the derivative of a function, applied to one direction. And check_grads.
#pragma once

#include <cotan/grad.hpp>

namespace cotan {

/// How `check_grads` compares. The defaults suit the coarsest float type that is involved.
struct CheckGradsOptions {
  detail::NamedOnly named_only = {};
  std::optional<double> step = {};       // of the central difference: 1e-5 in f64, 4e-3 in f32
  std::optional<double> tolerance = {};  // relative and absolute: 1e-5 in f64, 1e-2 in f32
  bool forward = true, reverse = true;
};

namespace detail {

/// Gives the result and its tangent.
Trees jvp_of_trees(TreeFunction f, const Trees& primals, const Trees& tangents, Location location);

/// The result of a function, and its derivative there, transposed.
class TreePullback {
 public:
  TreePullback(TreeFunction f, const Trees& primals, Location location);

  [[nodiscard]] const AnyTree& result() const;
  [[nodiscard]] Trees operator()(const AnyTree& cotangent, Location location) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

void check_grads_of_trees(TreeFunction f, const Trees& primals, int order,
                          const CheckGradsOptions& options, Location location);

/// Whether a pair or tuple `A` holds the arguments of `F`, and is not itself the only one.
template <class F, class A>
concept SpreadsOver = TupleLike<A> && !TakesOnly<F, A>;

template <class F, class A, std::size_t... I>
Types<Differentiated<F, I, std::tuple_element_t<I, A>>...> spread_types(std::index_sequence<I...>);

/// The types in which the arguments in `A` are differentiated.
template <class F, class A>
auto primal_types() {
  if constexpr (SpreadsOver<F, A>)
    return decltype(detail::spread_types<F, A>(std::make_index_sequence<std::tuple_size_v<A>>()))();
  else
    return Types<Differentiated<F, 0, A>>();
}

/// The arguments in `point`, which is laid out like a primal of type `A`.
template <class F, class A, class... Ts, class B>
Trees erase_point(const B& point, Location location) {
  if constexpr (!SpreadsOver<F, A>) {
    return {detail::erase_as<Ts..., Role::differentiated>(point, location)};
  } else {
    static_assert(TupleLike<B> && std::tuple_size<B>::value == sizeof...(Ts),
                  "cotan: a tuple of primals needs a tuple of as many tangents");
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Trees{detail::erase_as<Ts, Role::differentiated>(std::get<I>(point), location)...};
    }(std::index_sequence_for<Ts...>());
  }
}

/// An argument that `vjp` was not given. With a parameter pack, it could not learn its line.
struct Absent {};

}  // namespace detail

/// What `vjp` returns: from a cotangent like `Result` to one for each primal. It can be reused.
template <class Result, class... Primals>
class [[nodiscard]] Pullback {
 public:
  explicit Pullback(detail::TreePullback linear) : linear_(std::move(linear)) {}

  /// A tree like the primal, or a tuple of them if there are several.
  template <class Cotangent = Result>
  [[nodiscard]] auto operator()(const Cotangent& cotangent,
                                Location location = Location::current()) const {
    return detail::restore<Primals...>(
        linear_(detail::erase_as<Result>(cotangent, location), location));
  }

 private:
  detail::TreePullback linear_;
};

/// The pair of `f(primal)` and its derivative along `tangent`. For a function of several arguments,
/// pass a tuple of primals and a tuple of tangents.
template <class F = Array (*)(Operand), class Primal, class Tangent = Primal>
[[nodiscard]] auto jvp(F f, const Primal& primal, const Tangent& tangent,
                       Location location = Location::current()) {
  return [&]<class... Ts>(detail::Types<Ts...>) {
    using Result = detail::ResultOf<F, Ts...>;
    const detail::Trees results =
        detail::jvp_of_trees(detail::on_trees<Ts...>(f, location),
                             detail::erase_point<F, Primal, Ts...>(primal, location),
                             detail::erase_point<F, Primal, Ts...>(tangent, location), location);
    return std::pair<Result, Result>(results[0].as<Result>(), results[1].as<Result>());
  }(detail::primal_types<F, Primal>());
}

/// The pair of `f(a, b, ...)` and its Pullback, for up to six primals.
template <class F = Array (*)(Operand), class A, class B = detail::Absent, class C = detail::Absent,
          class D = detail::Absent, class E = detail::Absent, class G = detail::Absent>
[[nodiscard]] auto vjp(F f, const A& a, const B& b = {}, const C& c = {}, const D& d = {},
                       const E& e = {}, const G& g = {}, Location location = Location::current()) {
  using namespace detail;
  constexpr std::size_t count = 1 + !std::is_same_v<B, Absent> + !std::is_same_v<C, Absent> +
                                !std::is_same_v<D, Absent> + !std::is_same_v<E, Absent> +
                                !std::is_same_v<G, Absent>;
  const auto run = [&]<class... Ts, std::size_t... I>(Types<Ts...>, std::index_sequence<I...>) {
    using Result = ResultOf<F, Ts...>;
    const TreePullback linear(
        on_trees<Ts...>(f, location),
        {erase_as<Ts, Role::differentiated>(nth<I>(a, b, c, d, e, g), location)...}, location);
    return std::pair(linear.result().as<Result>(), Pullback<Result, Ts...>(linear));
  };
  constexpr std::make_index_sequence<count> positions;
  return run(decltype(spread_types<F, std::tuple<A, B, C, D, E, G>>(positions))(), positions);
}

/// The Hessian of `f` at `primal` times `tangent`, without forming it. Arguments are as for `jvp`.
template <class F = Array (*)(Operand), class Primal, class Tangent = Primal>
[[nodiscard]] auto hvp(F f, const Primal& primal, const Tangent& tangent,
                       Location location = Location::current()) {
  return [&]<class... Ts>(detail::Types<Ts...>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return cotan::jvp(cotan::grad<I...>(std::move(f), location), primal, tangent, location)
          .second;
    }(std::index_sequence_for<Ts...>());
  }(detail::primal_types<F, Primal>());
}

/// Throws an Error, which says where, unless the derivatives of `f` at `primal` up to this order
/// agree with finite differences, in every mix of forward and reverse mode. `primal` is as for
/// `jvp`.
template <class F = Array (*)(Operand), class Primal>
void check_grads(F f, const Primal& primal, int order = 1, const CheckGradsOptions& options = {},
                 Location location = Location::current()) {
  [&]<class... Ts>(detail::Types<Ts...>) {
    detail::check_grads_of_trees(detail::on_trees<Ts...>(f, location),
                                 detail::erase_point<F, Primal, Ts...>(primal, location), order,
                                 options, location);
  }(detail::primal_types<F, Primal>());
}

}  // namespace cotan
