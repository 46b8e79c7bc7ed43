// Which side runs a loop: one thread, a thread for each lane, or the host.
#include "gpu/on_gpu.hpp"

namespace cotan::test {
namespace {

using Loops = OnGpu;

struct State {
  Array value, steps;
};

// Shrinks `x` until it is small, so the number of steps depends on it.
Array settle(const Array& x) {
  const auto is_large = [](const State& s) { return max(abs(s.value)) > 1; };
  const auto step = [](const State& s) {
    return State{s.value * 0.9 + 0.05 * sin(s.value), s.steps + 1};
  };
  return sum(while_loop(is_large, step, State{x, 0}).value);
}

// From no steps at all to some hundreds.
Array starts(const Shape& shape) { return exp(40 * wave(shape, 0, f64)); }

TEST_F(Loops, OneWithSmallStateIsOneKernel) {
  const auto swing =
      OP(fori_loop(0, 10'000, [&](Array, Array q) { return q + 1e-3 * sin(q * b); }, a));
  const detail::Counters done =
      expect_same(as_function(swing), {wave({2}, 1, f64), wave({}, 1, f64)});
  EXPECT_EQ(done.launches, 1);
  EXPECT_EQ(done.transfers, 0);
  const detail::Counters slopes = expect_same(as_function(OP(grad(settle)(a))), {starts({3})});
  EXPECT_EQ(slopes.launches, 1);
  EXPECT_EQ(slopes.transfers, 1);  // whether the tapes fitted
}

TEST_F(Loops, IndexedStepsOnALargeArrayStayInOneKernel) {
  const auto chain = [](const Array& x) {
    const auto step = [](Array i, Array y) { return y.at(i).add(0.5 * sin(y(i - 1))); };
    return sum(square(fori_loop(1, 3000, step, x)));
  };
  const detail::Counters done = expect_same(
      [&](const Arrays& in) { return Arrays{grad(chain)(in[0])}; }, {wave({3000}, 0, f64)});
  EXPECT_LE(done.launches, 4);
  EXPECT_EQ(done.transfers, 0);
}

TEST_F(Loops, OneWithLargeStateReadsBackOnlyItsPredicate) {
  const auto fixed = OP(fori_loop(0, 5, [](Array, Array y) { return y - mean(y) + sin(y); }, a));
  EXPECT_EQ(expect_same(as_function(fixed), {wave({2000})}).transfers, 0);
  const auto halving =
      OP(while_loop([](Array y) { return max(y) > 1; }, [](Array y) { return y / 2; }, a));
  EXPECT_EQ(expect_same(as_function(halving), {wave({2000}) * 30}).transfers, 6);
  expect_same(as_function(OP(grad(settle)(a))), {starts({1000})});
}

TEST_F(Loops, AMapHasAThreadAndATapeForEachLane) {
  const Function slopes = as_function(OP(vmap(grad(settle))(a)));
  const detail::Counters done = expect_same(slopes, {starts({257})});
  EXPECT_LE(done.launches, 5);
  EXPECT_LE(done.transfers, 2);  // whether the tapes fitted
  expect_same(slopes, {starts({0})});
  expect_same(slopes, {starts({1})});
  expect_same(slopes, {starts({65, 140})});
}

TEST_F(Loops, TapesAddUpForHigherDerivatives) {
  const auto twice = [](const Array& x) { return settle(x) * sum(grad(settle)(x)); };
  expect_same([&](const Arrays& in) { return Arrays{grad(twice)(in[0])}; }, {starts({3})});
}

// The first tapes are too short, so the kernel runs again, and must not add to the array twice.
TEST_F(Loops, AKernelThatOutgrowsItsTapesRestoresWhatItUpdated) {
  const auto bump = [](const Array& x, const Array& count) {
    const auto step = [](Array i, Array y) { return y.at(i % 500).add(sin(y((i + 1) % 500))); };
    return sum(square(fori_loop(0, count, step, x)));
  };
  expect_same([&](const Arrays& in) { return Arrays{grad(bump)(in[0], in[1])}; },
              {wave({500}, 0, f64), scalar(3000)});
}

TEST_F(Loops, ABranchOnDeviceDataChoosesLargeWork) {
  const Function choose =
      as_function(OP(cond(sum(b) > 0, [&] { return softmax(a); }, [&] { return a * 2; })));
  for (const double sign : {1, -1})
    EXPECT_EQ(expect_same(choose, {wave({40, 50}), full({3}, sign)}).transfers, 1);
}

TEST_F(Loops, AFailedCheckEndsALoopOnEitherSide) {
  const auto endless = [](const Array& x, const Array& table) {
    const auto step = [&](const State& s) { return State{s.value + table(s.steps), s.steps + 1}; };
    return while_loop([](const State& s) { return min(s.value) > -1e9; }, step, State{x, 0}).value;
  };
  for (const int size : {2, 2000})
    EXPECT_ERROR(jit(endless)(zeros({size}).to(gpu), ones({7}).to(gpu)), "index 7 is out of range");
}

}  // namespace
}  // namespace cotan::test
