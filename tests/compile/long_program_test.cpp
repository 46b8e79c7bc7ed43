// Programs of very many scalar ops. No pass may recurse along one, and no function may grow with
// it.
#include "compile/pipeline.hpp"
#include "support/inspect.hpp"

#include <pthread.h>

#include <algorithm>
#include <cmath>

namespace cotan::test {
namespace {

void on_small_stack(std::function<void()> action) {
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{512} << 10);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &action), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

auto many_small_steps(int steps) {
  return value_and_grad([steps](const Array& x) {
    Array y = x;
    for (int i = 0; i < steps; ++i) y = y + x * 0x1p-20;
    return y;
  });
}

template <class F>
void expect_sum_of_steps(const F& f, int steps) {
  const auto [value, slope] = f(scalar(1, f64));
  EXPECT_EQ(value.template item<double>(), 1 + steps * 0x1p-20);
  EXPECT_EQ(slope.template item<double>(), 1 + steps * 0x1p-20);
}

TEST(LongPrograms, AreDifferentiatedOnASmallStack) {
  on_small_stack([] { expect_sum_of_steps(many_small_steps(1000000), 1000000); });
}

TEST(LongPrograms, AreCompiledOnASmallStack) {
  on_small_stack([] { expect_sum_of_steps(jit(many_small_steps(100000)), 100000); });
}

// Each value is used twice, so inlining them all would take exponential time.
Function butterflies(int steps) {
  return [steps](Arrays in) {
    for (int i = 0; i < steps; ++i) in = {in[0] + in[1], in[0] - in[1]};
    return in;
  };
}

TEST(LongPrograms, ComputeSharedValuesOnce) {
  for (const Shape& shape : {Shape{}, Shape{50}})
    for (const int steps : {200, 400}) {
      const Arrays inputs = to_arrays({filled(shape, 3), filled(shape, 1)});
      const Arrays results = jit_native.run(butterflies(steps), inputs);
      EXPECT_TRUE(matches(to_host(results[0]), filled(shape, std::ldexp(3, steps / 2))));
      EXPECT_TRUE(matches(to_host(results[1]), filled(shape, std::ldexp(1, steps / 2))));
    }
}

TEST(LongPrograms, AreCutIntoBoundedFunctions) {
  auto program = detail::lower_and_fuse(graph_of(butterflies(4000), {wave({}), wave({})}), {});
  detail::prepare_for_cpu(program, {detail::Isa::baseline});  // where LLVM compiles them
  EXPECT_GE(program.kernels.size(), 4U);
  EXPECT_LT(program.host.instrs.size(), 100U);
  for (const auto& kernel : program.kernels) EXPECT_LT(kernel.instrs.size(), 2100U);
}

TEST(LongPrograms, InALoopSaveTheirScalarsTogether) {
  const auto power = [](const Array& x) {
    const auto step = [&](const Array& /*i*/, Array y) {
      for (int k = 0; k < 200; ++k) y = y * x;
      return y;
    };
    return fori_loop(0, 5, step, x);
  };
  const Function slopes = [&](const Arrays& in) {
    return Arrays{grad(power)(in[0]), grad(grad(power))(in[0])};
  };
  const Arrays one{scalar(1, f64)}, results = jit_native.run(slopes, one);
  EXPECT_EQ(results[0].item<double>(), 1001);
  EXPECT_EQ(results[1].item<double>(), 1001 * 1000);
  EXPECT_LT(count_in_host(program_of(slopes, one), detail::loops::Op::allocate), 60U);
}

// Each maths function is inlined, and a kernel takes more than linear time to compile.
void expect_bounded_kernels(const Function& f, const Arrays& inputs) {
  const auto program = program_of(f, inputs);
  for (const auto& kernel : program.kernels)
    EXPECT_LE(std::ranges::count(kernel.instrs, detail::loops::Op::math, &detail::loops::Instr::op),
              60);
  EXPECT_TRUE(allclose(jit_interpreted.run(f, inputs)[0], eager_interpreted.run(f, inputs)[0]));
}

TEST(LongPrograms, OfMathsOnArraysAreCutIntoBoundedKernels) {
  const auto chain = [](Arrays in) {
    for (int i = 0; i < 500; ++i) in[0] = cos(in[0]);
    return in;
  };
  expect_bounded_kernels(chain, {wave({50}, 0, f64)});

  const auto tree = [](Arrays in) {
    for (std::size_t i = 0; i + 1 < in.size(); i += 2) in.push_back(cos(in[i]) + in[i + 1]);
    return Arrays{in.back()};
  };
  expect_bounded_kernels(tree, Arrays(512, wave({50}, 0, f64)));
}

// Values of several types cross the cuts, between kernels, branches, checks and updates.
Arrays mixed_scalar_work(const Arrays& in) {
  Array table = in[0], position = in[1], total = in[0](0);
  Arrays totals;
  for (int i = 0; i < 300; ++i) {
    const Array is_large = total > 20;
    position = (position * 5 + 3) % 31;
    total = where(is_large, total - 20, total + table(position));
    table = table.at(position).set(total);
    totals.push_back(total);
    if (i == 100) table = table.at(position + 9).add(totals[3], {.mode = OutOfRange::drop});
    if (i == 200) table = where(is_large, table, flip(table)) + totals[5];
  }
  return {table, position, stack(totals)};
}

TEST(LongPrograms, KeepTheirMeaningWhenCut) {
  const Arrays inputs{arange(31, f64), scalar(2)};
  const Arrays expected = eager_interpreted.run(mixed_scalar_work, inputs);
  const Arrays actual = jit_native.run(mixed_scalar_work, inputs);
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(matches(to_host(actual[i]), to_host(expected[i])));
}

TEST(LongPrograms, ReportAFailedCheckWhenCut) {
  const auto long_way = [](const Array& i) { return butterflies(600)({i, i})[0] + i; };
  const Op op = [&](auto& a, auto& b, auto&) { return a(long_way(b)); };
  try {
    jit_native.run(as_function(op), {wave({5}), scalar(77)});
    ADD_FAILURE() << "there was no error";
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "index 77 is out of range", error.what());
  }
}

}  // namespace
}  // namespace cotan::test
