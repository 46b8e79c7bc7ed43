// The warning comes once in a process, so each case has one to itself.
#include "reliability/child.hpp"

#include <cotan/prob/distributions.hpp>

namespace cotan::test {
namespace {

std::string warnings_of(const std::function<Array(const Array& wide)>& f) {
  testing::internal::CaptureStderr();
  const int status = in_child([&] {
    for (int twice = 0; twice < 2; ++twice) (void)f(array(std::vector{0.1, 0.2}));
    return 0;
  });
  const std::string text = testing::internal::GetCapturedStderr();
  EXPECT_EQ(status, 0) << text;
  return text;
}

void expect_warning(const std::function<Array(const Array&)>& f,
                    Location at = Location::current()) {
  const std::string text = warnings_of(f);
  SCOPED_TRACE(at.line());
  EXPECT_EQ(std::ranges::count(text, '\n'), 1) << text;
  EXPECT_PRED_FORMAT2(
      testing::IsSubstring,
      fmt::format("precision_test.cpp:{}. It became f32 only by default", at.line()), text);
}

#define WARNS(...) expect_warning([](const Array& wide) { return __VA_ARGS__; })
#define IS_QUIET(...) EXPECT_EQ(warnings_of([](const Array& wide) { return __VA_ARGS__; }), "")

Array tenth() { return array({0.1, 0.1}); }
Array identity(Array x) { return x; }
Array said_f32(Array x) { return x.astype(f32) * 2; }

TEST(Precision, EachSourceOfADefaultWarns) {
  WARNS(array({0.1, 0.2}) * wide);
  WARNS(wide + scalar(0.1));
  WARNS(full({2}, 0.1) < wide);
  WARNS(linspace(0.1, 0.2, 2) - wide);
  WARNS(arange(0.1, 0.25, 0.1) - wide);
  WARNS(matmul(eye(2) / 3, wide));
  WARNS(arange(2) / 3 + wide);
  WARNS(sqrt(arange(2)) + wide);
  WARNS(random::normal(random::key(0), {2}) + wide);
  WARNS(random::gumbel(random::key(0), {2}) + wide);
}

TEST(Precision, EachWayToMeetWarns) {
  WARNS(concatenate({tenth(), wide}));
  WARNS(where(wide > 0, tenth(), wide));
  WARNS(zeros({2}).at(0).set(wide(0)));
  WARNS(wide.at(0).add(tenth()(0)));
  WARNS(einsum("i,i", tenth(), wide));
}

TEST(Precision, TheMarkGoesThroughOpsAndTransforms) {
  const std::string text =
      warnings_of([](const Array& wide) { return sin(tenth())(0) * 2 + wide; });
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "an f32{} meets an f64{2} at precision_test.cpp", text);
  WARNS(jit([](Array a, Array b) { return a * b; })(tenth(), wide));
  WARNS(jit([](Array b) { return tenth() * b; })(wide));
  WARNS(jit(identity)(tenth()) * wide);
  WARNS(jit(tenth)() * wide);
  WARNS(vmap([](Array a, Array b) { return a * b; })(tenth(), wide));
  WARNS(grad([&](Array a) { return sum(a * wide); })(tenth()));
  WARNS(jit(grad([&](Array a) { return sum(a * wide); }))(tenth()));
}

TEST(Precision, WhatWasAskedForIsQuiet) {
  IS_QUIET(array({0.1, 0.2}, f32) * wide);
  IS_QUIET(array(std::vector{0.1F, 0.2F}) * wide);
  IS_QUIET(tenth().astype(f32) * wide);
  IS_QUIET(tenth().astype(f64) * wide);
  IS_QUIET((0.1 + sqrt(Array(2))) * wide + arange(2));
  IS_QUIET(zeros({2}, f32) + random::normal(random::key(0), {2}, f32) + wide);
  IS_QUIET((void)wide, tenth() * 0.1 + tenth());
  IS_QUIET(vmap(said_f32)(tenth()) * wide);
  IS_QUIET(jit([](Array a, Array b) { return jit(said_f32)(a) * b; })(tenth(), wide));
  IS_QUIET(set_default_dtypes(f64), tenth() * wide);
  IS_QUIET([&] {
    const auto first = jit([](Array a, Array) { return a + a; });
    (void)first(tenth(), ones({2}, f32));
    return first(ones({2}, f32), tenth()) * wide;
  }());
}

TEST(Precision, TheLibrarysOwnWideArraysAreQuiet) {
  using namespace prob;
  IS_QUIET((void)wide, Normal(tenth(), 1).quantile(tenth()));
  IS_QUIET((void)wide, Truncated(Normal(tenth(), 1), {.lower = tenth()}).sample(random::key(0)));
  IS_QUIET(BetaBinomial(5, wide, wide).cdf(2));
  WARNS(Normal(0, 1).quantile(0.3) * tenth() * wide);
}

}  // namespace
}  // namespace cotan::test
