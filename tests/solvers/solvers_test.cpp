// Each solver's answers and statuses, against closed forms and SciPy.
#include "solvers/references.hpp"
#include "support/modes.hpp"
#include "transforms/checks.hpp"

#include <cotan/solvers.hpp>

#include <cmath>
#include <numbers>

namespace cotan::test {
namespace {

using enum SolverStatus;
using Curve = std::function<Array(const Array&)>;
using Field = std::function<Array(const Array&, const Array&)>;

#define OF_X(...) Curve([=]([[maybe_unused]] const Array& x) -> Array { return __VA_ARGS__; })
#define OF_Y_T(...)                                                                      \
  Field([=]([[maybe_unused]] const Array& y, [[maybe_unused]] const Array& t) -> Array { \
    return __VA_ARGS__;                                                                  \
  })

class Solvers : public testing::Test {
  DefaultDtypes wide_{f64};
};

SolverStatus status_of(const Solution<Array>& solution) {
  return static_cast<SolverStatus>(solution.status.item<int>());
}

testing::AssertionResult finds(const Solution<Array>& solution, const Array& expected,
                               double rtol = 1e-8, double atol = 1e-12) {
  if (status_of(solution) == converged &&
      allclose(ravel(solution.value), ravel(expected), {.rtol = rtol, .atol = atol}))
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "status " << solution.status << " after " << solution.steps << " steps, and "
         << solution.value << " is off by " << ravel(solution.value) - ravel(expected);
}

Array second_difference(const Array& u) {
  const Array padded = concatenate({zeros({1}, u.dtype()), u, zeros({1}, u.dtype())});
  return padded(slice(2, none)) - 2 * u + padded(slice(0, -2));
}

Array rosenbrock(const Array& x) {
  const Array head = x(slice(0, -1));
  return sum(100 * square(x(slice(1, none)) - square(head)) + square(1 - head));
}

TEST_F(Solvers, RootConvergesWhereBareNewtonDoesNot) {
  EXPECT_TRUE(
      finds(root(OF_X(144 * second_difference(x) + 3 * exp(x)), zeros({11})), array(scipy::bratu)));
  EXPECT_TRUE(finds(root(OF_X(atan(x - 1)), Array(30)), 1));  // the full step overshoots
  EXPECT_TRUE(finds(root(OF_X(log(x)), Array(50)), 1));       // and here leaves the domain
  EXPECT_TRUE(finds(root(OF_X(stack({x(0) - 1, x(0) * x(1) - 2})), zeros({2})),
                    array({1, 2})));  // the Jacobian starts out singular
  const Curve cube = OF_X(1e25 * (x * x * x - 2));
  EXPECT_TRUE(finds(root(cube, scalar(1, f32)), std::cbrt(2), 2e-7));
  EXPECT_TRUE(finds(root(cube, scalar(std::cbrt(2), f32), {.rtol = 0}), std::cbrt(2), 2e-7));
}

TEST_F(Solvers, RootSaysWhyItFails) {
  const Curve no_root = OF_X(x * x + 1);
  EXPECT_EQ(status_of(root(no_root, Array(0.7))), stalled);
  EXPECT_EQ(status_of(root(no_root, Array(nan))), not_finite);
  EXPECT_EQ(status_of(root(OF_X(sqrt(abs(x)) + 1), Array(1e-30))), stalled);
  const Solution<Array> slow = root(OF_X(exp(x)), Array(0), {.max_steps = 7});
  EXPECT_EQ(status_of(slow), step_limit);
  EXPECT_EQ(value(slow.value), -7);
  EXPECT_ERROR_HERE(slow.checked(), "limit of 7 steps");
  EXPECT_ERROR(jit(OF_X(root(no_root, x).checked()))(0.7), "stalled");
}

TEST_F(Solvers, FixedPoint) {
  EXPECT_TRUE(finds(fixed_point(OF_X(cos(x)), Array(0)), 0.7390851332151607));
  EXPECT_EQ(status_of(fixed_point(OF_X(1 - x), Array(0))), step_limit);
  EXPECT_EQ(status_of(fixed_point(OF_X(x * x), Array(2))), not_finite);
}

TEST_F(Solvers, ConjugateGradients) {
  const Curve laplacian = OF_X(-second_difference(x));
  const Array at = arange(1.0, 41.0), parabola = at * (41 - at) / 2;
  for (const double scale : {1.0, 1e-200, 1e200, 0.0})
    EXPECT_TRUE(finds(cg(laplacian, full({40}, scale)), scale * parabola, 1e-8, 0));
  EXPECT_EQ(value(cg(laplacian, ones({40}), {.guess = parabola}).steps), 0);
  EXPECT_TRUE(finds(cg(laplacian, zeros({40}), {.guess = parabola}), 0));
  EXPECT_EQ(status_of(cg(laplacian, ones({40}), {.max_steps = 3})), step_limit);
  EXPECT_EQ(status_of(cg(laplacian, full({40}, nan))), not_finite);

  const Array scales = pow(at, 3), matrix = eye(40) * scales;
  const Solution<Array> plain = cg(matrix, at),
                        helped = cg(matrix, at, {.preconditioner = OF_X(x / scales)});
  EXPECT_TRUE(finds(plain, at / scales, 1e-6));
  EXPECT_TRUE(finds(helped, at / scales));
  EXPECT_GT(value(plain.steps), 20);
  EXPECT_EQ(value(helped.steps), 1);
  EXPECT_EQ(status_of(cg(0 * matrix, at)), stalled);
}

TEST_F(Solvers, Minimize) {
  const Solution<Array> valley = minimize(Curve(rosenbrock), array({-1.2, 1.0}));
  EXPECT_TRUE(finds(valley, 1, 1e-7));
  EXPECT_LT(value(valley.steps), 50);  // steepest descent takes thousands
  EXPECT_TRUE(finds(minimize(Curve(rosenbrock), zeros({30}), {.memory = 3}), 1, 1e-7));
  EXPECT_TRUE(finds(minimize(OF_X(x - 0.01 * log(x)), Array(0.5)), 0.01, 1e-7));

  // Rounding keeps these gradients above the tolerance.
  const Array data = linspace(0, 10, 5001, f32);
  const Curve misfit = OF_X(sum(square(x(0) + x(1) * data - data * data)));
  const Solution<Array> line = minimize(misfit, zeros({2}, f32));
  EXPECT_TRUE(finds(line, array({-49.99 / 3, 10.0}), 1e-4));
  EXPECT_TRUE(finds(minimize(misfit, line.value), line.value, 1e-4));
}

TEST_F(Solvers, MinimizeSaysWhyItFails) {
  EXPECT_EQ(status_of(minimize(Curve(rosenbrock), array({-1.2, 1.0}), {.max_steps = 5})),
            step_limit);
  EXPECT_EQ(status_of(minimize(Curve(rosenbrock), array({nan, 1.0}))), not_finite);
  EXPECT_NE(status_of(minimize(OF_X(-x * x), Array(1))), converged);
  EXPECT_NE(status_of(minimize(OF_X(x), Array(1))), converged);
  EXPECT_EQ(status_of(minimize(OF_X(x - 2 * stop_gradient(x)), Array(0))), stalled);
}

TEST_F(Solvers, LeastSquares) {
  const Array at = arange(1.0, 15.0) * 55, data = at / 9 - square(at / 300) + sin(at);
  const Curve saturation = OF_X(x(0) * (1 - exp(-x(1) * at)) - data);
  EXPECT_TRUE(
      finds(least_squares(saturation, array({500.0, 1e-4})), array(scipy::saturation), 1e-6));
  EXPECT_EQ(status_of(least_squares(saturation, array({1.0, 1e-4}), {.max_steps = 2})), step_limit);
  EXPECT_EQ(status_of(least_squares(saturation, array({nan, 1e-4}))), not_finite);

  const Curve valley = OF_X(stack({10 * (x(1) - x(0) * x(0)), 1 - x(0)}));
  EXPECT_TRUE(finds(least_squares(valley, array({-1.2, 1.0}, f32)), 1, 1e-5));
  EXPECT_TRUE(finds(least_squares(OF_X(x(0) - 3), array({0.0, 5.0})), array({3, 5})));
  EXPECT_NE(status_of(least_squares(OF_X(sqrt(x) + 1), Array(1))), converged);
}

TEST_F(Solvers, OdeintFollowsScipy) {
  Solution<Array> cycle = odeint(OF_Y_T(stack({(1.5 - y(1)) * y(0), (y(0) - 3) * y(1)})), ones({2}),
                                 array({0.0, 0.5, 3.0, 10.0}));
  EXPECT_EQ(values(cycle.value(0)), Values({1, 1}));
  cycle.value = cycle.value(slice(1, none));
  EXPECT_TRUE(finds(cycle, array(scipy::predators), 1e-6));
  EXPECT_NEAR(value(cycle.steps), scipy::predators_steps[0], 2);

  const Field robertson = [](const Array& y, const Array&) {
    const Array slow = 0.04 * y(0), back = 1e4 * y(1) * y(2), fast = 3e7 * y(1) * y(1);
    return stack({back - slow, slow - back - fast, fast});
  };
  const Array start = array({1, 0, 0}), times = array({0.0, 0.4, 40.0, 4e5});
  Solution<Array> stiff = odeint(robertson, start, times, {.method = OdeMethod::rodas4});
  stiff.value = stiff.value(slice(1, none));
  EXPECT_TRUE(finds(stiff, array(scipy::robertson), 1e-6));
  EXPECT_LT(value(stiff.steps), 1000);
  EXPECT_EQ(status_of(odeint(robertson, start, times)), step_limit);
}

// With tolerances that accept any step, the error shows the order of a method's coefficients.
TEST_F(Solvers, OdeMethodsHaveTheirOrders) {
  for (const auto& [method, order] : {std::pair(OdeMethod::dopri5, 5), {OdeMethod::rodas4, 4}}) {
    const auto error = [&](double size) {
      const Array times = linspace(0, 4, 9);
      const Solution<Array> path = odeint(OF_Y_T(y * y * cos(t)), Array(0.4), times,
                                          {.method = method, .rtol = 1e9, .max_step_size = size});
      return value(amax(abs(path.value - 1 / (2.5 - sin(times)))));
    };
    EXPECT_GT(std::log2(error(0.04) / error(0.02)), order - 0.3);
  }
}

TEST_F(Solvers, OdeintTakesAnyMonotonicTimes) {
  for (const OdeMethod method : {OdeMethod::dopri5, OdeMethod::rodas4})
    for (const Array& times : {linspace(3, -2, 400), array({1.0, 1.0, 2.0, 2.0}), array({5})})
      EXPECT_TRUE(finds(odeint(OF_Y_T(cos(t) * y), exp(sin(times(0))), times, {.method = method}),
                        exp(sin(times)), 3e-7));
  // The field is not defined past the last time.
  EXPECT_TRUE(
      finds(odeint(OF_Y_T(pow(1 - t, 2.5)), Array(0), array({0, 1})), array({0.0, 1 / 3.5}), 1e-6));
  EXPECT_TRUE(
      finds(odeint(OF_Y_T(-y), scalar(1, f32), array({1e9, 1e9 + 1})), exp(array({0, -1})), 1e-4));
}

TEST_F(Solvers, OdeintGivesNanFromWhereItFails) {
  const Array times = array({0.0, 0.5, 2.0});
  const Curve blows_up = OF_X(odeint(OF_Y_T(x * y * y), Array(1), times).value);
  EXPECT_TRUE(matches(to_host(blows_up(1)), list({1, 2, nan}), {.wide = 1e-7}));
  EXPECT_NEAR(value(grad(OF_X(blows_up(x)(1)))(1.0)), 2, 1e-6);
  EXPECT_TRUE(std::isnan(value(grad(OF_X(blows_up(x)(2)))(1.0))));

  for (const OdeMethod method : {OdeMethod::dopri5, OdeMethod::rodas4}) {
    const Field root_of_time = OF_Y_T(sqrt(1 - t));
    EXPECT_EQ(status_of(odeint(root_of_time, Array(0), times, {.method = method})), not_finite);
    EXPECT_EQ(status_of(odeint(root_of_time, Array(nan), times, {.method = method})), not_finite);
    EXPECT_EQ(status_of(odeint(root_of_time, Array(0), times * inf, {.method = method})),
              not_finite);
  }
  EXPECT_EQ(status_of(odeint(OF_Y_T(y * y), Array(1), times)), stalled);
  EXPECT_EQ(value(odeint(OF_Y_T(y * y), Array(1), times, {.max_steps = 9}).steps), 9);
}

TEST_F(Solvers, Quadrature) {
  constexpr double pi = std::numbers::pi;
  const Curve bell = OF_X(exp(-x * x));
  const double half = std::sqrt(pi) / 2;
  EXPECT_TRUE(finds(quad(bell, -inf, inf), 2 * half));
  EXPECT_TRUE(finds(quad(bell, inf, 6), -half * std::erfc(6), 1e-8, 0));
  EXPECT_TRUE(finds(quad(bell, -inf, 1), half * (1 + std::erf(1))));
  EXPECT_TRUE(finds(quad(bell, 2, 2), 0));
  EXPECT_TRUE(finds(quad(bell, scalar(0, f32), 1), half * std::erf(1), 1e-6));
  EXPECT_TRUE(finds(quad(OF_X(rsqrt(x * (1 - x)) + log(x)), 0, 1), pi - 1));
  EXPECT_TRUE(finds(quad(OF_X(sin(x)), 0, 100 * pi), 0, 0, 1e-11));
  EXPECT_TRUE(finds(quad(OF_X(where(x > 0.3, x, 0)), 0, 1), 0.455, 1e-7));

  // The rule is exact to degree 31, and its change of variable doubles a degree.
  const Array powers = arange(16);
  Solution<Array> moments = quad(OF_X(pow(x, powers)), 0, 1, {.rtol = 1});
  EXPECT_EQ(value(moments.steps), 1);
  EXPECT_TRUE(finds(moments, 1.0 / (powers + 1), 4e-15, 0));
  EXPECT_EQ(value(quad(OF_X(pow(x, 9)), 0, 1, {.rtol = 1e-14}).steps), 1);

  EXPECT_EQ(status_of(quad(OF_X(1 / x), 0, 1)), step_limit);
  EXPECT_EQ(status_of(quad(bell, 0, nan)), not_finite);
  EXPECT_EQ(status_of(quad(OF_X(sqrt(x)), -1, 1)), not_finite);
}

struct Spring {
  Array position, velocity;
};

TEST_F(Solvers, StatesAreTreesAndDtypesPromote) {
  const auto swing = [](const Spring& y, const Array&) { return Spring{y.velocity, -y.position}; };
  const Array times = linspace(0, 3, 5), start = arange(12.0, 0.0, -1.0).reshape({3, 4});
  const Spring path = odeint(swing, Spring{start, 0 * start}, times).checked();
  EXPECT_TRUE(allclose(path.position, cos(times)(all, none, none) * start, {.atol = 1e-6}));
  EXPECT_TRUE(allclose(path.velocity, -sin(times)(all, none, none) * start, {.atol = 1e-6}));
  EXPECT_ERROR_HERE(odeint(swing, Spring{start, 0}, times), "result.position to have the shape");

  const DefaultDtypes narrow(f32);
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const Array two = scalar(2, dtype);
    const Solution<Array> found = root(OF_X(x * x - two), Array(1));
    EXPECT_EQ(found.value.dtype(), dtype);
    EXPECT_TRUE(finds(found, sqrt(two), dtype == f64 ? 1e-15 : 2e-7));
  }
}

TEST_F(Solvers, SizesMayBeNamed) {
  const Function solve = [](const Arrays& in) {
    const Array& x = in[0];
    return Arrays{odeint(OF_Y_T(-x * y), ones_like(x), in[1]).value,
                  cg(Curve([&](const Array& v) { return x * v; }), ones_like(x)).value,
                  root(Curve([&](const Array& v) { return v * v - x; }), x).value};
  };
  const Array x = linspace(1, 2, 5), times = linspace(0, 1, 3);
  const auto program = jit([&](const Array& a, const Array& b) {
                         return solve({a, b});
                       }).compile(Spec{f64, {"n"}}, Spec{f64, {"t"}});
  const Arrays results = program(x, times);
  EXPECT_TRUE(allclose(results[0], exp(-outer(times, x))));
  EXPECT_TRUE(allclose(results[1], 1 / x));
  EXPECT_TRUE(allclose(results[2], sqrt(x)));
}

TEST_F(Solvers, BadInput) {
  const Array x = ones({3}), times = array({0, 2, 1});
  const Curve same = OF_X(x), total = OF_X(sum(x));
  const Field decay = OF_Y_T(-y);
  EXPECT_ERROR_HERE(root(total, x), "takes 3 numbers and gives 1");
  EXPECT_ERROR_HERE(root(same, Array()), "empty Array");
  EXPECT_ERROR_HERE(root(same, ones({0})), "at least one number");
  EXPECT_ERROR_HERE(root(same, x, {.rtol = nan}), ".rtol to be finite and at least 0");
  EXPECT_ERROR_HERE(fixed_point(total, x), "the shape of the state, {3}, not {}");
  EXPECT_ERROR_HERE(least_squares(same, x, {.max_steps = -1}), ".max_steps");
  EXPECT_ERROR_HERE(cg(same, x, {.guess = ones({2})}), "the guess");
  EXPECT_ERROR_HERE(cg(same, x, {.preconditioner = total}), "the preconditioner's result");
  EXPECT_ERROR_HERE(minimize(same, x), "returns a scalar");
  EXPECT_ERROR_HERE(minimize(total, x, {.memory = 0}), ".memory");
  EXPECT_ERROR_HERE(odeint(decay, x, times), "only rise or only fall");
  EXPECT_ERROR_HERE(odeint(decay, x, 1.0), "a vector of times");
  EXPECT_ERROR_HERE(odeint(decay, x, x, {.max_step_size = 0}), ".max_step_size");
  EXPECT_ERROR_HERE(quad(same, 0, x), "limits that are scalars");
}

}  // namespace
}  // namespace cotan::test
