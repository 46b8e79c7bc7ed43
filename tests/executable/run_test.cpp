// `compile`, and `run` on the caller's memory.
#include "backends/native.hpp"
#include "support/inspect.hpp"
#include "support/mallocs.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <thread>

namespace cotan::test {
namespace {

using Numbers = std::vector<double>;
using testing::IsSubstring;

constexpr double untouched = -777;

template <class F>
std::string error_of(const F& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}
#define EXPECT_ERROR(expression, part) \
  EXPECT_PRED_FORMAT2(IsSubstring, part, error_of([&] { (void)(expression); }))

std::pair<Array, Array> product_and_total(const Array& m, const Array& v) {
  return {matmul(m, v), sum(m)};
}

class Run : public testing::Test {
 protected:
  const Executable program = jit(product_and_total).compile(Spec{f64, {2, 3}}, Spec{f64, {3}});
  Numbers m{1, 2, 3, 4, 5, 6}, v{1, 10, 100}, product{untouched, untouched};
  double total = untouched;
};

TEST_F(Run, TakesContainersSpansScalarsAndArrays) {
  const double plain[3] = {1, 10, 100};
  program.run({std::span(m), plain}, {product, total});
  EXPECT_EQ(product, (Numbers{321, 654}));
  EXPECT_EQ(total, 21);
  program.run({2 * array(m, {2, 3}), v}, {std::span(product), total});
  EXPECT_EQ(product, (Numbers{642, 1308}));

  const auto mixed = jit([](Array rate, Array count, Array flag) {
                       return std::tuple{rate * 2, count + 1, !flag};
                     }).compile(Spec{f32, {}}, Spec{i64, {}}, Spec{bool_, {}});
  float rate = 0;
  std::int64_t count = 0;
  bool flag = false;
  mixed.run({1.5F, std::int64_t{1} << 40, false}, {rate, count, flag});
  EXPECT_EQ(std::tuple(rate, count, flag), std::tuple(3.0F, (std::int64_t{1} << 40) + 1, true));
}

TEST_F(Run, ReadsAndWritesStridedViews) {
  const Numbers by_columns{1, 4, 2, 5, 3, 6}, backwards{100, 10, 1};
  Numbers spaced(4, untouched);
  program.run({column_major(by_columns.data(), {2, 3}), strided(&backwards[2], {3}, {-1})},
              {strided(spaced.data(), {2}, {3}), total});
  EXPECT_EQ(spaced, (Numbers{321, untouched, untouched, 654}));
  program.run({strided(v.data(), {2, 3}, {0, 1}), v}, {product, total});
  EXPECT_EQ(product, (Numbers{10101, 10101}));

  Numbers out(6);
  jit([](Array a) { return -a; })
      .compile(Spec{f64, {2, 3}})
      .run({row_major(m.data(), {2, 3})}, {column_major(out.data(), {2, 3})});
  EXPECT_EQ(out, (Numbers{-1, -4, -2, -5, -3, -6}));
}

TEST_F(Run, TakesNoMatrixWhoseOrderItCannotKnow) {
  struct Matrix {
    [[nodiscard]] double* data() const { return nullptr; }
    [[nodiscard]] std::size_t size() const { return 0; }
  };
  EXPECT_FALSE(
      (std::is_constructible_v<Input, Matrix&> || std::is_constructible_v<Output, Matrix&>));
  EXPECT_FALSE(detail::NumberRange<Matrix>);
}

TEST_F(Run, WritesOutputsThatInterleave) {
  Numbers pairs(6);
  jit([](Array a) { return std::pair{a + 1, -a}; })
      .compile(Spec{f64, {3}})
      .run({v}, {strided(pairs.data(), {3}, {2}), strided(&pairs[1], {3}, {2})});
  EXPECT_EQ(pairs, (Numbers{2, -1, 11, -10, 101, -100}));
}

TEST_F(Run, SkipsANullOutputAndTheWorkForIt) {
  program.run({m, v}, {nullptr, total});
  EXPECT_EQ(total, 21);
  program.run({m, v}, {product, std::span<double>()});
  EXPECT_EQ(product, (Numbers{321, 654}));
  program.run({m, v}, {row_major<double>(nullptr, {2}), nullptr});

  const Executable large = jit([](Array a) { return std::pair{a(0), exp(a)}; }).compile(wave({99}));
  const Array x = wave({99});
  float first = 0;
  EXPECT_EQ(counted([&] { large.run({x}, {first, nullptr}); }).kernels, 0);
  EXPECT_EQ(first, x(0).item<float>());
}

TEST_F(Run, SkipsAnySetOfManyOutputs) {
  constexpr int count = 70;
  const Executable many = jit([](Array a) {
                            Arrays multiples;
                            for (int i = 0; i < count; ++i) multiples.push_back(a * i);
                            return multiples;
                          }).compile(Spec{f64, {}});
  for (int period = 2; period < 24; ++period) {
    Numbers results(count, untouched), expected = results;
    std::vector<Output> outputs(count, nullptr);
    for (int i = period % 2; i < count; i += period) {
      outputs[i] = results[i];
      expected[i] = 3 * i;
    }
    const double three = 3;
    many.run(std::array{Input(three)}, outputs);
    EXPECT_EQ(results, expected);
  }
}

TEST_F(Run, GivesBackInputsConstantsAndRepeats) {
  const Array table = array(Numbers{7, 8, 9});
  const auto f = [&](Array a) { return Arrays{a, table, a * table, a * table}; };
  Numbers a(3), b(3), c(3), d(3);
  jit(f).compile(Spec{f64, {3}}).run({v}, {a, b, c, d});
  EXPECT_EQ((std::array{a, b, c, d}), (std::array{v, Numbers{7, 8, 9}, Numbers{7, 80, 900}, c}));
}

TEST_F(Run, LeavesItsInputsAloneAndKeepsWithinItsOutputs) {
  for (const std::size_t n : {1, 7, 33}) {
    // Both start off every vector boundary.
    Numbers in(n + 1, 2), out(n + 2, untouched), expected(n + 2, 4);
    jit([](Array a) { return a.at(0).set(3.0) * a; })
        .compile(Spec{f64, {n}})
        .run({std::span(in).subspan(1)}, {std::span(out).subspan(1, n)});
    expected.front() = expected.back() = untouched;
    expected[1] = 6;
    EXPECT_EQ(out, expected);
    EXPECT_EQ(in, Numbers(n + 1, 2));
  }
}

TEST_F(Run, RefusesBadBuffersBeforeItWrites) {
  Numbers empty;
  std::vector<float> narrow(2);
  EXPECT_ERROR(program.run({m}, {product, total}), "needs 2 inputs and 2 outputs");
  EXPECT_ERROR(program.run({m, v}, {product}), "was given 2 and 1");
  EXPECT_ERROR(program.run({v, v}, {product, total}), "input 0 must be f64{2,3}, not 3 elements");
  EXPECT_ERROR(program.run({row_major(m.data(), {3, 2}), v}, {product, total}), "not f64{3,2}");
  EXPECT_ERROR(program.run({m, v}, {narrow, total}), "not 2 elements of f32");
  EXPECT_ERROR(program.run({m, v}, {product, empty}), "output 1 must be f64{}");
  EXPECT_ERROR(program.run({m, row_major<double>(nullptr, {3})}, {product, total}), "is null");
  EXPECT_ERROR(program.run({m, strided(v.data(), {3}, {1, 1})}, {product, total}), "input 1");
  EXPECT_ERROR(program.run({m, v}, {strided(product.data(), {2}, {0}), total}), "in one place");
  EXPECT_ERROR(program.run({m, v}, {product, product[1]}), "outputs 0 and 1 overlap");
  EXPECT_ERROR(program.run({m, v}, {product, v[2]}), "output 1 overlaps input 1");
  EXPECT_ERROR(program.run({m}, {total}), "run_test.cpp:" + std::to_string(__LINE__));
  EXPECT_EQ(product, Numbers(2, untouched));
  EXPECT_EQ(total, untouched);
  EXPECT_EQ(v, (Numbers{1, 10, 100}));
}

TEST_F(Run, WorksInPlaceWithLeave) {
  jit([](Array a) { return flip(a) + a(0); })
      .compile(Spec{f64, {3}}, CompileOptions{.allow_overlap = true})
      .run({v}, {v});
  EXPECT_EQ(v, (Numbers{101, 11, 2}));
}

TEST_F(Run, HasAFormThatGivesAStatus) {
  static_assert(noexcept(program.try_run(std::span<const Input>(), std::span<const Output>())));
  EXPECT_TRUE(program.try_run({m, v}, {product, total}));
  const Status refused = program.try_run({v, v}, {product, total});
  EXPECT_EQ(refused.code(), Status::Code::bad_buffers);
  EXPECT_PRED_FORMAT2(IsSubstring, "input 0 must be", refused.message());

  const auto pick = jit([](Array a, Array i) { return a(i); }).compile(array(v), scalar(0));
  const Status failed = pick.try_run({v, 3}, {total});
  EXPECT_EQ(failed.code(), Status::Code::failed);
  EXPECT_PRED_FORMAT2(IsSubstring, "index 3 is out of range", failed.message());
  EXPECT_TRUE(pick.try_run({v, 2}, {total}));
  EXPECT_EQ(total, 100);
}

// Its gradient takes kernels, a workspace, maths and a tape of unknown length.
Array busy(const Array& x) {
  const Array doubled =
      while_loop([](Array y) { return y < 1e30; }, [](Array y) { return 2 * y; }, x(0));
  return log(doubled) + sum(softmax(x) * x);
}

class WarmRun : public testing::TestWithParam<double> {
 protected:
  void run() {
    program.run({x}, {value, slope});
    program.run({strided(&x.back(), {size}, {-1})}, {value, nullptr});
  }

  static constexpr int size = 100'000;
  const Executable program =
      jit(value_and_grad(busy))
          .compile(Spec{f64, {size}}, CompileOptions{.threads = 1, .budget_seconds = GetParam()});
  Numbers x = Numbers(size, 1), slope = x;
  double value = 0;
};
INSTANTIATE_TEST_SUITE_P(OnEachEngine, WarmRun, testing::Values(10, 0));

TEST_P(WarmRun, AllocatesNothing) {
  if (!can_count_mallocs()) GTEST_SKIP() << "malloc cannot be replaced in this build";
  run();
  EXPECT_EQ(counted([&] { EXPECT_EQ(mallocs_in([&] { run(); }), 0); }).buffers, 0);
  EXPECT_NEAR(value, 100 * std::log(2) + 1, 1e-9);
  EXPECT_NEAR(slope[0], 1 + 1.0 / size, 1e-9);
}

TEST_P(WarmRun, MakesNoSystemCall) {
  if (!can_count_mallocs()) GTEST_SKIP() << "a sanitizer makes calls of its own";
  constexpr int no_seccomp = 3;
  const pid_t child = fork();
  if (child == 0) {
    run();
    // From here on, any call but read, write and exit ends the process.
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) _exit(no_seccomp);
    run();
    syscall(SYS_exit, 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  if (WIFEXITED(status) && WEXITSTATUS(status) == no_seccomp) GTEST_SKIP() << "there is no seccomp";
  EXPECT_EQ(status, 0);
}

TEST(ManyThreads, RunOneProgramAtOnce) {
  const Executable program = jit(value_and_grad(busy)).compile(Spec{f64, {50}});
  std::vector<std::jthread> threads;
  for (int t = 0; t < 4; ++t)
    threads.emplace_back([&, t] {
      const double start = std::ldexp(1, t);
      Numbers x(50, start), slope(50);
      for (int i = 0; i < 500; ++i) {
        double value = 0;
        program.run({x}, {value, i % 2 == 0 ? Output(slope) : nullptr});
        ASSERT_NEAR(value, 100 * std::log(2) + start, 1e-12);
        ASSERT_NEAR(slope[0], 1 / start + 0.02, 1e-12);
      }
    });
}

struct Line {
  Array slope, offset;
};

TEST(Compiled, IsAFunctionOfTrees) {
  const auto f = jit([](const Line& line, Array x, int power) {
    return Line{pow(x, power) * line.slope, line.offset};
  });
  const Line line{scalar(2.0), scalar(1.0)};
  const auto compiled = f.compile(line, Spec{f32, {2}}, 3);
  const auto used = counted([&] {
    EXPECT_TRUE(array_equal(compiled(line, array({1.0, 2.0}), 3).slope, array({2.0, 16.0})));
  });
  EXPECT_EQ(used.compiles, 0);
  EXPECT_EQ(compiled.input_specs().size(), 3U);
  EXPECT_ERROR(compiled(line, ones({2}), 4), "other static values");
  EXPECT_ERROR(compiled(line, ones({3}), 3), "input 2 must be f32{2}, not f32{3}");
  EXPECT_ERROR(grad([&](Array x) { return sum(compiled(line, x, 3).slope); })(ones({2})),
               "cannot be traced");
  EXPECT_ERROR(f.compile(line, ones({2}), 3, CompileOptions{.threads = 0}), "at least 1");
  EXPECT_ERROR(f.compile(line, ones({2}), 3, CompileOptions{.budget_seconds = nan}), "0 or more");
}

TEST(Compiled, IsInterpretedWhereCompilingWouldPassTheBudget) {
  const auto f = jit([](Array x) {
    for (int i = 0; i < 40; ++i) x = sin(x) - mean(x);
    return x;
  });
  const Array x = wave({50}, 0, f64);
  const auto thrifty = f.compile(x, CompileOptions{.budget_seconds = 0.01});
  EXPECT_EQ(thrifty.engine(), Engine::interpreter);
  EXPECT_EQ(thrifty.assembly(), "");
  const auto usual = f.compile(x);
  EXPECT_EQ(usual.engine(), detail::has_native_backend() ? Engine::native : Engine::interpreter);
  EXPECT_TRUE(matches(to_host(thrifty(x)), to_host(usual(x)), {.floor = 1}));
}

TEST(Compiled, ShowsItsForms) {
  const auto f = jit([](Array x) { return sum(exp(matmul(x, x))); }).compile(Spec{f32, {"n", "n"}});
  EXPECT_PRED_FORMAT2(IsSubstring, "exp", to_string(f.graph()));
  EXPECT_PRED_FORMAT2(IsSubstring, "launch", f.loops());
  EXPECT_GE(f.kernel_count(), 1U);
  EXPECT_FALSE(f.workspace_bytes().is_constant());

  const auto root = jit([](Array x) { return sqrt(x); }).compile(Spec{f64, {}});
  EXPECT_EQ(root.kernel_count(), 0U);
  EXPECT_EQ(root.workspace_bytes(), Dim(0));
  EXPECT_EQ(root.assembly().find("sqrt") != std::string::npos, detail::has_native_backend());
}

}  // namespace
}  // namespace cotan::test
