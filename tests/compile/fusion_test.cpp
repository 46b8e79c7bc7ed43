// How many kernels a function takes, and how often it is compiled.
#include "backends/native.hpp"
#include "support/inspect.hpp"

namespace cotan::test {
namespace {

std::int64_t kernels_run(const Op& op, const Arrays& inputs) {
  return counted([&] { jit_native.run(as_function(op), inputs); }).kernels;
}

Array layer_norm(const Array& x, const Array& gain, const Array& bias) {
  const Array centred = x - mean(x, -1, keepdims);
  return gain * centred * rsqrt(mean(square(centred), -1, keepdims) + 1e-5) + bias;
}

TEST(Fusion, GeluIsOneKernel) {
  EXPECT_EQ(kernels_run(OP(gelu(a)), {wave({1000})}), 1);
  EXPECT_EQ(kernels_run(OP(gelu(a, {.approximate = false})), {wave({30, 50})}), 1);
}

TEST(Fusion, RowSoftmaxIsOneKernelWithNoTemporary) {
  for (const Shape& shape : {Shape{64, 100}, Shape{3, 100}, Shape{4, 5, 6, 33}, Shape{500, 10}}) {
    SCOPED_TRACE(to_string(shape));
    EXPECT_EQ(kernels_run(OP(softmax(a)), {wave(shape)}), 1);
    EXPECT_TRUE(program_of(as_function(OP(softmax(a))), {wave(shape)}).workspace.empty());
  }
}

TEST(Fusion, LayerNormIsOneKernel) {
  EXPECT_EQ(kernels_run(layer_norm, {wave({40, 96}), wave({96}), wave({96})}), 1);
  EXPECT_EQ(kernels_run(layer_norm, {wave({4, 10, 96}), wave({96}), wave({96})}), 1);
}

TEST(Fusion, AProductTakesItsBiasAndActivationAsAnEpilogue) {
  const Arrays layer{wave({40, 50}), wave({50, 60}), wave({60})};
  EXPECT_EQ(kernels_run(OP(relu(matmul(a, b) + c)), layer), 1);
  EXPECT_EQ(kernels_run(OP(gelu(matmul(a, b) + c)), layer), 1);
  EXPECT_TRUE(program_of(as_function(OP(gelu(matmul(a, b) + c))), layer).workspace.empty());
}

TEST(Fusion, WhatOnlyOneLaterLoopNeedsIsComputedThere) {
  const auto late = [](const Array& x, const Array& w, const Array&) {
    const Array hidden = matmul(x, w), decay = exp(-hidden);
    return matmul(hidden, w) * decay / (1 + decay);
  };
  const auto program = program_of(as_function(late), {wave({32, 32}), wave({32, 32})});
  EXPECT_EQ(program.workspace.at(0), 32 * 32 * 4);  // `hidden` alone
}

TEST(Fusion, AProductReadsATransposeInPlace) {
  EXPECT_EQ(kernels_run(OP(matmul(a.T(), b.T())), {wave({50, 40}), wave({60, 50})}), 1);
}

TEST(Fusion, TinyArraysNeedNoKernel) {
  EXPECT_EQ(kernels_run(OP(sum(matmul(a, a) * b)), {wave({3, 3}), wave({3})}), 0);
}

TEST(Fusion, EqualKernelsAreShared) {
  const auto layers = [](const Arrays& in) {
    Array x = in[0];
    for (std::size_t i = 1; i < in.size(); ++i) x = tanh(matmul(x, in[i]));
    return Arrays{x};
  };
  const auto program = program_of(layers, Arrays(6, wave({32, 32})));
  EXPECT_EQ(program.launch_count(), 5U);
  EXPECT_EQ(program.kernels.size(), 1U);
}

TEST(Fusion, KernelsThatDifferInOneConstantAreNotShared) {
  const auto scaled = [](const Arrays& in) {
    return Arrays{1 / (in[0] * 0.0), 1 / (in[1] * -0.0)};
  };
  const Arrays results = jit_native.run(scaled, {ones({20}), ones({20})});
  EXPECT_TRUE(matches(to_host(results[0]), filled({20}, inf, f32)));
  EXPECT_TRUE(matches(to_host(results[1]), filled({20}, -inf, f32)));
}

TEST(Compiles, ARepeatedJitCompilesNothing) {
  if (!detail::has_native_backend()) GTEST_SKIP() << "this build only interprets";
  const Array x = wave({123});
  static double factor = 1;  // a program that this process has not seen, on a repeated run too
  const auto f = [scale = ++factor](const Array& a) { return a * scale + 0.125; };
  EXPECT_EQ(counted([&] { (void)jit(f)(x); }).compiles, 1);
  EXPECT_EQ(counted([&] { (void)jit(f)(x); }).compiles, 0);
}

TEST(Compiles, OneEagerKernelServesManySizes) {
  const detail::OptionsScope scope({detail::EngineChoice::native});
  const auto run = [](std::int64_t rows, std::int64_t columns) {
    const Array x = to_array(filled({rows, columns}, 2, f32));
    EXPECT_TRUE(matches(to_host(sum(x * x, 1)), filled({rows}, 4.0L * columns, f32)));
  };
  run(5, 6);
  const auto run_many = [&] {
    for (std::int64_t rows = 5; rows < 400; rows += 37) run(rows, 2 * rows + 1);
  };
  EXPECT_EQ(counted(run_many).compiles, 0);
}

}  // namespace
}  // namespace cotan::test
