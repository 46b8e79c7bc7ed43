// Roots, minima, linear systems, differential equations and integrals. docs/solvers.md has the
// methods, their defaults and their limits.
//
// A state is any tree of floats. Each function is traced, so it may capture arrays, and derivatives
// reach them, but it cannot read the values of its arguments.
#pragma once

#include <cotan/detail/any_tree.hpp>
#include <cotan/products.hpp>

#include <functional>

namespace cotan {

/// Why a solver stopped.
enum class SolverStatus : std::uint8_t {
  converged,
  step_limit,  // it took `max_steps` steps
  stalled,     // it found no step that helps
  not_finite,  // it met NaN or an infinity, and found no way round
};

/// Whether a Solution's `status` is this one, as bools.
Array operator==(const Array& status, SolverStatus wanted);
Array operator!=(const Array& status, SolverStatus wanted);

namespace detail {
void require_converged(const Array& status, const Array& steps, Location location);
}

/// What every solver returns. It is a tree.
template <class T>
struct [[nodiscard]] Solution {
  T value;
  Array status;  // a SolverStatus, as an i32
  Array steps;

  /// True where `value` is the answer.
  Array converged() const { return status == SolverStatus::converged; }
  /// `value`, or an Error that says why the solver stopped. It works under `jit` too.
  [[nodiscard]] T checked(Location location = Location::current()) const {
    detail::require_converged(status, steps, location);
    return value;
  }
};

/// When a solver stops. What is left out depends on the solver and the dtype.
struct SolverOptions {
  detail::NamedOnly named_only = {};
  std::optional<double> rtol = {}, atol = {};
  std::optional<std::int64_t> max_steps = {};
};

/// As SolverOptions, with a starting point and a preconditioner.
template <class T>
struct CgOptions {
  detail::NamedOnly named_only = {};
  std::optional<double> rtol = {}, atol = {};
  std::optional<std::int64_t> max_steps = {};
  std::optional<T> guess = {};                     // zeros, if there is none
  std::function<T(const T&)> preconditioner = {};  // applies about the inverse of the matrix
};

struct MinimizeOptions {
  detail::NamedOnly named_only = {};
  std::optional<double> gtol = {};  // for the largest element of the gradient
  std::optional<std::int64_t> max_steps = {};
  std::int64_t memory = 10;  // the number of steps that it remembers
};

enum class OdeMethod : std::uint8_t {
  dopri5,  // Dormand and Prince's explicit method of order 5
  rodas4,  // a Rosenbrock method of order 4, for stiff systems
};

struct OdeOptions {
  detail::NamedOnly named_only = {};
  OdeMethod method = OdeMethod::dopri5;
  std::optional<double> rtol = {}, atol = {};
  std::optional<std::int64_t> max_steps = {};  // in all, rejected ones included
  std::optional<double> max_step_size = {};
};

namespace detail {

struct Solved {
  AnyTree value;
  Array status, steps;

  template <class T>
  Solution<T> as() const {
    return {value.as<T>(), status, steps};
  }
};

Solved root_of_trees(TreeFunction f, const AnyTree& guess, const SolverOptions& options,
                     Location location);
Solved fixed_point_of_trees(TreeFunction f, const AnyTree& guess, const SolverOptions& options,
                            Location location);
Solved cg_of_trees(TreeFunction a, const AnyTree& b, const std::optional<AnyTree>& guess,
                   std::optional<TreeFunction> preconditioner, const SolverOptions& options,
                   Location location);
Solved minimize_of_trees(TreeFunction f, const AnyTree& guess, const MinimizeOptions& options,
                         Location location);
Solved least_squares_of_trees(TreeFunction f, const AnyTree& guess, const SolverOptions& options,
                              Location location);
Solved odeint_of_trees(TreeFunction f, const AnyTree& initial, const Operand& times,
                       const OdeOptions& options);
Solved quad_of_trees(TreeFunction f, const Operand& lower, const Operand& upper,
                     const SolverOptions& options);

/// `f` as a TreeFunction from a state, and trees of types `Ts`, to a tree of the state's type.
template <class State, class... Ts, class F>
auto onto_state(F& f, Location location) {
  static_assert(std::is_convertible_v<ResultOf<F, State, Ts...>, State>,
                "cotan: the function must return the same type of tree as its first argument");
  return [&f, location](const Trees& trees) {
    return Trees{
        detail::erase_as<State>(detail::call_on<State, Ts...>(f, trees, location), location)};
  };
}

template <class State, class A>
AnyTree erase_state(const A& state, Location location) {
  return detail::erase_as<State, Role::differentiated>(state, location);
}

}  // namespace detail

/// An `x` at which `f(x)` is zero, by Newton's method with a line search. `f` gives as many numbers
/// as it takes.
template <class F = Array (*)(Operand), class Guess, class T = detail::TracedType<F, 0, Guess>>
Solution<T> root(F f, const Guess& guess, const SolverOptions& options = {},
                 Location location = Location::current()) {
  return detail::root_of_trees(detail::on_trees<T>(f, location),
                               detail::erase_state<T>(guess, location), options, location)
      .template as<T>();
}

/// An `x` that equals `f(x)`, by applying `f` again and again.
template <class F = Array (*)(Operand), class Guess, class T = detail::TracedType<F, 0, Guess>>
Solution<T> fixed_point(F f, const Guess& guess, const SolverOptions& options = {},
                        Location location = Location::current()) {
  return detail::fixed_point_of_trees(detail::onto_state<T>(f, location),
                                      detail::erase_state<T>(guess, location), options, location)
      .template as<T>();
}

/// The `x` with `a(x) = b`, by conjugate gradients. `a` is symmetric and positive definite: a dense
/// or sparse matrix, or a linear function.
template <class A, class B, class T = detail::TracedType<void, 0, B>>
Solution<T> cg(A a, const B& b, const std::type_identity_t<CgOptions<T>>& options = {},
               Location location = Location::current()) {
  auto apply = [&](const T& x) {
    if constexpr (requires { matmul(a, x); })
      return matmul(a, {x, location});
    else
      return a(x);
  };
  const auto precondition = detail::onto_state<T>(options.preconditioner, location);
  std::optional<detail::AnyTree> guess;
  std::optional<detail::TreeFunction> preconditioner;
  if (options.guess) guess = detail::erase_state<T>(*options.guess, location);
  if (options.preconditioner) preconditioner.emplace(precondition);
  return detail::cg_of_trees(
             detail::onto_state<T>(apply, location), detail::erase_state<T>(b, location), guess,
             preconditioner,
             {.rtol = options.rtol, .atol = options.atol, .max_steps = options.max_steps}, location)
      .template as<T>();
}

/// An `x` at which the smooth scalar `f(x)` has a local minimum, by L-BFGS.
template <class F = Array (*)(Operand), class Guess, class T = detail::TracedType<F, 0, Guess>>
Solution<T> minimize(F f, const Guess& guess, const MinimizeOptions& options = {},
                     Location location = Location::current()) {
  static_assert(detail::Leaf<detail::ResultOf<F, T>>,
                "cotan: the function given to minimize must return an Array");
  return detail::minimize_of_trees(detail::on_trees<T>(f, location),
                                   detail::erase_state<T>(guess, location), options, location)
      .template as<T>();
}

/// An `x` at which the sum of the squares of the tree `f(x)` has a local minimum, by the method of
/// Levenberg and Marquardt.
template <class F = Array (*)(Operand), class Guess, class T = detail::TracedType<F, 0, Guess>>
Solution<T> least_squares(F f, const Guess& guess, const SolverOptions& options = {},
                          Location location = Location::current()) {
  return detail::least_squares_of_trees(detail::on_trees<T>(f, location),
                                        detail::erase_state<T>(guess, location), options, location)
      .template as<T>();
}

/// The solution of `dy/dt = f(y, t)` at each of `times`, along a new first axis. It is `initial` at
/// the first time, and the times may rise or fall. Those that it fails to reach get NaN.
template <class F, class Initial, class T = detail::TracedType<F, 0, Initial>>
Solution<T> odeint(F f, const Initial& initial, Operand times, const OdeOptions& options = {}) {
  return detail::odeint_of_trees(detail::onto_state<T, Array>(f, times.location),
                                 detail::erase_state<T>(initial, times.location), times, options)
      .template as<T>();
}

/// The integral of the tree `f(x)` over the scalar `x`, by adaptive Gauss-Kronrod quadrature.
/// Either limit may be infinite.
template <class F = Array (*)(Operand), class T = detail::ResultOf<F, Array>>
Solution<T> quad(F f, Operand lower, Operand upper, const SolverOptions& options = {}) {
  return detail::quad_of_trees(detail::on_trees<Array>(f, lower.location), lower, upper, options)
      .template as<T>();
}

}  // namespace cotan
