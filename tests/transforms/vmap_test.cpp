#include "transforms/checks.hpp"

namespace {

using Pair = std::pair<Array, Array>;

Array weigh(Array w, Array x) { return ct::sum(w * x); }
Pair scale(Array w, Array x) { return {w * x, w + 1}; }
Array table() { return ct::arange(6, ct::f32).reshape({2, 3}); }

TEST(Vmap, TakesAnAxisForEachArgumentAndResult) {
  const Array m = table();
  EXPECT_EQ(values(ct::vmap(weigh)(m, m)), Values({5, 50}));
  EXPECT_EQ(values(ct::vmap(weigh, {.in = -1})(m, m)), Values({9, 17, 29}));
  EXPECT_EQ(values(ct::vmap(weigh, {.in = {1, 0}})(m, m.T())), Values({9, 17, 29}));
  const auto [scaled, shared] = ct::vmap(scale, {.in = {ct::none, 0}, .out = {1, ct::none}})(2, m);
  EXPECT_TRUE(ct::array_equal(scaled, 2 * m.T()));
  EXPECT_EQ(type_of(shared), "i32{}");
}

TEST(Vmap, WeakResultsTakeTheDefaultDtype) {
  const auto [chosen, fixed] =
      ct::vmap([](Array x) { return Pair{ct::where(x > 0, 1.5, 0.0), 7}; })(ct::arange(2));
  EXPECT_EQ(type_of(chosen), "f32{2}");
  EXPECT_EQ(type_of(fixed), "i32{2}");
  EXPECT_EQ(values(fixed), Values({7, 7}));
}

TEST(Vmap, ChunksChangeNothing) {
  const Array x = ct::arange(7, ct::f32);
  for (const int chunk : {1, 3, 7, 9}) {
    const auto mapped =
        ct::vmap(scale, {.in = {ct::none, 0}, .out = {0, ct::none}, .chunk = chunk});
    for (const Pair& result : {mapped(2.0, x), ct::jit(mapped)(2.0, x)}) {
      EXPECT_TRUE(ct::array_equal(result.first, 2 * x));
      EXPECT_EQ(value(result.second), 3);
    }
  }
}

TEST(Vmap, NestsAndConvertsArguments) {
  const auto outer = ct::vmap(ct::vmap(weigh, {.in = {ct::none, 0}}), {.in = {0, ct::none}});
  EXPECT_EQ(values(outer(Values{1, 2}, Values{3, 4, 5})), Values({3, 4, 5, 6, 8, 10}));
  EXPECT_EQ(values(ct::jit(ct::vmap(ct::grad(weigh)))(Values{1, 2}, Values{3, 4})), Values({3, 4}));
  EXPECT_EQ(type_of(ct::vmap(ct::sin)(ct::ones({0, 3}))), "f32{0,3}");
}

// The gradient multiplies by each lane's matrix transposed.
TEST(Vmap, KeepsTheTransposedMatricesOfItsLanesApart) {
  const Array xs = ct::arange(12, ct::f32).reshape({2, 3, 2}),
              weights = ct::array({1.0, 10.0, 100.0});
  const auto slope = [&](Array x) {
    return ct::grad([&](Array w) { return ct::dot(ct::matmul(x, w), weights); })(ct::ones({2}));
  };
  EXPECT_EQ(values(ct::vmap(slope)(xs)), Values({420, 531, 1086, 1197}));
}

TEST(Vmap, BadInputNamesTheLeafAndTheLine) {
  const Array m = table();
  const auto first = [](Pair p) { return p.first; };
  const auto branching = [](Array x) { return x > 0 ? x : -x; };
  EXPECT_ERROR_HERE(ct::vmap(first)(Pair{m, m.T()}), "3 along axis 0 of argument 0[1]");
  EXPECT_ERROR_HERE(ct::vmap(weigh)(m, 1.0), "cannot map axis 0 of argument 1");
  EXPECT_ERROR_HERE(ct::vmap(weigh, {.in = {0}})(m, m), "1 axes in .in for 2 arguments");
  EXPECT_ERROR_HERE(ct::vmap(weigh, {.in = ct::none})(m, m), "at least one array");
  EXPECT_ERROR_HERE(ct::vmap(scale, {.out = {0, ct::none}})(m, m), "the result[1]");
  EXPECT_ERROR_HERE(ct::vmap(weigh, {.out = 1})(m, m), "axis 1 of the result");
  EXPECT_ERROR_HERE(ct::vmap(weigh, {.chunk = 0})(m, m), "chunk of at least 1");
  EXPECT_ERROR_HERE(ct::vmap(branching)(m(0)), "cond");
}

}  // namespace
