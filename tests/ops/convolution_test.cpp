// Convolution against plain loops over many geometries, its memory, and its errors.
#include "support/inspect.hpp"
#include "transforms/simplify.hpp"

#include <cotan/convolution.hpp>

#include <random>

namespace cotan::test {
namespace {

struct Geometry {
  std::int64_t size, window, stride, dilation, spread, before, after, groups, channels, features;
};

// The result for "NWC,WIO,NWC", and the gradients of half its sum of squares.
std::vector<Host> by_definition(const Geometry& g, const Host& x, const Host& kernel) {
  const std::int64_t reach =
      (g.size - 1) * g.spread + g.before + g.after - (g.window - 1) * g.dilation;
  const std::int64_t batch = x.shape[0], steps = reach < 0 ? 0 : reach / g.stride + 1,
                     features = g.groups * g.features;
  Host y = filled({batch, steps, features}, 0), dx = filled(x.shape, 0),
       dw = filled(kernel.shape, 0);
  for (const bool is_backward : {false, true})
    for (std::int64_t at = 0; at < std::ssize(y.values); ++at)
      for (std::int64_t k = 0; k < g.window; ++k) {
        const std::int64_t f = at % features, step = at / features % steps,
                           n = at / features / steps;
        const std::int64_t place = step * g.stride + k * g.dilation - g.before;
        if (place < 0 || place % g.spread != 0 || place / g.spread >= g.size) continue;
        for (std::int64_t c = 0; c < g.channels; ++c) {
          const std::int64_t i = ((n * g.size + place / g.spread) * g.groups + f / g.features) *
                                     g.channels +
                                 c,
                             j = (k * g.channels + c) * features + f;
          if (!is_backward) y.values[at] += x.values[i] * kernel.values[j];
          if (is_backward) dx.values[i] += y.values[at] * kernel.values[j];
          if (is_backward) dw.values[j] += y.values[at] * x.values[i];
        }
      }
  return {y, dx, dw};
}

TEST(Convolution, MatchesItsDefinition) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) {
    return low + std::int64_t(random() % (high - low + 1));
  };
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const bool is_large = trial % 15 == 0;
    const Geometry g{is_large ? between(100, 150) : between(1, 12),
                     between(1, 5),
                     between(1, 3),
                     between(1, 2),
                     between(1, 3),
                     between(-3, 6),
                     between(-3, 6),
                     between(1, 2),
                     is_large ? between(9, 70) : between(1, 3),
                     is_large ? between(4, 40) : between(1, 3)};
    const Arrays inputs{wave({between(1, 4), g.size, g.groups * g.channels}, 1, f64),
                        wave({g.window, g.channels, g.groups * g.features}, 2, f64)};
    const auto f = [&](const Arrays& in) {
      return conv(in[0], in[1],
                  {.strides = g.stride,
                   .padding = {{g.before, g.after}},
                   .dilation = g.dilation,
                   .input_dilation = g.spread,
                   .groups = g.groups,
                   .layout = "NWC,WIO,NWC"});
    };
    const auto all_three = [&](const Arrays& in) {
      Arrays results = gradients([&](const Arrays& at) { return sum(square(f(at))) / 2; }, in);
      results.insert(results.begin(), f(in));
      return results;
    };
    const std::vector<Host> expected = by_definition(g, to_host(inputs[0]), to_host(inputs[1]));
    const Arrays results = (is_large ? jit_native : jit_interpreted).run(all_three, inputs);
    for (std::size_t i = 0; i < 3; ++i)
      ASSERT_TRUE(matches(to_host(results[i]), expected[i], {.floor = 1e3})) << i;
  }
}

// As PyTorch defines it: the transpose of a convolution is the gradient of its input.
TEST(Convolution, HasATransposeInGroups) {
  const Array x = wave({2, 4, 12}, 1, f64), kernel = wave({6, 2, 3}, 2, f64),
              y = wave({2, 6, 6}, 3, f64);
  const auto against_y = [&](Array at) {
    return sum(conv(at, kernel, {.strides = 2, .padding = 1, .groups = 2}) * y);
  };
  const ConvTransposeOptions options{.strides = 2,
                                     .padding = {{1, 2}},
                                     .groups = 2,
                                     .transpose_kernel = true,
                                     .layout = "NCW,OIW,NCW"};
  EXPECT_TRUE(allclose(conv_transpose(y, kernel, options), grad(against_y)(x)));
}

TEST(Convolution, GivesTheSameWithItsChannelsFirstOrLast) {
  for (const DType dtype : {f32, f64})
    for (const int stride : {1, 2}) {
      const Array x = wave({2, 70, 13, 23}, 0, dtype), kernel = wave({14, 35, 3, 3}, 1, dtype);
      const Array x_last = moveaxis(x, 1, -1), kernel_last = transpose(kernel, {2, 3, 1, 0});
      ConvOptions options{.strides = stride, .padding = 1, .groups = 2, .layout = "NHWC,HWIO,NHWC"};
      const Host expected = to_host(moveaxis(conv(x_last, kernel_last, options), -1, 1));
      options.layout = {};
      const Function first = [&](const Arrays& in) { return Arrays{conv(in[0], in[1], options)}; };
      for (const Mode& mode : {jit_interpreted, jit_native})
        EXPECT_TRUE(matches(to_host(mode.run(first, {x, kernel})[0]), expected,
                            {.narrow = 1e-5, .floor = 10}));
      EXPECT_EQ(to_string(detail::simplify(graph_of(first, {x, kernel}), true)).find("transpose"),
                std::string::npos);
    }
}

TEST(Convolution, MakesNoMatrixOfPatches) {
  const auto loss = [](Array x, Array kernel) {
    return sum(square(conv(x, kernel, {.padding = 3, .layout = "NHWC,HWIO,NHWC"})));
  };
  const Spec x{f32, {8, 64, 64, 32}}, kernel{f32, {7, 7, 32, 32}};
  const auto program =
      jit(grad<0, 1>(loss)).compile(x, kernel, CompileOptions{.budget_seconds = 0});
  EXPECT_LT(program.workspace_bytes(), 5 * 4 * x.shape.count());  // the patches are 49 inputs
}

TEST(Convolution, TakesNamedSizes) {
  const auto loss = [](Array x, Array kernel) {
    const Array y = conv(x, kernel, {.strides = 2, .padding = "SAME"});
    return sum(square(max_pool(y, 3, {.strides = 1, .padding = 1})));
  };
  const auto slopes = jit(grad<0, 1>(loss));
  const Array kernel = wave({6, 3, 3}, 1, f64);
  const auto program = slopes.compile(Spec{f64, {"batch", 3, 2 * Dim("half")}}, kernel);
  for (const Shape& shape : {Shape{1, 3, 2}, Shape{5, 3, 38}, Shape{0, 3, 4}}) {
    const Array x = wave(shape, 0, f64);
    const auto [dx, dw] = program(x, kernel);
    const auto [expected_dx, expected_dw] = grad<0, 1>(loss)(x, kernel);
    EXPECT_TRUE(allclose(dx, expected_dx) && allclose(dw, expected_dw));
  }
  EXPECT_THROW((void)slopes.compile(Spec{f64, {1, 3, "odd or even"}}, kernel), Error);
}

TEST(Convolution, RefusesWhatDoesNotFit) {
  const Arrays in{ones({2, 4, 5, 5}), ones({6, 4, 3, 3})};
  const auto refuses = [&](const Op& op, const std::string& part,
                           Location at = Location::current()) {
    expect_error(eager_interpreted, op, in, {part}, at);
  };
  refuses(OP(conv(a(0, 0), b)), "1 to 3 spatial axes, not f32{5,5}");
  refuses(OP(conv(a, b(0))), "equal ranks");
  refuses(OP(conv(a, b, {.groups = 2})), "needs 8 channels for this kernel, and has 4");
  refuses(OP(conv(a, b, {.groups = 4})), "cannot share 6 features among 4 groups");
  refuses(OP(conv(a, b, {.groups = 0})), "at least 1 group");
  refuses(OP(conv(a, b, {.strides = 0})), "its strides to be from 1");
  refuses(OP(conv(a, b, {.strides = {1, 1, 1}})), "3 entries for its strides");
  refuses(OP(conv(a, b, {.padding = INT64_MAX})), "its padding to be from");
  refuses(OP(conv(a, b, {.padding = "full"})), "not \"full\"");
  refuses(OP(conv(a, b, {.layout = "NHWC"})), "three parts");
  refuses(OP(conv(a, b, {.layout = "NCHX,OIHW,NCHW"})), "not \"NCHX\"");
  refuses(OP(conv(a, b, {.layout = "NCHH,OIHH,NCHH"})), "4 different letters");
  refuses(OP(conv(a, b(all, all, slice(0, 0)))), "sizes of at least 1");
  refuses(OP(max_pool(a, 0)), "its window to be from 1");
  refuses(OP(avg_pool(a, 2, {.layout = "HWC"})), "not \"HWC\"");
}

}  // namespace
}  // namespace cotan::test
