// Matrices to factor, and what must hold of the results. Identities are checked in f64 on the CPU.
#pragma once

#include "support/inspect.hpp"

#include <cotan/linalg.hpp>

namespace cotan::test {

/// Independent normal numbers, on the device under test.
inline Array gaussian(const Shape& shape, DType dtype, int seed = 0) {
  const DefaultDevice host(cpu());
  return random::normal(random::key(seed), shape).astype(dtype).to(test_device());
}

inline Array exact(const Array& x) { return x.to(cpu()).astype(f64); }
inline Array T(const Array& a) { return matrix_transpose(a); }
inline Array times(const Array& a, const Array& b) { return matmul(exact(a), exact(b)); }
inline Array unit(Dim size) { return exact(eye(size)); }

inline Array positive_definite(Shape shape, DType dtype) {
  const Array a = gaussian(shape, f64);
  return (times(a, T(a)) / shape.back() + unit(shape.back())).astype(dtype).to(test_device());
}

/// Within `roundings` of `dtype`, relative to the largest expected element or to 1.
inline testing::AssertionResult is_near(const Array& actual, const Array& expected, DType dtype,
                                        double roundings = 200) {
  if (actual.shape() != broadcast_shapes(actual.shape(), expected.shape()))
    return testing::AssertionFailure() << actual.shape() << " is not " << expected.shape();
  const std::vector<double> errors = (exact(actual) - exact(expected)).to_vector<double>();
  double scale = 1;
  for (const double x : expected.to_vector<double>()) scale = std::max(scale, std::abs(x));
  for (const double error : errors)
    if (!(std::abs(error) <= scale * roundings * (dtype == f64 ? 0x1p-52 : 0x1p-23)))
      return testing::AssertionFailure() << "an element is off by " << error << " in " << actual;
  return testing::AssertionSuccess();
}

inline bool holds(const Array& conditions) { return all(conditions.to(cpu())).item<bool>(); }

}  // namespace cotan::test
