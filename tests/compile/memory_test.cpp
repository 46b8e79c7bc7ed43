// What a call allocates, what it copies, and how much workspace it needs.
#include "support/inspect.hpp"
#include "support/mallocs.hpp"

#include <thread>

namespace cotan::test {
namespace {

struct Net {
  Array w1, b1, w2, b2;
};
constexpr std::int64_t net_arrays = 4;

class WarmTrainingStep : public testing::Test {
 protected:
  static std::pair<Array, Net> train(const Net& net, const Array& x, const Array& labels) {
    const auto loss = [&](const Net& n) {
      const Array logits = matmul(relu(matmul(x, n.w1) + n.b1), n.w2) + n.b2;
      return -mean(take_along_axis(log_softmax(logits), labels(all, none), 1));
    };
    const auto [value, slope] = value_and_grad(loss)(net);
    return {value, tree_map([](Array p, Array g) { return p - 0.01 * g; }, net, slope)};
  }

  void SetUp() override { result = step(net, x, labels); }

  const ThreadCount one_thread{1};  // the counters are this thread's
  const Jitted<decltype(&train)> step = jit(&train);
  const Array x = wave({32, 50}), labels = arange(32) % 10;
  Net net{wave({50, 40}, 1), wave({40}, 2), wave({40, 10}, 3), wave({10}, 4)};
  std::pair<Array, Net> result;
};

TEST_F(WarmTrainingStep, TakesABufferOnlyForEachResult) {
  const auto used = counted([&] { result = step(net, x, labels); });
  EXPECT_EQ(used.buffers, net_arrays);  // the loss fits in its handle
  EXPECT_EQ(used.compiles, 0);
}

TEST_F(WarmTrainingStep, TakesNoBufferWhenItsStateIsMovedIn) {
  const auto [loss, expected] = result;
  EXPECT_EQ(counted([&] { result = step(std::move(net), x, labels); }).buffers, 0);
  EXPECT_TRUE(array_equal(result.first, loss));
  EXPECT_TRUE(array_equal(result.second.w1, expected.w1));
  EXPECT_TRUE(array_equal(result.second.w2, expected.w2));
}

TEST_F(WarmTrainingStep, CallsMallocOnlyForItsResults) {
  if (!can_count_mallocs()) GTEST_SKIP() << "malloc cannot be replaced in this build";
  // A handle and data for each array, and a handle for the loss.
  EXPECT_EQ(mallocs_in([&] { result = step(net, x, labels); }), 2 * net_arrays + 1);
  EXPECT_EQ(mallocs_in([&] { result = step(std::move(net), x, labels); }), 1);
}

// The argument must be copied once, as the caller may still hold it. Nothing else may be.
void expect_in_place(const Function& f, const Array& x) {
  EXPECT_EQ(count_in_host(program_of(f, {x}), detail::loops::Op::copy), 1U);
  const Arrays expected = eager_interpreted.run(f, {x}), actual = jit_native.run(f, {x});
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(allclose(actual[i], expected[i]));
}

TEST(Updates, OfElementsAreInPlace) {
  const auto running_sum = [](Arrays in) {
    for (int i = 1; i < 30; ++i) in[0] = in[0].at(i).add(in[0](i - 1));
    return in;
  };
  expect_in_place(running_sum, wave({100}, 1, f64));
}

TEST(Updates, OfRowsAreInPlace) {
  const auto shift_rows = [](Arrays in) {
    for (int i = 1; i < 10; ++i) in[0] = in[0].at(i).set(in[0](i - 1) * 2 + in[0](i));
    return in;
  };
  expect_in_place(shift_rows, wave({10, 50}, 1, f64));
}

TEST(Updates, AreInPlaceWhenTheOldRowsAreUsedLater) {
  const auto drain_rows = [](const Arrays& in) {
    Array x = in[0], total = 0.0;
    for (int i = 0; i < 10; ++i) {
      total = total + x(i);
      x = x.at(i).set(0);
    }
    return Arrays{x, total};
  };
  expect_in_place(drain_rows, wave({10, 50}, 1, f64));
}

TEST(Updates, KeepAnOldValueThatIsStillNeeded) {
  const Function f = as_function(OP((a * 2).at(0).set(7) - flip(a * 2)));
  const Arrays results = jit_native.run(f, {to_array(filled({20}, 1))});
  Host expected = filled({20}, 0);
  expected.values[0] = 5;
  EXPECT_TRUE(matches(to_host(results[0]), expected));
}

TEST(Updates, OfAMovedInArrayTakeNoBuffer) {
  const auto poke = jit([](const Array& x) { return x.at(3).set(1).at(slice(5, 50)).add(2); });
  Array x = poke(zeros({1000}));
  EXPECT_EQ(counted([&] { x = poke(std::move(x)); }).buffers, 0);
  EXPECT_EQ(sum(x).item<double>(), 1 + 45 * 4);
}

TEST(Donations, PairEachOfManyArgumentsWithItsResult) {
  const auto scaled = [](Arrays in) {
    for (Array& x : in) x = x * 2;
    return in;
  };
  const auto program = program_of(scaled, Arrays(500, wave({20})));
  ASSERT_EQ(program.donations.size(), 500U);
  for (const auto [input, output] : program.donations) EXPECT_EQ(input, output);
}

TEST(Workspace, IsSharedByTemporariesThatAreNotAliveAtOnce) {
  const auto power = [](const Arrays& in) {
    Array x = in[0];
    for (int i = 0; i < 12; ++i) x = matmul(x, in[0]);
    return Arrays{x};
  };
  const auto program = program_of(power, {wave({64, 64})});
  ASSERT_EQ(program.workspace.size(), 1U);
  EXPECT_EQ(program.workspace[0].value(), 2 * 64 * 64 * 4);
}

// An object that is made before a thread's first op is destroyed after the thread's later ones, as
// a global is after all of the main thread's.
TEST(Workspace, OutlivesTheUsersThreadLocalObjects) {
  static const auto compute = [] {
    const Array x = ones({200, 200});
    return sum(jit([](const Array& a) { return matmul(matmul(a, a), a); })(x)(0)).item<double>();
  };
  struct ComputesLast {
    double& result;
    ~ComputesLast() { result = compute(); }
  };
  double first = 0, last = 0;
  std::thread([&] {
    thread_local const ComputesLast at_exit{last};
    first = compute();
  }).join();
  EXPECT_EQ(first, 200 * 200 * 200);
  EXPECT_EQ(last, first);
}

}  // namespace
}  // namespace cotan::test
