// Sparse Jacobians and Hessians. docs/sparse.md says how the pattern is found.
#pragma once

#include <cotan/graph.hpp>

namespace cotan {

/// Where a matrix may be non-zero. Entries are in order of row, and then of column.
struct SparsityPattern {
  /// The size of the whole matrix.
  std::int64_t rows = 0, columns = 0;
  /// The row and the column of each entry: the triplet form.
  std::vector<std::int64_t> row_indices = {}, column_indices = {};
  /// Each row's first entry, and then the number of entries. With `column_indices`, the CSR form.
  std::vector<std::int64_t> row_starts = {0};

  /// The number of entries.
  [[nodiscard]] std::int64_t size() const { return std::ssize(column_indices); }
  friend bool operator==(const SparsityPattern&, const SparsityPattern&) = default;
};

namespace detail {

struct SparsePlan;
enum class SparseKind : std::uint8_t { jacobian, hessian };

/// The type of an argument, from a Spec or an example.
struct Example {
  Spec spec;
  Location location;

  Example(Spec type, Location at = Location::current()) : spec(std::move(type)), location(at) {}
  template <class A>
    requires(std::same_as<A, Array> || Number<A> || Numbers<A>)
  Example(const A& value, Location at = Location::current()) : location(at) {
    const Array array = detail::convert<Array>(value, at);
    spec = std::is_floating_point_v<A> ? Spec{f64, {}, true} : Spec{array.dtype(at), array.shape()};
  }
};

/// Which elements of the last input each element of the only output depends on. The graph must be
/// linear in that input.
SparsityPattern linear_pattern(const cotan::Graph& graph);

std::vector<Array> sparse_placeholders(SparseKind kind, std::span<const Example> arguments);
std::shared_ptr<const SparsePlan> plan_sparse(SparseKind kind, const cotan::Graph& function,
                                              Location location);

template <class F, std::size_t... I>
std::shared_ptr<const SparsePlan> plan_sparse(SparseKind kind, F& f,
                                              std::initializer_list<Example> arguments,
                                              std::index_sequence<I...> /*positions*/) {
  const Location location = arguments.begin()->location;
  const std::vector<Array> inputs = detail::sparse_placeholders(kind, arguments);
  return detail::plan_sparse(kind, detail::record(f, location, inputs[I]...).graph, location);
}

}  // namespace detail

/// A function of arrays that gives the entries of a sparse matrix. Copies share their state, and
/// any thread may call them.
class [[nodiscard]] SparseDerivative {
 public:
  explicit SparseDerivative(std::shared_ptr<const detail::SparsePlan> plan)
      : plan_(std::move(plan)) {}
  // Moving copies too, so that there is no empty state.
  SparseDerivative(const SparseDerivative&) = default;
  SparseDerivative& operator=(const SparseDerivative&) = default;

  /// The same for all values of the arguments. It lives as long as any copy of this does.
  [[nodiscard]] const SparsityPattern& pattern() const;
  /// The number of directional derivatives that a call takes, in both modes together.
  [[nodiscard]] std::int64_t colors() const;
  /// The same matrix without its entries above the diagonal.
  SparseDerivative lower_triangle() const;

  /// A vector with the value of each entry of the pattern.
  template <class... Parameters>
  Array operator()(const Operand& x, const Parameters&... parameters) const {
    return evaluate({x.array, detail::convert<Array>(parameters, x.location)...}, x.location);
  }

 private:
  Array evaluate(const std::vector<Array>& arguments, Location location) const;

  std::shared_ptr<const detail::SparsePlan> plan_;
};

/// The Jacobian of `f(x, parameters...)` in `x`. Each argument is a Spec or an example array.
template <class F = Array (*)(Operand), class... Parameters>
SparseDerivative sparse_jacobian(F f, const detail::Example& x, const Parameters&... parameters) {
  return SparseDerivative(detail::plan_sparse(detail::SparseKind::jacobian, f,
                                              {x, detail::Example(parameters, x.location)...},
                                              std::index_sequence_for<F, Parameters...>()));
}

/// The Hessian of the scalar `f(x, parameters...)` in `x`. Arguments are as for `sparse_jacobian`.
template <class F = Array (*)(Operand), class... Parameters>
SparseDerivative sparse_hessian(F f, const detail::Example& x, const Parameters&... parameters) {
  return SparseDerivative(detail::plan_sparse(detail::SparseKind::hessian, f,
                                              {x, detail::Example(parameters, x.location)...},
                                              std::index_sequence_for<F, Parameters...>()));
}

}  // namespace cotan
