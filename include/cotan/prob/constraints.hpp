// The sets in which variables and parameters lie, and maps onto them from unconstrained numbers.
#pragma once

#include <cotan/array.hpp>

namespace cotan::prob {

/// A set of numbers, vectors or matrices. The constants and functions below make the usual ones.
class Constraint {
 public:
  enum class Kind : std::uint8_t {
    open_interval,
    closed_interval,
    integers,
    counts,  // vectors of whole numbers from 0, whose sum is the upper bound
    ordered,
    positive_ordered,
    simplex,
    cholesky_factor,
    cholesky_correlation,
    positive_definite,
  };

  /// A bound is left out with an empty handle. It may be infinite, or depend on a model's
  /// variables.
  explicit Constraint(Kind kind, Array lower = {}, Array upper = {})
      : kind_(kind), lower_(std::move(lower)), upper_(std::move(upper)) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] const Array& lower() const { return lower_; }
  [[nodiscard]] const Array& upper() const { return upper_; }
  [[nodiscard]] bool is_discrete() const {
    return kind_ == Kind::integers || kind_ == Kind::counts;
  }
  /// How many last axes make one member: 0 for a number, 1 for a vector and 2 for a matrix.
  [[nodiscard]] int event_ndim() const;

  /// A bool for each member. Sums, lengths and symmetry may be off by a millionth.
  Array contains(Operand x) const;

  /// How many unconstrained numbers make an array of this shape. An error if it is discrete.
  [[nodiscard]] std::int64_t free_size(const Shape& shape,
                                       Location location = Location::current()) const;
  struct Constrained {
    Array value;
    Array log_jacobian;  // of the whole map, as a scalar
  };
  /// The array that a vector of `free_size(shape)` numbers stands for.
  [[nodiscard]] Constrained constrain(Operand free, const Shape& shape) const;
  /// The inverse.
  Array unconstrain(Operand x) const;

 private:
  Kind kind_;
  Array lower_, upper_;
};

/// As in "a number above 0".
[[nodiscard]] std::string to_string(const Constraint& constraint);

/// Any finite number.
inline const Constraint real{Constraint::Kind::open_interval};
/// Above 0.
inline const Constraint positive{Constraint::Kind::open_interval, 0.0};
/// At least 0.
inline const Constraint non_negative{Constraint::Kind::closed_interval, 0.0};
/// From 0 to 1.
inline const Constraint unit_interval{Constraint::Kind::closed_interval, 0.0, 1.0};
/// Vectors that rise strictly.
inline const Constraint ordered{Constraint::Kind::ordered};
/// Vectors that rise strictly from above 0.
inline const Constraint positive_ordered{Constraint::Kind::positive_ordered};
/// Vectors of probabilities that sum to 1.
inline const Constraint simplex{Constraint::Kind::simplex};
/// Lower triangular matrices with a positive diagonal.
inline const Constraint cholesky_factor{Constraint::Kind::cholesky_factor};
/// Those whose rows also have length 1: the factors of correlation matrices.
inline const Constraint cholesky_correlation{Constraint::Kind::cholesky_correlation};
/// Symmetric, positive definite matrices.
inline const Constraint positive_definite{Constraint::Kind::positive_definite};

/// From `lower` to `upper`.
[[nodiscard]] inline Constraint interval(Array lower, Array upper) {
  return Constraint(Constraint::Kind::closed_interval, std::move(lower), std::move(upper));
}
/// Strictly above or below a bound.
[[nodiscard]] inline Constraint greater_than(Array lower) {
  return Constraint(Constraint::Kind::open_interval, std::move(lower));
}
[[nodiscard]] inline Constraint less_than(Array upper) {
  return Constraint(Constraint::Kind::open_interval, {}, std::move(upper));
}
/// The whole numbers from `lower` to `upper`, both included.
[[nodiscard]] inline Constraint integers(Array lower = {}, Array upper = {}) {
  return Constraint(Constraint::Kind::integers, std::move(lower), std::move(upper));
}

}  // namespace cotan::prob
