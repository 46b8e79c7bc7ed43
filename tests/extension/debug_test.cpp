#include "core/counters.hpp"
#include "support/modes.hpp"
#include "transforms/checks.hpp"

#include <cmath>

namespace {

std::string output_of(ct::detail::FunctionRef<void()> action) {
  testing::internal::CaptureStdout();
  action();
  return testing::internal::GetCapturedStdout();
}
#define EXPECT_PRINTS(expression, text) EXPECT_EQ(output_of([&] { (void)(expression); }), text)

std::string at_line(unsigned line) { return "at debug_test.cpp:" + std::to_string(line); }

Array chatty(Array x) {
  ct::debug::print("{{start}} 100%");
  const auto step = [](Array i, Array y) {
    ct::debug::print("{}: {}", i, y.astype(ct::i32));
    return 2 * y;
  };
  x = ct::fori_loop(0, 2, step, x);
  ct::debug::print("end");
  return x * x;
}

TEST(DebugPrint, KeepsItsOrderAndRunsOnce) {
  const std::string once = "{start} 100%\n0: 3\n1: 6\nend\n";
  EXPECT_PRINTS(chatty(3.0), once);
  EXPECT_PRINTS(ct::jit(chatty)(3.0), once);
  EXPECT_PRINTS(ct::grad(chatty)(3.0), once);
  EXPECT_PRINTS(ct::jit(ct::grad(ct::grad(chatty)))(3.0), once);
  EXPECT_PRINTS(ct::grad(ct::jit(chatty))(3.0), once);
  EXPECT_PRINTS(ct::grad(ct::checkpoint(chatty))(3.0), once);
  EXPECT_PRINTS(ct::vmap(chatty)(ct::array({3.0, 4.0})),
                "{start} 100%\n0: 3\n0: 4\n1: 6\n1: 8\nend\n");
}

// The two reductions share a loop, which is placed where the later one is.
TEST(DebugPrint, KeepsItsOrderWhenItsOperandIsComputedLate) {
  const auto f = [](Array x) {
    ct::debug::print("{}", ct::sum(x));
    ct::debug::print("second");
    return ct::amax(x);
  };
  EXPECT_PRINTS(ct::jit(f)(ct::arange(100)), "4950\nsecond\n");
}

TEST(DebugPrint, ProgramsAreTheSameOnlyIfTheirTextIs) {
  const auto say = [](std::string text) {
    ct::jit([&](Array x) { ct::debug::print(text, x); })(ct::array({1, 2}));
  };
  EXPECT_PRINTS(say("a{}"), "a[1 2]\n");
  const std::int64_t compiles = ct::detail::counters().compiles;
  EXPECT_PRINTS(say("a{}"), "a[1 2]\n");
  EXPECT_EQ(ct::detail::counters().compiles, compiles);
  EXPECT_PRINTS(say("{}a"), "[1 2]a\n");
  EXPECT_ERROR(say("none"), "debug::print needs a {} for each of its 1 values");
}

TEST(DebugCheck, StopsTheProgramUnderEveryTransform) {
  const unsigned line = __LINE__ + 2;
  const auto f = [](Array x) {
    ct::debug::check(x > 0, "{{x}} is {}", x.astype(ct::i32));
    ct::debug::print("passed");
    return x * x;
  };
  const std::string message = "check failed: {x} is -2\n  " + at_line(line);
  const auto in_loop = [&](Array x) {
    return ct::fori_loop(0, 1000, [&](Array, Array y) { return y - 2 + 0 * f(y); }, x);
  };
  EXPECT_PRINTS(ct::jit(f)(2.0), "passed\n");
  const std::string output = output_of([&] {
    EXPECT_ERROR(f(-2.0), message);
    EXPECT_ERROR(ct::grad(f)(-2.0), message);
    EXPECT_ERROR(ct::jit(ct::grad(f))(-2.0), message);
    EXPECT_ERROR(ct::vmap(f)(ct::array({1.0, -2.0, -3.0})), message);
  });
  EXPECT_EQ(output, "");
  EXPECT_PRINTS(error_of([&] { (void)in_loop(3.0); }), "passed\npassed\n");

  const auto guarded = [&](Array x) {
    return ct::cond(x > 0, [&] { return f(x); }, [&] { return x; });
  };
  EXPECT_PRINTS(ct::vmap(guarded)(ct::array({-2.0, 2.0})), "passed\n");
  EXPECT_ERROR(ct::debug::check(1.0, "text"), "needs a bool condition");
}

TEST(TrapNans, NamesTheOpAndItsLine) {
  const ct::debug::TrapNans trap;
  ct::test::expect_error(OP(ct::sum(ct::exp(ct::log(a)))), {ct::array({1.0, -1.0})}, {"log made"});
  EXPECT_TRUE(ct::isnan(ct::array({NAN}) + 1));
  EXPECT_TRUE(ct::isnan(ct::jit(ct::sqrt)(NAN)));
}

TEST(TrapNans, PassesOverWhatIsMaskedAndLooksInsideRegions) {
  const unsigned line = __LINE__ + 4;
  const auto f = ct::jit([](Array x, Array steps) {
    x = ct::where(x < 0, ct::sqrt(-x), x);
    const auto step = [](Array i, Array y) {
      return ct::cond(i > 0, [&] { return ct::log(y); }, [&] { return y; });
    };
    return ct::exp(ct::fori_loop(0, steps, step, x));
  });
  EXPECT_TRUE(ct::isnan(f(2.0, 9)));
  const ct::debug::TrapNans trap;
  EXPECT_FLOAT_EQ(f(2.0, 2).item<float>(), 2);
  EXPECT_ERROR(f(2.0, 9), "log made a NaN");
  EXPECT_ERROR(f(2.0, 9), at_line(line));
  const ct::debug::TrapNans off(false);
  EXPECT_TRUE(ct::isnan(f(2.0, 9)));
}

TEST(TrapNans, NamesTheForwardLineOfAGradient) {
  const unsigned line = __LINE__ + 2;
  const auto f = [](Array x) {
    const Array root = ct::sqrt(x) - ct::sqrt(x + 0.0 * x);  // the slopes are inf and -inf
    return 2 * root + x;
  };
  const auto looped = [&](Array x) {
    const auto more = [](Array y) { return y < 1; };
    return ct::while_loop(more, [&](Array y) { return f(y) + 1; }, x);
  };
  const ct::debug::TrapNans trap;
  EXPECT_ERROR(ct::grad(f)(0.0), at_line(line));
  EXPECT_ERROR(ct::jit(ct::grad(f))(0.0), at_line(line));
  EXPECT_ERROR(ct::jit(ct::grad(looped))(0.0), at_line(line));
  EXPECT_TRUE(ct::isfinite(ct::jit(ct::grad(looped))(0.5)));
}

}  // namespace
