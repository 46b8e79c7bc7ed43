// Each way in which the schedule deals work out, at sizes of 0, 1, and just off a block's multiple.
#include "gpu/on_gpu.hpp"

namespace cotan::test {
namespace {

using Schedule = OnGpu;

std::vector<Arrays> waves(std::initializer_list<Shape> shapes, DType dtype = f32) {
  std::vector<Arrays> calls;
  for (const Shape& shape : shapes) calls.push_back({wave(shape, 0, dtype)});
  return calls;
}

// Indices below `limit`, of which many repeat.
Array scattered_indices(Dim count, int limit) { return arange(count) * 7919 % 1009 % limit; }

Array normalized(const Array& x, const Array& gain, const Array& bias) {
  const Array centred = x - mean(x, -1, keepdims);
  return gain * centred * rsqrt(mean(square(centred), -1, keepdims) + 1e-5) + bias;
}

TEST_F(Schedule, ElementwiseWork) {
  expect_same_for_each(OP(tanh(a) * 3 + a),
                       waves({{0}, {1}, {255}, {256}, {257}, {8192}, {8195}, {3, 0}}));
  expect_same_for_each(OP(a * a), waves({{8193}}, f64));
  expect_same_for_each(OP((a * 100).astype(i8) + (a > 0)), waves({{8199}}));
  expect_same_for_each(OP(a + b), {{wave({130, 64}), wave({64})},
                                   {wave({130, 67}), wave({130, 1})},
                                   {wave({9, 1, 33}), wave({31, 1})}});
  expect_same_for_each(OP(a(slice(1, none)) - a(slice(none, -1))), waves({{8197}, {70, 129}}));
}

TEST_F(Schedule, SumsOfEverything) {
  expect_same_for_each(OP(sum(a + 1)), waves({{0}, {1}, {17}, {255}, {1025}, {70001}}));
  expect_same_for_each(OP(max(a(slice(1, none), slice(1, none), slice(1, none)))),
                       waves({{41, 42, 43}}));
  EXPECT_EQ(expect_same(as_function(OP(min(a))), {wave({1000})}).launches, 1);
  EXPECT_EQ(expect_same(as_function(OP(min(a))), {wave({131072})}).launches, 2);
}

TEST_F(Schedule, ReductionsAlongEachAxis) {
  expect_same_for_each(OP(sum(a + 1, 1)),
                       waves({{5, 0}, {0, 40}, {257, 3}, {33, 31}, {9, 516}, {2, 40003}}));
  expect_same_for_each(OP(sum(a + 1, 0)), waves({{3, 257}, {129, 33}, {20001, 3}}));
  expect_same_for_each(OP(max(a, 1)), waves({{3, 101, 35}}));
  expect_same_for_each(OP(sum(a, {0, 2})), waves({{21, 5, 33}}));
  expect_same_for_each(OP(sum(a, 0)(slice(0, 33)) + sum(a, 1)), waves({{33, 65}}));
  expect_same_for_each(OP(argmax(a, 1) + any(a > 0.999, 1)), waves({{5, 130}}));
}

TEST_F(Schedule, SoftmaxAndItsGradientAreOneKernel) {
  const Function forward = as_function(OP(softmax(a)));
  const Function backward = as_function(OP(grad([&](Array x) { return sum(softmax(x) * b); })(a)));
  EXPECT_EQ(expect_same(forward, {wave({67, 1024})}).launches, 1);
  EXPECT_EQ(expect_same(backward, {wave({5, 257}), wave({5, 257}, 1)}).launches, 1);
  expect_same_for_each(OP(softmax(a)), waves({{1, 1}, {300, 10}, {1, 1001}, {2, 40000}}));
  expect_same_for_each(OP(log_softmax(a, 0)), waves({{65, 33}}));
}

TEST_F(Schedule, NormalisationAndItsGradientReadEachRowInOneKernel) {
  const Function slopes = [](const Arrays& in) {
    return gradients([](const Arrays& x) { return sum(pow(normalized(x[0], x[1], x[2]), 3)); }, in);
  };
  const Arrays inputs{wave({259, 132}), wave({132}, 1), wave({132}, 2)};
  EXPECT_EQ(expect_same(as_function(normalized), inputs).launches, 1);
  EXPECT_EQ(expect_same(slopes, inputs).launches, 2);  // the second joins the sums across rows
  expect_same(slopes, {wave({7, 45, 5}), wave({5}, 1), wave({5}, 2)});
}

TEST_F(Schedule, RowsThatTheirTeamMustShare) {
  const auto mirrored = [](const Array& a, const Array&, const Array&) {
    const Array e = exp(a);
    return e * e(all, slice(none, none, -1)) / sum(e, 1, keepdims);
  };
  expect_same_for_each(mirrored, waves({{9, 131}, {3, 9001}}));
  expect_same_for_each(OP(softmax(a.T())), waves({{70, 37}}));
}

// Three rows leave a block's last team with none, and with no maximum.
TEST_F(Schedule, AnIdleTeamChecksNoIndex) {
  expect_same_for_each(OP(take_along_axis(a, argmax(a, 1, keepdims), 1)), waves({{3, 65}}));
}

TEST_F(Schedule, Transposes) {
  expect_same_for_each(OP(a.T() + 1), waves({{0, 40}, {1, 40}, {32, 64}, {33, 65}}));
  expect_same_for_each(OP(transpose(a, {2, 0, 1})), waves({{3, 17, 31}}, f64));
  expect_same_for_each(OP(a * a.T()), waves({{47, 47}}));
}

TEST_F(Schedule, Products) {
  expect_same_for_each(OP(matmul(a, b)), {{wave({17, 33}), wave({33, 15}, 1)},
                                          {wave({65, 129}), wave({129, 31}, 1)},
                                          {wave({515, 17}), wave({17, 513}, 1)},
                                          {wave({70, 0}), wave({0, 70})},
                                          {wave({0, 70}), wave({70, 70})},
                                          {wave({3, 20, 70}, 0, f64), wave({3, 70, 9}, 1, f64)},
                                          {wave({2, 1, 20, 70}), wave({3, 70, 9}, 1)}});
  expect_same_for_each(OP(relu(matmul(a.T(), b.T()) + c)),
                       {{wave({70, 19}), wave({21, 70}, 1), wave({21})}});
  expect_same_for_each(
      OP(matmul(a(all, slice(1, none)), b(slice(none, none, 2), slice(none, none, -1)))),
      {{wave({20, 71}), wave({140, 18}, 1)}});
}

TEST_F(Schedule, ScattersAddAtomicallyAndKeepTheLastWrite) {
  std::vector<Arrays> calls{{wave({50, 33}), scattered_indices(257, 50), wave({257, 33}, 1)},
                            {wave({50}), scattered_indices(0, 50), wave({0})},
                            {wave({50, 20}), scattered_indices(1, 50), wave({1, 20}, 1)}};
  expect_same_for_each(OP(a.at(b).set(c)), calls);
  for (const DType dtype : {bool_, i8, u16, i32, i64, f64})
    calls.push_back(
        {zeros({11}, dtype), scattered_indices(300, 11), (arange(300) % 5).astype(dtype)});
  expect_same_for_each(OP(a.at(b).add(c)), calls);
  expect_same_for_each(OP(a.at(b - 60).set(c, {.mode = OutOfRange::fill})), {calls[0]});
}

TEST_F(Schedule, SortsAreStable) {
  expect_same_for_each(OP(argsort(where(a > 0.9, nan, round(a * 8)))),
                       waves({{0}, {1}, {2}, {257}, {3, 100}}));
}

TEST_F(Schedule, RunningTotalsAreCutIntoBlocks) {
  // A running product's slope is a recurrence, whose blocks have factors as well as totals.
  const Op slope = OP(grad([](Array x) { return sum(cumprod(1 + x / 64, 0)); })(a));
  expect_same_for_each(slope, waves({{2100, 2}}));
  expect_same_for_each(OP(cumsum((a * 9).astype(i32), -1)), waves({{70001}, {3, 97}}));
  // Lanes that stop at different times each run these on a thread of their own.
  const auto climb = [](Array row) {
    return while_loop([](Array y) { return y(-1) < 40; },
                      [](Array y) { return cummax(sort(y * 2 + 1.5)); }, row);
  };
  expect_same([&](const Arrays& in) { return Arrays{vmap(climb)(in[0])}; }, {wave({5, 70})});
}

TEST_F(Schedule, RandomBitsAreTheCpus) {
  const Function draws = [](const Arrays& in) {
    const auto [first, second] = random::split<2>(Key{in[0]});
    return Arrays{random::bits(first, {257}, u64), random::bits(second, {8195}),
                  bitcast_convert_type(random::uniform(first, {300}), u32),
                  random::permutation(second, 300), random::normal(first, {300})};
  };
  expect_same(draws, {random::key(7).words});
}

TEST_F(Schedule, IndependentKernelsShareALaunch) {
  Arrays pieces;
  for (int i = 0; i < 12; ++i) pieces.push_back(wave({20 + 100 * i}, i));
  const Function each = [](const Arrays& in) {
    return tree_map([](const Array& x) { return x * 2 + 1; }, in);
  };
  EXPECT_EQ(expect_same(each, pieces).launches, 1);
  EXPECT_EQ(expect_same([](const Arrays& in) { return Arrays{concatenate(in)}; }, pieces).launches,
            1);
}

TEST_F(Schedule, AKernelMayHaveMoreOperandsThanALaunchTakes) {
  Arrays scalars;
  for (int i = 0; i < 520; ++i) scalars.push_back(scalar(i));
  const Function total = [](const Arrays& in) {
    Array so_far = 0;
    for (const Array& x : in) so_far += x;
    return Arrays{so_far};
  };
  EXPECT_EQ(expect_same(total, scalars).launches, 1);
}

// One kernel serves every size of a class, so each size but the first of a list compiles nothing.
TEST_F(Schedule, EagerKernelsAreGenericInSize) {
  const std::pair<Op, std::vector<Shape>> cases[] = {
      {OP(a + a), {{16385}, {17001}, {20003}}},
      {OP(softmax(a)), {{37, 300}, {41, 516}}},
      {OP(amax(a, 0)), {{9001, 7}, {9003, 11}}},
      {OP(amin(a)), {{140001}, {150003}}},
      {OP(a.T()), {{33, 65}, {129, 35}}},
      {OP(matmul(a, transpose(a))), {{33, 65}, {35, 129}}},
      {OP(argsort(a)), {{257}, {1025}}},
      {OP(cumsum(a)), {{33001}, {40003}}},
      {OP(concatenate({a, a})), {{33}, {129}}}};
  for (const auto& [op, shapes] : cases)
    for (const Shape& shape : shapes) {
      SCOPED_TRACE(to_string(shape));
      const Array x = wave(shape), placed = x.to(gpu);
      Array result;
      const detail::Counters done = counted([&, &f = op] { result = call(f, {placed}); });
      expect_close({result}, {call(op, {x})});
      EXPECT_EQ(done.transfers, 0);
      EXPECT_TRUE(done.compiles == 0 || shape == shapes[0]);
    }
}

}  // namespace
}  // namespace cotan::test
