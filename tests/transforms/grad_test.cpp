#include "transforms/checks.hpp"

#include <thread>

namespace {

Array cube(Array x) { return x * x * x; }
Array line(Array a, Array b, Array x) { return a * x + b; }

struct Model {
  std::vector<Array> weights;
  Array unused;
  ct::Static<double> scale;
  int power;
};

Array energy(const Model& model) {
  Array total = 0.0;
  for (const Array& w : model.weights) total += ct::sum(ct::pow(w, model.power));
  return total * model.scale;
}

TEST(Grad, ABareNumberKeepsItsPrecision) {
  EXPECT_DOUBLE_EQ(value(ct::grad(cube)(0.1)), 3 * 0.1 * 0.1);
  EXPECT_DOUBLE_EQ(value(ct::grad(ct::tanh)(0.0)), 1);
  EXPECT_EQ(ct::grad(cube)(ct::scalar(2.0)).dtype(), ct::f32);
}

TEST(Grad, ChosenArgumentsComeInTheOrderAsked) {
  EXPECT_EQ(value(ct::grad<2>(line)(5.0, 2.0, 3.0)), 5);
  const auto [dx, da] = ct::grad<2, 0>(line)(5.0, 2.0, 3.0);
  EXPECT_EQ(value(dx), 5);
  EXPECT_EQ(value(da), 3);
}

TEST(Grad, OneArrayPassedTwiceIsTwoArguments) {
  const Array x = ct::scalar(3.0);
  EXPECT_EQ(value(ct::grad(ct::multiply)(x, x)), 3);
  EXPECT_EQ(value(ct::grad([&](Array y) { return x * y; })(x)), 3);
}

TEST(Grad, TheGradientIsATreeLikeTheArgument) {
  const Model model{{ct::array({1.0, 2.0}), ct::scalar(3.0)}, ct::ones({2}), 0.5, 2};
  for (const Model& slope : {ct::grad(energy)(model), ct::jit(ct::grad(energy))(model)}) {
    EXPECT_EQ(values(slope.weights[0]), (Values{1, 2}));
    EXPECT_EQ(value(slope.weights[1]), 3);
    EXPECT_EQ(values(slope.unused), (Values{0, 0}));
    EXPECT_EQ(slope.scale.value, 0.5);
    EXPECT_EQ(slope.power, 2);
  }
}

TEST(Grad, OtherArgumentsReachTheFunctionAsTheyAre) {
  int calls = 0;
  const auto f = [](int& count, Array x, std::unique_ptr<double> k) { return ++count, *k * x; };
  EXPECT_EQ(value(ct::grad<1>(f)(calls, 1.0, std::make_unique<double>(7))), 7);
  EXPECT_EQ(calls, 1);
}

TEST(Grad, ValueAndGradPassesOtherResultsThrough) {
  const auto f = ct::value_and_grad([](Array x) { return std::tuple{cube(x), x > 0, 7}; });
  for (const auto& [results, slope] : {f(2.0), ct::jit(f)(2.0)}) {
    EXPECT_EQ(value(std::get<0>(results)), 8);
    EXPECT_TRUE(std::get<1>(results).item<bool>());
    EXPECT_EQ(std::get<2>(results), 7);
    EXPECT_EQ(value(slope), 12);
  }
}

TEST(Grad, ComposesWithJitAndItself) {
  const auto compiled = ct::jit(cube);
  EXPECT_EQ(value(compiled(2.0)), 8);
  EXPECT_EQ(value(ct::grad(compiled)(2.0)), 12);
  EXPECT_EQ(value(ct::grad(ct::grad(cube))(5.0)), 30);
  EXPECT_EQ(value(ct::jit(ct::grad(ct::jit(ct::grad(compiled))))(5.0)), 30);

  const auto generic = [](auto t, double k) { return k * t * sin(t); };
  const auto fourth = ct::grad(ct::grad(ct::grad(ct::grad(generic))));
  EXPECT_EQ(value(fourth(0.0, 2.0)), -8);
  EXPECT_EQ(value(ct::jit(fourth)(0.0, 2.0)), -8);
}

TEST(Grad, JitConvertsArgumentsThroughIt) {
  int traces = 0;
  const auto f = ct::jit(ct::grad([&](Array x, Array k) { return ++traces, k * x; }));
  EXPECT_EQ(value(f(1.0, 2)), 2);
  EXPECT_EQ(value(f(1.0, 3)), 3);
  EXPECT_EQ(traces, 1);
}

TEST(Grad, NestedDerivativesDoNotConfuseTheirPerturbations) {
  const auto with_sum = [](Array x) { return x * ct::grad([&](Array y) { return x + y; })(2.0); };
  const auto with_product = [](Array x) {
    return x * ct::jit(ct::grad([&](Array y) { return x * y; }))(2.0);
  };
  EXPECT_EQ(value(ct::grad(with_sum)(3.0)), 1);
  EXPECT_EQ(value(ct::jit(ct::grad(with_sum))(3.0)), 1);
  EXPECT_EQ(value(ct::grad(with_product)(3.0)), 6);
  EXPECT_EQ(value(ct::jit(ct::grad(with_product))(3.0)), 6);
}

TEST(Grad, OneCallableTypeServesEveryLevel) {
  struct Tower {
    int height;
    Array c;

    Array operator()(Array x) const {
      return height == 0 ? c * x * x : x * ct::grad(Tower{height - 1, c * x})(x);
    }
  };
  EXPECT_EQ(value(ct::grad(Tower{1, 1.0})(2.0)), 24);
  EXPECT_EQ(value(ct::jit(ct::grad(Tower{2, 1.0}))(2.0)), 192);
}

TEST(Grad, WithoutJitTheFunctionMayReadItsValues) {
  const auto f = [](Array x) {
    if (x < 0) return -x;
    Array product = 1.0;
    for (int i = 0; i < x.item<int>(); ++i) product *= x;
    return product;
  };
  EXPECT_EQ(value(ct::grad(f)(-3.0)), -1);
  EXPECT_EQ(value(ct::grad(f)(3.0)), 27);
  EXPECT_EQ(value(ct::grad(ct::grad(f))(3.0)), 18);
  EXPECT_ERROR(ct::jit(ct::grad(f))(3.0), "cond");
}

TEST(Grad, RefusesIntegerLeavesAndOutputsThatAreNotScalars) {
  const Model model{{ct::ones({2}), ct::arange(2)}, 0.0, 1.0, 2};
  EXPECT_ERROR(ct::grad(energy)(model), "argument 0.weights[1]");
  EXPECT_ERROR(ct::grad<2>(line)(1.0, 1.0, 1), "argument 2");
  EXPECT_ERROR(ct::jit(ct::grad(cube))(1), "argument 0");
  EXPECT_ERROR(ct::grad(cube)(ct::ones({3})), "f32{3}");
  EXPECT_ERROR(ct::grad(cube)(ct::ones({3})), "grad_test.cpp");
}

TEST(Grad, AnExceptionLeavesNoStateBehind) {
  const auto failing = ct::grad([](Array x) -> Array { throw value(x * x); });
  const auto recovering = [&](Array x) {
    EXPECT_THROW((void)failing(x), double);
    return cube(x);
  };
  EXPECT_THROW((void)failing(1.0), double);
  EXPECT_EQ(value(ct::grad(recovering)(2.0)), 12);
}

TEST(Grad, ARecordedValueIsAnErrorAfterItsTrace) {
  Array escaped;
  (void)ct::grad([&](Array x) { return escaped = x * x; })(2.0);
  EXPECT_THROW((void)(escaped + 1), ct::Error);
}

TEST(Grad, ThreadsDoNotSeeEachOthersTraces) {
  const Array x = ct::array({1.0, 2.0});
  std::vector<std::jthread> threads;
  for (int k = 1; k <= 8; ++k) {
    threads.emplace_back([&x, k] {
      const auto slope = ct::grad([k](Array v) { return k * ct::sum(v * v); });
      for (int i = 0; i < 200; ++i) ASSERT_EQ(values(slope(x)), (Values{2.0 * k, 4.0 * k}));
    });
  }
}

}  // namespace
