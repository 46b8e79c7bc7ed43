#include "core/thread_pool.hpp"
#include "support/inspect.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

namespace cotan::test {
namespace {

void expect_same_bits(const Op& op, const Arrays& inputs, Location location = Location::current()) {
  for (const Mode& mode : {jit_native, eager_native}) {
    const testing::ScopedTrace trace(location.file_name(), static_cast<int>(location.line()),
                                     mode.name);
    const auto run_on = [&](int threads) {
      const ThreadCount count(threads);
      return mode.run(as_function(op), inputs)[0].to_vector<double>();
    };
    const std::vector<double> expected = run_on(1);
    for (const int threads : {2, 3, 7})
      EXPECT_TRUE(run_on(threads) == expected) << "on " << threads << " threads";
  }
}

TEST(ThreadCounts, DoNotChangeReductions) {
  for (const DType dtype : {f32, f64}) {
    const Array x = wave({701, 533}, 0, dtype);
    expect_same_bits(OP(sum(a)), {x});
    expect_same_bits(OP(sum(a, 1)), {x});
    expect_same_bits(OP(sum(a, 0)), {x});
  }
  expect_same_bits(OP(sum(a, {0, 2})), {wave({130, 17, 150})});
  expect_same_bits(OP(softmax(a)), {wave({301, 203})});
}

TEST(ThreadCounts, DoNotChangeProducts) {
  for (const DType dtype : {f32, f64})
    expect_same_bits(OP(matmul(a, b)), {wave({131, 300}, 0, dtype), wave({300, 157}, 1, dtype)});
  expect_same_bits(OP(matmul(a, b)), {wave({9, 9001}), wave({9001, 7}, 1)});
  expect_same_bits(OP(matmul(a, b.T())), {wave({5, 4100}), wave({830, 4100}, 1)});
  expect_same_bits(OP(tanh(matmul(a.T(), b))), {wave({70, 131}), wave({70, 157}, 1)});
  expect_same_bits(OP(matmul(a, b)), {wave({20, 33, 40}), wave({20, 40, 35}, 1)});
  expect_same_bits(OP(matmul(a, b)), {wave({701}), wave({701, 533}, 1)});
}

void for_each_task(std::int64_t count, const std::function<void(std::int64_t)>& task) {
  detail::parallel_for(count, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) task(i);
  });
}

void on_many_threads(int count, const std::function<void(int)>& action) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(action, i);
}

TEST(ThreadPool, RunsEachTaskOnceForManyCallers) {
  const ThreadCount count(4);
  on_many_threads(6, [](int caller) {
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs((7 * round + caller) % 40);
      for_each_task(std::ssize(runs), [&](std::int64_t task) {
        if (task % 16 == 0) std::this_thread::yield();
        ++runs[task];
      });
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
    }
  });
}

TEST(ThreadPool, RunsTasksThatHaveTasks) {
  const ThreadCount count(3);
  std::atomic<std::int64_t> total = 0;
  for_each_task(
      10, [&](std::int64_t i) { for_each_task(10, [&](std::int64_t j) { total += 10 * i + j; }); });
  EXPECT_EQ(total, 99 * 100 / 2);
}

TEST(ThreadPool, ServesOneProgramToManyCallers) {
  const ThreadCount count(3);
  const auto f = jit([](const Array& x) { return sum(matmul(x, x) + 1); });
  on_many_threads(6, [&](int caller) {
    const Array x = to_array(filled({100, 100}, caller));
    for (int round = 0; round < 10; ++round)
      ASSERT_EQ(f(x).item<double>(), 1e4 * (100 * caller * caller + 1));
  });
}

}  // namespace
}  // namespace cotan::test
