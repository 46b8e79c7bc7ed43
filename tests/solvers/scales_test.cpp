// Problems on which a solver might claim more than it has found.
#include "support/modes.hpp"
#include "transforms/checks.hpp"

#include <cotan/solvers.hpp>

#include <cmath>

namespace cotan::test {
namespace {

using Map = std::function<Array(const Array&)>;
using Rate = std::function<Array(const Array&, const Array&)>;

TEST(Convergence, OfOneUnknownIsNotExcusedByALargeOne) {
  const Map no_root = [](const Array& x) { return stack({x(0) - 1e5, abs(x(1)) + 1}); };
  EXPECT_FALSE(root(no_root, array({1e5, 0.7})).converged());
  const Map slow = [](const Array& x) { return stack({x(0), cos(x(1))}); };
  EXPECT_NEAR(value(fixed_point(slow, array({1e5, 0.0})).checked()(1)), 0.739085, 1e-4);
}

TEST(Convergence, IsNotClaimedOnARidge) {
  const Map ridge = [](const Array& x) { return 100 * abs(x(1) - x(0)) + square(1 - x(0)); };
  const Solution<Array> found = minimize(ridge, array({-3.0, -3.5}));
  EXPECT_TRUE(!found.converged() || ridge(found.value) < 1e-3) << found.value;
}

// Such a state shows no error, however long the step.
TEST(Convergence, OfADerivativeHoldsWhereTheStateIsAtRest) {
  const Map swing = [](const Array& push) {
    const Rate f = [&](const Array& y, const Array&) { return stack({y(1), push - sin(y(0))}); };
    return odeint(f, zeros({2}), array({0.0, 10.0})).checked()(1, 0);
  };
  EXPECT_NEAR(value(grad(swing)(0.0)), 1 - std::cos(10), 1e-3);

  const Map driven = [](const Array& b) {
    const Rate f = [&](const Array& y, const Array&) {
      return stack({-y(0), b * y(0) - 100 * y(1)});
    };
    return odeint(f, array({1.0, 0.0}), array({0.0, 2.0})).checked()(1, 1);
  };
  EXPECT_NEAR(value(grad(driven)(0.0)), std::exp(-2) / 99, 1e-6);
}

TEST(Convergence, OverAnEmptyRangeGivesZero) {
  EXPECT_EQ(value(quad(Map([](const Array& x) { return log(x); }), 0.0, 0.0).checked()), 0);
}

}  // namespace
}  // namespace cotan::test
