// Functions whose derivative the user controls: custom_jvp, custom_vjp and checkpoint.
//
// A rule runs when the call is differentiated, which may be after the function that made the call
// has returned. So a rule must not capture that function's variables by reference, nor a recorded
// array in any way: pass that as an argument.
#pragma once

#include <cotan/detail/any_tree.hpp>

namespace cotan {
namespace detail {

/// A TreeFunction that owns its callable.
class Rule {
 public:
  template <class F>
  explicit Rule(F f)
      : callable_(detail::share(std::move(f))), call_([](void* callable, const Trees& trees) {
          return (*static_cast<F*>(callable))(trees);
        }) {}

  Trees operator()(const Trees& trees) const { return call_(callable_.get(), trees); }

 private:
  std::shared_ptr<void> callable_;
  Trees (*call_)(void*, const Trees&);
};

/// `rule` takes the arguments and then their tangents, and gives the result and its tangent.
AnyTree custom_jvp_of_trees(TreeFunction f, const Rule& rule, const Trees& arguments,
                            Location location);
/// `forward` gives the result and the residuals. `backward` takes the residuals and the result's
/// cotangent, and gives one for each argument.
AnyTree custom_vjp_of_trees(TreeFunction f, const Rule& forward, const Rule& backward,
                            const Trees& arguments, Location location);
AnyTree checkpoint_of_trees(TreeFunction f, Location location);

/// What `custom_jvp` returns.
template <class F, class Jvp>
class [[nodiscard]] CustomJvp {
 public:
  CustomJvp(F f, Jvp rule, Location location)
      : function_(std::move(f)), rule_(std::move(rule)), location_(location) {}

  template <class... Arguments>
  [[nodiscard]] auto operator()(const Arguments&... arguments) const {
    return run(HeldTypes<F, Arguments...>(), arguments...);
  }

 private:
  template <class... Ts, class... Arguments>
  auto run(Types<Ts...> /*held*/, const Arguments&... arguments) const {
    using Result = ResultOf<F, Ts...>;
    static_assert(Pair<ResultOf<Jvp, Ts..., Ts...>>,
                  "cotan: the rule of a custom_jvp must return std::pair{result, tangent}");
    const Rule rule([jvp = rule_, at = location_](const Trees& trees) mutable {
      return erase_entries<Result, Result>(call_on<Ts..., Ts...>(jvp, trees, at), at);
    });
    return custom_jvp_of_trees(on_trees<Ts...>(function_, location_), rule,
                               {erase_as<Ts>(arguments, location_)...}, location_)
        .template as<Result>();
  }

  mutable F function_;  // it may be a mutable lambda
  Jvp rule_;
  Location location_;
};

/// What `custom_vjp` returns.
template <class F, class Forward, class Backward>
class [[nodiscard]] CustomVjp {
 public:
  CustomVjp(F f, Forward forward, Backward backward, Location location)
      : function_(std::move(f)),
        forward_(std::move(forward)),
        backward_(std::move(backward)),
        location_(location) {}

  template <class... Arguments>
  [[nodiscard]] auto operator()(const Arguments&... arguments) const {
    return run(HeldTypes<F, Arguments...>(), arguments...);
  }

 private:
  template <class... Ts, class... Arguments>
  auto run(Types<Ts...> /*held*/, const Arguments&... arguments) const {
    using Result = ResultOf<F, Ts...>;
    using Forwarded = ResultOf<Forward, Ts...>;
    static_assert(Pair<Forwarded>,
                  "cotan: the forward rule of a custom_vjp must return "
                  "std::pair{result, residuals}; for no residuals, std::pair{result, none}");
    using Residuals = AsTree<std::tuple_element_t<1, Forwarded>>;

    const Rule forward([rule = forward_, at = location_](const Trees& trees) mutable {
      return erase_entries<Result, Residuals>(call_on<Ts...>(rule, trees, at), at);
    });
    const Rule backward([rule = backward_, at = location_](const Trees& trees) mutable {
      const auto cotangents = call_on<Residuals, Result>(rule, trees, at);
      if constexpr (sizeof...(Ts) == 1) {
        return Trees{erase_as<Ts>(cotangents, at)...};
      } else {
        using Tuple = std::remove_const_t<decltype(cotangents)>;
        static_assert(
            requires { requires std::tuple_size<Tuple>::value == sizeof...(Ts); },
            "cotan: the backward rule of a custom_vjp must return a tuple with a "
            "cotangent for each argument");
        return erase_entries<Ts...>(cotangents, at);
      }
    });
    return custom_vjp_of_trees(on_trees<Ts...>(function_, location_), forward, backward,
                               {erase_as<Ts>(arguments, location_)...}, location_)
        .template as<Result>();
  }

  mutable F function_;  // it may be a mutable lambda
  Forward forward_;
  Backward backward_;
  Location location_;
};

/// What `checkpoint` returns.
template <class F>
class [[nodiscard]] Checkpointed {
 public:
  Checkpointed(F f, Location location) : function_(std::move(f)), location_(location) {}

  template <class... Arguments>
  [[nodiscard]] auto operator()(const Arguments&... arguments) const {
    const auto evaluate = [&] {
      return detail::call(function_, std::index_sequence_for<Arguments...>(), location_,
                          arguments...);
    };
    using Result = AsTree<decltype(evaluate())>;
    const auto f = [&](const Trees&) { return Trees{erase_as<Result>(evaluate(), location_)}; };
    return checkpoint_of_trees(f, location_).template as<Result>();
  }

 private:
  mutable F function_;  // it may be a mutable lambda
  Location location_;
};

template <class F, class Jvp>
struct Signature<CustomJvp<F, Jvp>> : Signature<F> {};
template <class F, class Forward, class Backward>
struct Signature<CustomVjp<F, Forward, Backward>> : Signature<F> {};
template <class F>
struct Signature<Checkpointed<F>> : Signature<F> {};

}  // namespace detail

/// `f`, with the derivative in both modes that `rule(x, y, ..., dx, dy, ...)` gives: the pair of
/// the result and its tangent, which must be linear in the arguments' tangents.
template <class F = Array (*)(Operand), class Rule>
detail::CustomJvp<F, Rule> custom_jvp(F f, Rule rule, Location location = Location::current()) {
  return {std::move(f), std::move(rule), location};
}

/// `f`, with its derivative in both modes given in reverse. `forward(x, y, ...)` gives the pair of
/// the result and a tree of residuals. `backward(residuals, cotangent)` gives the argument's
/// cotangent, or a tuple of them if there are several.
template <class F = Array (*)(Operand), class Forward, class Backward>
detail::CustomVjp<F, Forward, Backward> custom_vjp(F f, Forward forward, Backward backward,
                                                   Location location = Location::current()) {
  return {std::move(f), std::move(forward), std::move(backward), location};
}

/// `f`, with a gradient that keeps only its inputs and computes the rest again, to save memory.
template <class F = Array (*)(Operand)>
detail::Checkpointed<F> checkpoint(F f, Location location = Location::current()) {
  return {std::move(f), location};
}

}  // namespace cotan
