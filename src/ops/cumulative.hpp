// Running totals, for the rules of other ops.
#pragma once

#include "ops/ops.hpp"

namespace cotan::detail {

/// The way that a running total goes.
struct Direction {
  std::size_t axis;
  bool is_reverse = false;

  [[nodiscard]] Direction opposite() const { return {axis, !is_reverse}; }
  [[nodiscard]] Params params() const { return {{static_cast<std::int64_t>(axis), is_reverse}}; }
  static Direction of(const Params& params) {
    return {static_cast<std::size_t>(params.ints[0]), params.ints[1] != 0};
  }
};

/// The element before each one, with `initial` before the first.
Array previous(const Array& x, Scalar initial, Direction direction);

/// `y[i] = scale(y[i - 1], factors[i]) + terms[i]`, from zero, for floats of one shape and dtype.
/// The derivative of every running total is one of these, and so is its own.
Array recurrence(const Array& terms, const Array& factors, Direction direction);

}  // namespace cotan::detail
