// What lasts between calls: captures, buffers, threads and the process.
#include "edge_cases/checks.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <latch>
#include <thread>

// A forked child lacks the threads that own some of its memory, which is no leak.
static bool is_forked = false;
extern "C" int __lsan_is_turned_off() { return is_forked ? 1 : 0; }

namespace cotan::test {
namespace {

TEST(Captures, AnotherObjectOfTheSameTypeHasItsOwn) {
  const auto scaling = [](double k) { return jit([k](const Array& x) { return k * x; }); };
  std::optional<decltype(scaling(0))> same_address;
  for (const double k : {2, 5}) {
    same_address.reset();
    same_address.emplace(scaling(k));
    EXPECT_EQ((*same_address)(scalar(1, f64)).item<double>(), k);
  }
}

TEST(Captures, AreReadOnceWhenTraced) {
  double k = 2;
  const auto scale = [&k](const Array& x) { return k * x; };
  const auto jitted = jit(scale);
  const Array one = scalar(1, f64);
  EXPECT_EQ(jitted(one).item<double>(), 2);
  k = 5;
  EXPECT_EQ(jitted(one).item<double>(), 2);
  EXPECT_EQ(jit(scale)(one).item<double>(), 5);
}

Array plus_one(const Array& x) { return x + 1; }
Array plus_flipped(const Array& a, const Array& b) { return a + flip(b); }

TEST(Buffers, NoCallOverwritesAnEarlierResult) {
  for (const Mode& mode : {jit_interpreted, jit_native}) {
    const detail::OptionsScope scope({.engine = mode.engine});
    const auto jitted = jit(plus_one);
    for (const Shape& shape : {Shape{}, Shape{long_size}}) {
      Arrays results;
      for (int i = 1; i <= 5; ++i) results.push_back(jitted(to_array(filled(shape, i))));
      for (int i = 1; i <= 5; ++i)
        EXPECT_TRUE(matches(to_host(results[i - 1]), filled(shape, i + 1))) << mode.name;
    }
  }
}

TEST(Buffers, OneThatIsMovedInIsReusedOnlyWhenThatIsSafe) {
  for (const Mode& mode : {jit_interpreted, jit_native}) {
    const detail::OptionsScope scope({.engine = mode.engine});
    const auto of_two = jit(plus_flipped);
    const auto of_one = jit([](const Array& x) { return plus_flipped(x, x); });
    for (const int length : {3, long_size}) {
      SCOPED_TRACE(testing::Message() << mode.name << ", length " << length);
      Host ramp = filled(length, 0);
      for (int i = 0; i < length; ++i) ramp.values[i] = i + 1;
      const Host level = filled(length, length + 1);

      Array x = to_array(ramp);
      EXPECT_TRUE(matches(to_host(of_two(Array(x), x)), level));
      EXPECT_TRUE(matches(to_host(of_two(Array(x), to_array(ramp))), level));
      EXPECT_TRUE(matches(to_host(x), ramp));

      Array twin = x;
      EXPECT_TRUE(matches(to_host(of_two(std::move(x), std::move(twin))), level));
      EXPECT_TRUE(matches(to_host(of_one(to_array(ramp))), level));
    }
  }
}

TEST(Threads, ShareAJittedFunctionButNoTracingState) {
  constexpr int thread_count = 8;
  const auto shared = jit(plus_one);
  const Array x = to_array(list({1, 2}));
  std::latch start(thread_count);
  const auto work = [&](int k) {
    const auto energy = [k](const Arrays& xs) { return k * sum(xs[0] * xs[0]); };
    const Function gradient = [&](const Arrays& xs) {
      return Arrays{gradients(energy, xs)[0],
                    jacfwd([&](const Array& y) { return energy({y}); })(xs[0])};
    };
    const Host expected = list({2.0 * k, 4.0 * k});
    start.arrive_and_wait();
    for (int i = 0; i < 1000; ++i) {
      ASSERT_TRUE(matches(to_host(shared(x)), list({2, 3})));
      const Arrays slopes = i % 100 == 0 ? jit_native.run(gradient, {x}) : gradient({x});
      for (const Array& found : slopes) ASSERT_TRUE(matches(to_host(found), expected));
    }
  };
  std::vector<std::jthread> threads;
  for (int k = 1; k <= thread_count; ++k) threads.emplace_back(work, k);
}

bool large_products_are_right() {
  const Array x = ones({512, 512}, f64);
  for (const Mode& mode : {eager_native, jit_native})
    for (const double entry : mode.run(as_function(OP(matmul(a, a))), {x})[0].to_vector<double>())
      if (entry != 512) return false;
  return true;
}

TEST(Fork, BothProcessesGoOnComputing) {
  const int threads = num_threads();
  set_num_threads(4);
  EXPECT_TRUE(large_products_are_right());

  std::fflush(nullptr);
  const pid_t child = fork();
  ASSERT_NE(child, -1);
  if (child == 0) {
    is_forked = true;
    alarm(120);  // turns a hang into a failure
    std::exit(large_products_are_right() ? 0 : 1);
  }
  EXPECT_TRUE(large_products_are_right());
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  set_num_threads(threads);
}

}  // namespace
}  // namespace cotan::test
