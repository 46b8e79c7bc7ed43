// jvp, vjp, Jacobians, forward gradients and custom rules, on trees and on bad input.
#include "core/counters.hpp"
#include "transforms/checks.hpp"

#include <map>

namespace {

using Pair = std::pair<Array, Array>;

struct Line {
  Array slope, offset;
};

Array third_power(Array x) { return x * x * x; }
Array cubes(Array x) { return ct::sum(third_power(x)); }
Array product(Array a, Array b) { return a * b; }
Array height(const Line& line) { return ct::sum(line.slope * line.slope) * line.offset; }
Pair both(const Line& line) { return {line.slope * line.offset, line.offset}; }
Line some_line() { return {ct::array({1.0, 2.0}), ct::scalar(3.0)}; }

TEST(Jvp, TakesTreesAndTuplesOfArguments) {
  const auto [result, tangent] = ct::jvp(both, some_line(), {ct::array({1.0, 0.0}), 1});
  EXPECT_EQ(values(result.first), Values({3, 6}));
  EXPECT_EQ(values(tangent.first), Values({4, 2}));
  EXPECT_EQ(type_of(tangent.second), "f32{}");
  EXPECT_EQ(value(ct::jvp(product, std::tuple{2.0, 3.0}, std::tuple{1.0, 10.0}).second), 23);
  EXPECT_EQ(value(ct::jvp([](Array t) { return t > 0 ? t * t : -t; }, 3.0, 1.0).second), 6);
  EXPECT_EQ(values(ct::jvp([](Array) { return ct::ones({2}); }, 3.0, 1.0).second), Values({0, 0}));
}

TEST(Vjp, GivesAPullbackThatCanBeReused) {
  const auto [result, pullback] = ct::vjp(product, ct::scalar(2.0), 3.0);
  EXPECT_EQ(value(result), 6);
  for (const double seed : {1, 10}) {
    const auto [da, db] = pullback(seed);
    EXPECT_EQ(Values({value(da), value(db)}), Values({3 * seed, 2 * seed}));
  }
  const Line line = ct::vjp(both, some_line()).second({ct::ones({2}), 1});
  EXPECT_EQ(values(line.slope), Values({3, 3}));
  EXPECT_EQ(value(line.offset), 4);
}

TEST(Jacobian, NestsTheArgumentInTheResult) {
  const auto check = [](const std::pair<Line, Line>& jacobian) {
    EXPECT_EQ(type_of(jacobian.first.slope), "f32{2,2}");
    EXPECT_EQ(values(jacobian.first.slope), Values({3, 0, 0, 3}));
    EXPECT_EQ(values(jacobian.first.offset), Values({1, 2}));
    EXPECT_EQ(values(jacobian.second.slope), Values({0, 0}));
    EXPECT_EQ(type_of(jacobian.second.offset), "f32{}");
  };
  check(ct::jacfwd(both)(some_line()));
  check(ct::jacrev(both)(some_line()));
  check(ct::jit(ct::value_and_jacobian(both))(some_line()).second);

  const auto named = [](Array a, Array b) { return std::map<std::string, Array>{{"ab", a * b}}; };
  const auto [in_b, in_a] = ct::jacrev<1, 0>(named)(2.0, 5.0).at("ab");
  EXPECT_EQ(Values({value(in_b), value(in_a)}), Values({2, 5}));
}

TEST(Jacobian, HasTheResultsAxesFirst) {
  const Array m = ct::arange(6, ct::f32).reshape({2, 3});
  const auto apply = [&](Array x) { return ct::matmul(m, x); };
  EXPECT_TRUE(ct::array_equal(ct::jacfwd(apply)(ct::ones({3})), m));
  EXPECT_TRUE(ct::array_equal(ct::value_and_jacobian(apply)(ct::ones({3})).second, m));
  EXPECT_EQ(type_of(ct::jacfwd(third_power)(ct::ones({0}))), "f32{0,0}");
  EXPECT_EQ(type_of(ct::jacrev(third_power)(ct::ones({1, 1}))), "f32{1,1,1,1}");
}

TEST(Hessian, OfAStructIsATupleOfItsFields) {
  const auto [slope, offset] = ct::hessian(height)(some_line());
  EXPECT_EQ(values(slope.slope), Values({6, 0, 0, 6}));
  EXPECT_EQ(values(slope.offset), Values({2, 4}));
  EXPECT_EQ(values(offset.slope), Values({2, 4}));
  EXPECT_EQ(value(offset.offset), 0);
  EXPECT_EQ(values(ct::hvp(height, some_line(), {ct::array({1.0, 0.0}), 1}).slope), Values({8, 4}));
  EXPECT_EQ(value(std::get<1>(ct::hvp(product, Pair{2.0, 3.0}, Pair{5.0, 7.0}))), 5);
}

TEST(ForwardGrad, AgreesForEveryChunk) {
  for (const int chunk : {1, 2, 3, 100}) {
    const auto [result, gradient] =
        ct::value_and_grad(height, ct::Forward{.chunk = chunk})(some_line());
    EXPECT_EQ(value(result), 15);
    EXPECT_EQ(values(gradient.slope), Values({6, 12}));
    EXPECT_EQ(value(gradient.offset), 5);
  }
  EXPECT_EQ(value(ct::grad(ct::grad(third_power, ct::Forward{}))(2.0)), 12);
}

TEST(ForwardGrad, IsMadeOnceForEachSize) {
  int traces = 0;
  const auto gradient =
      ct::grad([&](Array x) { return ++traces, cubes(x); }, ct::Forward{.chunk = 4});
  for (const int size : {50, 70}) {
    const Array x = ct::full({size}, 2.0);
    EXPECT_EQ(values(gradient(x)), Values(size, 12));
    const ct::detail::Counters before = ct::detail::counters();
    for (int call = 0; call < 10; ++call) (void)gradient(x);
    EXPECT_EQ(ct::detail::counters().compiles, before.compiles);
    EXPECT_EQ(ct::detail::counters().driver_allocations, before.driver_allocations);
    if (x.device() != ct::cpu()) continue;
    EXPECT_EQ(ct::detail::counters().buffers, before.buffers + 10);  // the results
  }
  EXPECT_EQ(traces, 2);
}

// The identity, with a slope that only its rule could give.
auto with_slope(double slope) {
  return ct::custom_jvp([](Array x) { return x; },
                        [=](Array x, Array dx) { return Pair{x, slope * dx}; });
}
auto with_cotangent(Array (*backward)(ct::None, Array)) {
  return ct::custom_vjp([](Array x) { return x; }, [](Array x) { return std::pair{x, ct::none}; },
                        backward);
}

TEST(Custom, RulesHoldInBothModesAndUnderOtherTransforms) {
  const auto check = [](const auto& f) {
    EXPECT_EQ(value(f(2.0)), 2);
    EXPECT_EQ(value(ct::grad(f)(2.0)), 7);
    EXPECT_EQ(value(ct::jvp(f, 2.0, 1.0).second), 7);
    EXPECT_EQ(value(ct::grad(ct::jit(f))(2.0)), 7);
    EXPECT_EQ(values(ct::grad([&](Array x) { return ct::sum(ct::vmap(f)(x)); })(ct::ones({2}))),
              Values({7, 7}));
  };
  check(with_slope(7));
  check(with_cotangent([](ct::None, Array g) { return 7 * g; }));
}

TEST(Custom, IntegerArgumentsNeedNoCotangent) {
  const auto pick = ct::custom_vjp(
      [](Array x, Array i) { return x(i); }, [](Array x, Array i) { return Pair{x(i), i}; },
      [](Array i, Array g) { return Pair{ct::one_hot(i, 3) * g, {}}; });
  EXPECT_EQ(values(ct::jit(ct::grad(pick))(ct::ones({3}), 1)), Values({0, 1, 0}));
}

TEST(CheckGrads, FindsAWrongRuleAndSaysWhere) {
  ct::check_grads(both, some_line(), 2);
  ct::check_grads(product, std::tuple{2.0, 3.0}, 3);
  const auto wrong = [](Line line) { return both({line.slope, with_slope(2)(line.offset)}); };
  EXPECT_ERROR_HERE(ct::check_grads(wrong, some_line()), "the result[0] in argument 0.offset");
  EXPECT_ERROR(ct::check_grads(wrong, some_line(), 1, {.forward = false}), "reverse derivative");

  const auto frozen = ct::custom_jvp(ct::exp, [](Array x, Array dx) {
    return Pair{ct::exp(x), ct::stop_gradient(ct::exp(x)) * dx};
  });
  ct::check_grads(frozen, 1.0);
  EXPECT_ERROR(ct::check_grads(frozen, 1.0, 2), "at order 2");
}

TEST(Derivatives, BadInputNamesTheLeafAndTheLine) {
  const Line line = some_line(), counted{ct::arange(2), 1.0};
  const Array x = ct::ones({2});
  EXPECT_ERROR_HERE(ct::jvp(both, line, {x, x}), "tangent 0.offset");
  EXPECT_ERROR_HERE(ct::jvp(third_power, x, x.astype(ct::f64)), "f32{2}, but it is f64{2}");
  EXPECT_ERROR_HERE(ct::jvp(both, counted, line), "argument 0.slope is i32{2}");
  EXPECT_ERROR_HERE(ct::vjp(product, x, Array()), "empty Array as argument 1");
  EXPECT_ERROR_HERE(ct::vjp(both, line).second({x, x}), "the cotangent[1]");
  EXPECT_ERROR_HERE(ct::jacfwd<1>(product)(x, 1), "argument 1");
  EXPECT_ERROR_HERE(ct::jacrev(ct::isnan)(x), "the result is bool{2}");
  EXPECT_ERROR_HERE(ct::grad(third_power, ct::Forward{})(x), "float scalar, not f32{2}");
  EXPECT_ERROR_HERE(ct::grad(height, ct::Forward{})(counted), "argument 0.slope");
  EXPECT_ERROR_HERE(ct::grad(cubes, ct::Forward{.chunk = 0})(x), "chunk of at least 1");

  const auto summed = [](Array t, Array dt) { return Pair{third_power(t), ct::sum(dt)}; };
  EXPECT_ERROR_HERE(ct::jvp(ct::custom_jvp(third_power, summed), x, x), "the rule's tangent");
  const auto forward = [](Line l) { return Pair{height(l), l.offset}; };
  const auto back = [](Array, Array g) { return Line{g, g}; };
  EXPECT_ERROR_HERE(ct::grad(ct::custom_vjp(height, forward, back))(line), "cotangent 0.slope");
}

}  // namespace
