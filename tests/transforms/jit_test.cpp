#include "transforms/checks.hpp"

#include <latch>
#include <map>
#include <thread>

namespace {

Array times(Array x, Array y) { return x * y; }

TEST(Jit, TracesOncePerShapeAndDtype) {
  int traces = 0;
  const auto f = ct::jit([&](Array x) { return ++traces, x + 1; });
  EXPECT_EQ(values(f(ct::ones({2}))), (Values{2, 2}));
  EXPECT_EQ(values(f(ct::zeros({2}))), (Values{1, 1}));
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(f(ct::ones({3})).shape(), ct::Shape{3});
  EXPECT_EQ(f(ct::ones({2}, ct::i8)).dtype(), ct::i8);
  EXPECT_EQ(traces, 3);

  const auto copy = f;
  (void)copy(ct::ones({3}));
  EXPECT_EQ(traces, 3);
}

TEST(Jit, StaticArgumentsSelectAProgramBitForBit) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  int traces = 0;
  const auto f = ct::jit([&](Array x, double s) { return ++traces, x / s; });
  EXPECT_EQ(value(f(1.0, 0.0)), inf);
  EXPECT_EQ(value(f(1.0, -0.0)), -inf);
  EXPECT_EQ(value(f(2.0, 0)), inf);  // converted to 0.0 first
  EXPECT_EQ(traces, 2);
  (void)f(1.0, nan);
  (void)f(1.0, nan);
  EXPECT_EQ(traces, 3);
}

TEST(Jit, TextIsComparedByItsCharacters) {
  int traces = 0;
  const auto f =
      ct::jit([&](std::string_view op, Array x) { return ++traces, op == "-" ? -x : x; });
  char op[] = "-";
  EXPECT_EQ(value(f(op, 1.0)), -1);
  EXPECT_EQ(value(f(std::string("-"), 2.0)), -2);
  op[0] = '+';
  EXPECT_EQ(value(f(op, 1.0)), 1);
  EXPECT_EQ(traces, 2);
}

TEST(Jit, WeaknessAndDefaultDtypesAreInTheKey) {
  const auto f = ct::jit(times);
  const Array x = ct::ones({1}, ct::f32);
  EXPECT_EQ(f(x, 0.25).dtype(), ct::f32);
  EXPECT_EQ(f(x, ct::scalar(0.25, ct::f64)).dtype(), ct::f64);
  EXPECT_EQ(f(ct::ones({1}, ct::i8), 3).dtype(), ct::i8);

  const auto make = ct::jit([] { return ct::zeros({2}); });
  EXPECT_EQ(make().dtype(), ct::f32);
  const ct::DefaultDtypes wide{ct::f64};
  EXPECT_EQ(make().dtype(), ct::f64);
}

TEST(Jit, AutoParametersTraceFloatsAndContainersButNotIntegers) {
  int traces = 0;
  const auto f = ct::jit([&](auto x, const auto& n) {
    static_assert(std::same_as<decltype(x), Array> && std::integral<std::decay_t<decltype(n)>>);
    return ++traces, x * n;
  });
  EXPECT_EQ(value(f(1.5, 2)), 3);
  EXPECT_EQ(value(f(2.5, 2)), 5);
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(value(f(2.5, 4)), 10);
  EXPECT_EQ(values(f(std::vector<double>{1, 2}, 2)), (Values{2, 4}));

  const auto mixed = ct::jit([](double s, auto x) { return s > 0 ? ct::square(x) : x; });
  EXPECT_EQ(value(mixed(1.0, 3.0)), 9);
}

TEST(Jit, ArgumentsWithTheSameBytesButOtherTypesDoNotShareAProgram) {
  const auto f = ct::jit([](auto n) { return Array(n < 1); });
  EXPECT_TRUE(f(-1).item<bool>());
  EXPECT_FALSE(f(~0U).item<bool>());
}

TEST(Jit, TakesEveryKindOfFunction) {
  EXPECT_EQ(value(ct::jit(&times)(2, 3)), 6);
  EXPECT_EQ(value(ct::jit(ct::tanh)(0.0)), 0);
  EXPECT_EQ(value(ct::jit(ct::max)(std::vector<int>{1, 5, 2})), 5);
  EXPECT_EQ(value(ct::jit([n = 0](Array&& x) mutable noexcept { return x + ++n; })(1)), 2);
  EXPECT_EQ(value(ct::jit([n = std::make_unique<int>(4)](Array x) { return x + *n; })(1)), 5);
  ct::jit([](Array /*x*/) {})(1);
}

TEST(Jit, ResultsKeepTheirStructureAndStaticValues) {
  struct State {
    std::map<std::string, Array> totals;
    int steps;
  };
  const auto step = ct::jit([](State state, Array x) {
    state.totals["sum"] += x;
    state.totals["last"] = x;
    state.totals["constant"] = ct::ones({2});
    ++state.steps;
    return state;
  });
  const State start{{{"sum", 10.0}}, 0};
  const State first = step(start, 1.0), second = step(start, 2.0);
  EXPECT_EQ(value(first.totals.at("sum")), 11);
  EXPECT_EQ(value(second.totals.at("sum")), 12);
  EXPECT_EQ(value(second.totals.at("last")), 2);
  EXPECT_EQ(values(second.totals.at("constant")), (Values{1, 1}));
  EXPECT_EQ(second.steps, 1);
  EXPECT_EQ(start.totals.size(), 1U);
}

TEST(Jit, TakesManyLeaves) {
  std::vector<Array> xs;
  for (int i = 0; i < 100; ++i) xs.push_back(ct::scalar(i));
  const auto f = ct::jit([](const std::vector<Array>& v) { return ct::tree_map(ct::negative, v); });
  EXPECT_EQ(value(f(xs)[99]), -99);
  EXPECT_EQ(value(f(std::move(xs))[98]), -98);
}

TEST(Jit, CapturesAreReadOnceWhenTraced) {
  for (const double k : {2.0, 5.0})
    EXPECT_EQ(value(ct::jit([k](Array x) { return k * x; })(1.0)), k);

  Array k = ct::scalar(2.0);
  const auto scale = [&](Array x) { return k * x; };
  const auto f = ct::jit(scale);
  EXPECT_EQ(value(f(1.0)), 2);
  k = ct::scalar(5.0);
  EXPECT_EQ(value(f(1.0)), 2);
  EXPECT_EQ(value(ct::jit(scale)(1.0)), 5);
}

TEST(Jit, Nests) {
  const auto inner = ct::jit(times);
  const auto outer = ct::jit([&](Array x) { return inner(x, x) + inner(x, 2.0); });
  EXPECT_EQ(value(outer(3.0)), 15);
  EXPECT_EQ(value(inner(4.0, 2.0)), 8);
}

TEST(Jit, AnInnerTraceThatCapturesAnOuterValueIsNotReused) {
  Array captured;
  const auto inner = ct::jit([&](Array y) { return captured * y; });
  const auto outer = ct::jit([&](Array x) {
    captured = x;
    const Array first = inner(2.0);
    captured = x * x;
    return first + inner(2.0);
  });
  EXPECT_EQ(value(outer(3.0)), 24);
  EXPECT_EQ(value(outer(4.0)), 40);
}

TEST(Jit, OnlyValuesThatDoNotDependOnTheInputsCanBeRead) {
  const auto branching = ct::jit([](Array x) { return x > 0 ? x : -x; });
  EXPECT_ERROR(branching(1.0), "cond");
  EXPECT_ERROR(branching(1.0), "where");
  EXPECT_ERROR(branching(1.0), "jit_test.cpp");

  const auto f = ct::jit([](Array x) { return x * ct::sum(ct::arange(4)).item<int>(); });
  EXPECT_EQ(value(f(2.0)), 12);
}

TEST(Jit, ARecordedValueIsAnErrorAfterItsTraceOrOnAnotherThread) {
  Array escaped;
  std::string on_other_thread;
  const auto f = ct::jit([&](Array x) {
    escaped = x + 1;
    std::thread([&] { on_other_thread = error_of([&] { (void)(x * 2); }); }).join();
    return escaped;
  });
  EXPECT_EQ(value(f(1.0)), 2);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "thread", on_other_thread);
  EXPECT_THROW((void)(escaped * 2), ct::Error);
  EXPECT_THROW((void)value(escaped), ct::Error);
  EXPECT_THROW((void)ct::jit(times)(escaped, 1.0), ct::Error);
}

TEST(Jit, AnEmptyHandleIsAnErrorThatNamesIt) {
  const auto f = ct::jit([](Array x, const std::vector<ct::Key>& /*keys*/) { return x; });
  EXPECT_ERROR(f(1.0, std::vector<ct::Key>{{1}, {}}), "argument 1[1].words");
  EXPECT_THROW((void)ct::jit([] { return Array(); })(), ct::Error);
}

TEST(Jit, AnExceptionLeavesNoStateBehind) {
  bool fails = true;
  const auto f = ct::jit([&](Array x) {
    const Array y = x * 2;
    if (fails) throw std::logic_error("the user's own");
    return y;
  });
  Array x = ct::scalar(4.0);
  EXPECT_THROW((void)f(std::move(x)), std::logic_error);
  EXPECT_EQ(value(x + 1), 5);  // NOLINT(bugprone-use-after-move): only a call that runs takes it
  EXPECT_EQ(error_of([] { (void)(ct::ones({2}) + ct::ones({3})); }).find("traced by"),
            std::string::npos);
  fails = false;
  EXPECT_EQ(value(f(x)), 8);
}

TEST(Jit, WarnsOnceWhenItKeepsRecompiling) {
  const auto f = ct::jit([](Array x, int step) { return x + step; });
  testing::internal::CaptureStderr();
  for (int step = 0; step < 3; ++step) (void)f(1.0, step);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  testing::internal::CaptureStderr();
  for (int step = 0; step < 100; ++step) (void)f(1.0, step);
  const std::string warning = testing::internal::GetCapturedStderr();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "argument 1", warning);
  EXPECT_EQ(warning.find("cotan:"), warning.rfind("cotan:")) << warning;
}

// NOLINTBEGIN(bugprone-use-after-move)
TEST(Jit, AMovedArgumentIsTakenButOtherHandlesKeepTheirValues) {
  const auto f = ct::jit([](Array a, Array b) { return a + b(ct::slice(ct::none, ct::none, -1)); });
  Array x = ct::array({1.0, 2.0, 3.0});
  const Array held = x;
  EXPECT_EQ(values(f(std::move(x), held)), (Values{4, 4, 4}));
  EXPECT_FALSE(x.has_value());
  EXPECT_EQ(values(held), (Values{1, 2, 3}));

  x = ct::array({1.0, 2.0, 3.0});
  EXPECT_EQ(values(f(std::move(x), x)), (Values{4, 4, 4}));
  x = ct::array({1.0, 2.0, 3.0});
  EXPECT_EQ(values(f(std::move(x), std::move(x))), (Values{4, 4, 4}));

  const auto converting = ct::jit([](std::optional<Array> a, Array b) { return *a + b; });
  x = ct::scalar(2.0);
  EXPECT_EQ(value(converting(std::move(x), x)), 4);
}
// NOLINTEND(bugprone-use-after-move)

TEST(Jit, NoCallOverwritesAnEarlierResult) {
  const auto f = ct::jit([](Array x) { return x + 1; });
  std::vector<Array> results{ct::zeros({1})};
  for (int i = 0; i < 4; ++i) results.push_back(f(Array(results.back())));
  EXPECT_EQ(values(ct::concatenate(results)), (Values{0, 1, 2, 3, 4}));
}

TEST(Jit, ThreadsShareOneFunctionAndTakeTurnsToTraceIt) {
  constexpr int count = 8;
  const auto f = ct::jit([inside = 0](Array x, int k) mutable {
    EXPECT_EQ(++inside, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    --inside;
    return x + k;
  });
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (int t = 0; t < count; ++t) {
    threads.emplace_back([&, k = t / 2] {
      start.arrive_and_wait();
      for (int i = 0; i < 200; ++i) ASSERT_EQ(value(f(i, k)), i + k);
    });
  }
}

}  // namespace
