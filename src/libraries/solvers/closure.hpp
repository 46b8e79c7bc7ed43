// A solver finds its answer with derivatives turned off, and then attaches the right ones. For that
// it must get at the arrays that its function captured.
#pragma once

#include <cotan/detail/closure.hpp>

#include <functional>

namespace cotan::solvers {

using detail::FunctionRef;
using List = std::vector<Array>;
using VectorFunction = FunctionRef<Array(const Array&)>;

/// A traced function, and the arrays that it captured.
struct Closure : detail::OpenGraph {
  /// Traces `f` on arguments with the types of `examples`.
  static Closure of(const List& examples, FunctionRef<List(const List&)> f);
  static Closure of(const Array& example, VectorFunction f);

  [[nodiscard]] List apply(List arguments) const;
  Array operator()(const Array& x) const { return apply({x})[0]; }

  /// The same function, with no derivatives in its captures.
  [[nodiscard]] Closure frozen() const;
  /// The results' tangents, from one for each capture.
  [[nodiscard]] List push(const List& arguments, const List& tangents) const;
  /// The same for whatever `use` computes with this function.
  [[nodiscard]] List push_into(FunctionRef<List(const Closure&)> use, const List& tangents) const;
  /// A cotangent for each capture, from the results'.
  [[nodiscard]] List pull(const List& arguments, const List& cotangents) const;
};

List without_derivatives(List arrays);

/// The derivative of `f` at `x`, times `direction`.
Array derivative_along(VectorFunction f, const Array& x, const Array& direction);
/// `weights`, times the derivative of `f` at `x`; and `f(x)` before it.
std::pair<Array, Array> value_and_pulled(VectorFunction f, const Array& x, const Array& weights);
Array jacobian_at(VectorFunction f, const Array& x);

/// Gives the tangents of `values`, from those of the captures of `f`. It must own what it uses, and
/// gets any further arrays as `extras`.
using TangentRule = std::function<List(const List& values, const Closure& f, const List& tangents,
                                       const List& extras)>;

/// `values`, whose derivatives of every order in the captures of `f` are now those of `rule`.
List with_tangents(const List& values, const Closure& f, const TangentRule& rule,
                   const List& extras = {});

/// `values`, with the derivatives of `compute()`, which runs only for those.
List as_if_computed(const List& values, FunctionRef<List()> compute);

}  // namespace cotan::solvers
