// One step of each method for differential equations.
#pragma once

#include "libraries/solvers/problem.hpp"

namespace cotan::solvers {

using Field = FunctionRef<Array(const Array& y, const Array& t)>;

struct OdeStep {
  Array y, slope;  // at its end
  /// A share `u` of the way back to its start, the solution is `y + u * (p[0] + u * (p[1] + ...))`.
  List polynomial;
  Array error;  // an estimate for each element
};

struct OdeScheme {
  /// `h` may be negative or zero.
  OdeStep (*step)(Field f, const Array& t, const Array& y, const Array& slope, const Array& h);
  std::size_t degree;  // of the polynomial
  int error_order;     // the estimate grows as this power of `h`
  /// At any length of step. One may then be far too long to interpolate, and still be right at its
  /// end, so the method stops at each time.
  bool is_stable;
};

const OdeScheme& scheme_of(OdeMethod method);

}  // namespace cotan::solvers
