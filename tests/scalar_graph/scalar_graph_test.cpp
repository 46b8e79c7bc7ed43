// The scalar graph, against calculus and finite differences of plain C++.
#include "support/mallocs.hpp"
#include "transforms/checks.hpp"

#include <cotan/scalar_graph.hpp>

#include <cmath>

namespace {

using Node = ct::ScalarNode;

template <class T>
Values list(std::span<T> numbers) {
  return {numbers.begin(), numbers.end()};
}

template <class T>
class EachType : public testing::Test {};
using FloatTypes = testing::Types<double, float>;
TYPED_TEST_SUITE(EachType, FloatTypes, );

TYPED_TEST(EachType, GivesTheValueAndGradientOfEveryNode) {
  ct::ScalarGraph<TypeParam> graph;
  const Node x = graph.variable(3, "x"), y = graph.variable(2), two = graph.constant(2);
  const Node product = x * y, total = product + x, out = total * two;
  EXPECT_EQ(graph.size(), 6U);
  EXPECT_EQ(product.index(), 3U);
  EXPECT_EQ(x.name(), "x");

  graph.compile();
  EXPECT_EQ(list(graph.values()), (Values{3, 2, 2, 6, 9, 18}));
  EXPECT_EQ(list(graph.gradients()), Values(6));
  graph.backward(out);
  EXPECT_EQ(list(graph.gradients()), (Values{6, 6, 9, 2, 2, 1}));
  EXPECT_EQ(out.value(), 18);
  EXPECT_EQ(two.gradient(), 9);

  graph.values()[x.index()] = -1;
  y.set_value(4);
  graph.values()[two.index()] = graph.values()[product.index()] = 100;  // neither is an input
  graph.forward();
  EXPECT_EQ(list(graph.values()), (Values{-1, 4, 2, -4, -5, -10}));
  graph.backward();
  EXPECT_EQ(list(graph.gradients()), (Values{10, -2, -5, 2, 2, 1}));
}

TYPED_TEST(EachType, ComputesInItsOwnPrecision) {
  ct::ScalarGraph<TypeParam> graph;
  const Node third = graph.variable(0.1) / 3, lost = (graph.constant(1) + 1e-10) - 1;
  graph.compile();
  EXPECT_EQ(third.value(), TypeParam(0.1) / 3);
  EXPECT_EQ(lost.value(), (1 + TypeParam(1e-10)) - 1);
}

TYPED_TEST(EachType, WarmRunsAllocateNothing) {
  ct::ScalarGraph<TypeParam> graph;
  const Node x = graph.variable(0.5);
  Node y = x;
  for (int i = 0; i < 50; ++i) y = tanh(y) * x + 1;
  graph.compile();
  graph.backward(y);
  if (!ct::test::can_count_mallocs()) GTEST_SKIP() << "malloc cannot be replaced in this build";
  const auto step = [&] {
    x.set_value(x.value() - x.gradient());
    graph.forward();
    graph.backward(y);
    graph.backward();
    graph.backward(graph.gradients());
  };
  EXPECT_EQ(ct::test::mallocs_in(step), 0);
}

double square(double x) { return x * x; }
double relu(double x) { return x > 0 ? x : 0; }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::log(1 + std::exp(x)); }

// For doubles and for nodes. Like any generic code, it has the functions of std in scope.
template <class T>
std::vector<T> every_function(const T& a, const T& b) {
  using namespace std;
  T updated = a;
  updated += b;
  updated *= a;
  updated -= 2;
  updated /= b;
  return {a + b,     a - b,       a * b,       a / b,       -a,          2 + a,       2 - a,
          2.5F * a,  2 / a,       a - 2U,      a / 4,       updated,     abs(-a),     square(a),
          sqrt(a),   exp(a),      expm1(a),    log(a),      log1p(a),    sin(a),      cos(a),
          tan(a),    asin(a),     acos(a),     atan(a),     sinh(a),     cosh(a),     tanh(a),
          erf(a),    relu(a),     relu(-a),    sigmoid(a),  softplus(a), pow(a, b),   pow(-a, 3),
          pow(2, a), atan2(a, b), atan2(a, 2), atan2(2, a), hypot(a, b), hypot(a, 2), hypot(2, a),
          min(a, b), min(a, 0.1), min(1.0, a), max(a, b),   max(a, 0.1), max(1.0, a)};
}

TEST(ScalarGraph, EachFunctionMatchesFiniteDifferences) {
  constexpr double a = 0.3, b = 1.7, h = 1e-6;
  ct::ScalarGraph graph;
  const Node x = graph.variable(a), y = graph.variable(b);
  const std::vector<Node> nodes = every_function(x, y);
  graph.compile();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    SCOPED_TRACE(i);
    const auto f = [&](double p, double q) { return every_function(p, q)[i]; };
    graph.backward(nodes[i]);
    EXPECT_NEAR(nodes[i].value(), f(a, b), 1e-14);
    EXPECT_NEAR(x.gradient(), (f(a + h, b) - f(a - h, b)) / (2 * h), 1e-7);
    EXPECT_NEAR(y.gradient(), (f(a, b + h) - f(a, b - h)) / (2 * h), 1e-7);
  }
}

TEST(ScalarGraph, LeavesTheFunctionsOnArraysUsable) {
  EXPECT_NEAR(value(ct::grad(ct::sin)(1.0)), std::cos(1.0), 1e-6);
  EXPECT_EQ(value(ct::pow(2.0, 3.0)), 8);
}

TEST(ScalarGraph, BackwardOverwritesAndReadsThePresentVariables) {
  ct::ScalarGraph graph;
  const Node x = graph.variable(3), first = x * x, second = 5 * first;
  graph.compile();
  graph.backward(second);
  graph.backward(first);
  EXPECT_EQ(list(graph.gradients()), (Values{6, 1, 0}));
  x.set_value(4);
  graph.backward(first);
  EXPECT_EQ(x.gradient(), 8);
  EXPECT_EQ(first.value(), 9);
  graph.backward(x);
  EXPECT_EQ(list(graph.gradients()), (Values{1, 0, 0}));
}

TEST(ScalarGraph, SeedsWeighSeveralOutputs) {
  ct::ScalarGraph graph;
  const Node x = graph.variable(3), first = x * x, second = 5 * first;
  graph.compile();
  graph.gradients()[first.index()] = 2;
  graph.gradients()[second.index()] = -1;
  graph.backward(graph.gradients());
  EXPECT_EQ(list(graph.gradients()), (Values{-18, -3, -1}));
  graph.backward(Values{1, 0, 1});
  EXPECT_EQ(list(graph.gradients()), (Values{31, 5, 1}));
  EXPECT_ERROR_HERE(graph.backward(Values{1}), "each of the 3 nodes, but was given 1");
}

TEST(ScalarGraph, EqualNodesKeepTheirOwnGradients) {
  ct::ScalarGraph graph;
  const Node x = graph.variable(3), a = x * x, b = x * x, same = a * 1;
  const Node out = 2 * same + 5 * b;
  graph.compile();
  graph.backward(out);
  EXPECT_EQ((Values{a.gradient(), b.gradient(), same.gradient(), x.gradient()}),
            (Values{2, 5, 2, 42}));
}

TEST(ScalarGraph, NanInANodeThatTheOutputDoesNotUseStaysThere) {
  ct::ScalarGraph graph;
  const Node x = graph.variable(0), out = 3 * x;
  const Node bad = log(x - 1), worse = bad * x + sqrt(x) + 1 / x + pow(x, x) + exp(bad) + x / x;
  const Node negated = -x;
  graph.compile();
  graph.backward(out);
  EXPECT_TRUE(std::isnan(worse.value()));
  EXPECT_TRUE(std::signbit(negated.value()));
  Values expected(graph.size());
  expected[x.index()] = 3;
  expected[out.index()] = 1;
  EXPECT_EQ(list(graph.gradients()), expected);
}

TEST(ScalarGraph, SaysToCompileFirst) {
  ct::ScalarGraph graph;
  const Node x = graph.variable(1);
  EXPECT_ERROR_HERE(graph.forward(), "Call compile() first");
  EXPECT_ERROR_HERE(graph.backward(), "Call compile() first");
  EXPECT_ERROR_HERE(graph.backward(x), "Call compile() first");
  EXPECT_ERROR_HERE(graph.backward(Values{1}), "Call compile() first");
  EXPECT_ERROR_HERE(graph.values(), "Call compile() first");
  EXPECT_ERROR_HERE(graph.gradients(), "Call compile() first");
  EXPECT_ERROR_HERE(x.value(), "Call compile() first");
  EXPECT_ERROR_HERE(x.gradient(), "Call compile() first");
  EXPECT_ERROR_HERE(x.set_value(2), "Call compile() first");
}

TEST(ScalarGraph, GrowsAndKeepsItsVariables) {
  ct::ScalarGraph graph;
  const Node x = graph.variable(1);
  graph.compile();
  const std::span<double> numbers = graph.values();
  graph.compile();
  EXPECT_EQ(graph.values().data(), numbers.data());
  numbers[0] = 5;

  const Node product = x * graph.variable(7);
  EXPECT_ERROR_HERE(graph.forward(), "grown from 1 to 3 nodes since it was compiled");
  EXPECT_ERROR_HERE(product.value(), "Call compile() again");
  graph.compile();
  EXPECT_EQ(list(graph.values()), (Values{5, 7, 35}));
}

TEST(ScalarGraph, RefusesWrongNodes) {
  ct::ScalarGraph graph;
  ct::ScalarGraph<float> other;
  const Node x = graph.variable(1), y = x + 1, foreign = other.variable(2);
  Node empty;
  graph.compile();
  EXPECT_ERROR_HERE(x * foreign, "multiply are nodes of two different ScalarGraphs");
  EXPECT_ERROR_HERE(max(foreign, x), "two different ScalarGraphs");
  EXPECT_ERROR_HERE(graph.backward(foreign), "a node of another ScalarGraph");
  EXPECT_ERROR_HERE(y.set_value(0), "needs a variable, but node 1 (add)");
  EXPECT_ERROR_HERE(empty += x, "ScalarNode is empty");
  EXPECT_ERROR_HERE(1 - empty, "ScalarNode is empty");
  EXPECT_ERROR_HERE(-empty, "ScalarNode is empty");
  EXPECT_ERROR_HERE(exp(empty), "ScalarNode is empty");
  EXPECT_ERROR_HERE(empty.index(), "ScalarNode is empty");
  EXPECT_ERROR_HERE(empty.value(), "ScalarNode is empty");
  EXPECT_ERROR_HERE(empty.set_name("x"), "ScalarNode is empty");
  EXPECT_ERROR_HERE(graph.backward(empty), "ScalarNode is empty");
  graph.forward();  // none of these added a node
}

TEST(ScalarGraph, HandlesSurviveTheGraphsMoveAndItsEnd) {
  ct::ScalarGraph first;
  const Node x = first.variable(3);
  Node y;
  {
    ct::ScalarGraph second = std::move(first);
    y = x * x;
    second.compile();
    second.backward(y);
  }
  EXPECT_EQ(y.value(), 9);
  EXPECT_EQ(x.gradient(), 6);
  // NOLINTBEGIN(bugprone-use-after-move)
  EXPECT_ERROR_HERE(first.variable(1), "moved from");
  EXPECT_ERROR_HERE(first.compile(), "moved from");
  EXPECT_ERROR_HERE(first.forward(), "moved from");
  // NOLINTEND(bugprone-use-after-move)
}

TEST(ScalarGraph, MayHaveNoNodesOrNoVariables) {
  ct::ScalarGraph graph;
  graph.compile();
  graph.backward(Values());
  EXPECT_TRUE(graph.values().empty());
  EXPECT_ERROR_HERE(graph.backward(), "has no nodes");
  const Node three = graph.constant(3), nine = three * three;
  graph.compile();
  graph.backward();
  EXPECT_EQ(nine.value(), 9);
  EXPECT_EQ(three.gradient(), 6);
}

TEST(ScalarGraph, RunsAChainOfAHundredThousandNodes) {
  constexpr int steps = 50'000;
  constexpr double rate = 1.00001;
  ct::ScalarGraph graph;
  const Node start = graph.variable(2), factor = graph.variable(rate);
  Node balance = start;
  for (int i = 0; i < steps; ++i) balance = balance * factor + 1;
  graph.compile();
  graph.backward(balance);
  const double growth = std::pow(rate, steps);
  EXPECT_NEAR(balance.value(), 2 * growth + (growth - 1) / (rate - 1), 1e-5);
  EXPECT_NEAR(start.gradient(), growth, 1e-10);
  EXPECT_NEAR(graph.gradients()[2], growth / rate, 1e-10);
}

}  // namespace
