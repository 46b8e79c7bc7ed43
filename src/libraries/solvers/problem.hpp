// What every solver starts from: the user's trees as flat vectors of one dtype, and when to stop.
#pragma once

#include "libraries/solvers/closure.hpp"

#include <cotan/control.hpp>
#include <cotan/solvers.hpp>

namespace cotan::solvers {

using detail::AnyTree;
using detail::Solved;
using detail::TreeFunction;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// A user's function of a state, and perhaps a time, as one from a vector to a vector.
class Problem {
 public:
  struct Form {
    Location location;  // of the call
    bool takes_time = false;
    bool keeps_shapes = false;  // the result is a tree like the state
    /// The dtype, where the state and the result are plain numbers.
    DType fallback = default_float();
  };

  Problem(std::string_view op, TreeFunction f, const AnyTree& state, const Form& form);

  /// Another tree, or function, like the state. `what` names it in an error.
  Array vector_of(const AnyTree& tree, std::string_view what) const;
  [[nodiscard]] Closure function_of(TreeFunction f, std::string_view what, Location location) const;

  /// The trees whose elements lie along the last axis.
  [[nodiscard]] AnyTree state_from(const Array& vectors) const {
    return tree_like(state_, vectors);
  }
  [[nodiscard]] AnyTree result_from(const Array& vector) const {
    return tree_like(result_, vector);
  }
  [[nodiscard]] const AnyTree& result_types() const { return result_; }
  [[nodiscard]] Dim result_size() const;
  [[nodiscard]] DType dtype() const { return promote_types(given_dtype_, f32); }

  std::string_view op;

 private:
  [[nodiscard]] Closure trace(TreeFunction f, const Form& form, std::string_view what) const;
  [[nodiscard]] AnyTree tree_like(AnyTree types, const Array& vectors) const;

  AnyTree state_, result_;  // only the types of the result's leaves may be read
  DType given_dtype_;
  DefaultDevice device_of_state_;
  std::optional<DefaultDevice> device_of_captures_;

 public:
  Array start;  // the state
  Closure function;
};

/// The options, checked and with their defaults filled in.
struct Limits {
  double rtol, atol;
  Dim max_steps;

  /// `atol_share` is the default `atol`, as a part of `rtol`.
  static Limits of(const Problem& problem, const SolverOptions& options, Dim max_steps,
                   double atol_share = 0.01);
  /// Whether each element of `change` is within the tolerance for that of `x`.
  Array allow(const Array& change, const Array& x) const;
};

double default_tolerance(DType dtype);
double epsilon_of(DType dtype);
void require_option(std::string_view op, std::string_view name, double value, bool is_valid,
                    std::string_view needs);

Array largest(const Array& x);
Array inner(const Array& a, const Array& b);
Array all_finite(const Array& x);

/// The status of the first of these conditions that holds. If none does it is `step_limit`, which
/// stands for "still running" until the steps run out.
Array first_of(std::initializer_list<std::pair<Array, SolverStatus>> endings);

struct Found {
  Array x, status, steps;
};

/// Applies `step` until the state's `status` says to stop. Gives the state and the steps taken.
template <class State, class Step>
std::pair<State, Array> iterate(const State& start, const Array& max_steps, const Step& step) {
  using Counted = std::pair<State, Array>;
  return while_loop(
      [](const Counted& now) { return now.first.status == SolverStatus::step_limit; },
      [&](const Counted& now) { return Counted{step(now.first, now.second), now.second + 1}; },
      Counted{start, scalar(0, i32)}, {.max_steps = max_steps});
}

}  // namespace cotan::solvers
