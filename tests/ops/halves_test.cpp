// f16 and bf16: their rounding, and that they are computed in f32. The op table covers each op.
#include "support/inspect.hpp"

#include <cmath>

namespace cotan::test {
namespace {

using Numbers = std::vector<double>;

Numbers numbers(const Array& x) { return x.to_vector<double>(); }

// The non-negative finite values in order, from the definition of the formats.
Numbers every_value(DType half) {
  const int fraction_bits = half == f16 ? 10 : 7, bias = half == f16 ? 15 : 127;
  Numbers values;
  for (int exponent = 0; exponent <= 2 * bias; ++exponent)
    for (int fraction = 0; fraction < 1 << fraction_bits; ++fraction)
      values.push_back(std::ldexp((exponent > 0 ? 1 : 0) + std::ldexp(fraction, -fraction_bits),
                                  std::max(exponent, 1) - bias));
  return values;
}

class EachHalf : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Halves, EachHalf, testing::Values(f16, bf16));

TEST_P(EachHalf, HoldTheValuesOfTheirFormat) {
  const Numbers values = every_value(GetParam());
  const Array halves = bitcast_convert_type(arange(values.size(), u16), GetParam());
  EXPECT_EQ(numbers(halves), values);
  for (const Mode& mode : {jit_interpreted, jit_native})
    EXPECT_EQ(numbers(mode.run(as_function(OP(-(-a).astype(f64))), {halves})[0]), values);
}

TEST_P(EachHalf, RoundToTheNearestAndATieToEven) {
  const DType half = GetParam();
  Numbers values = every_value(half), given, expected;
  values.push_back(2 * values.back() - values[values.size() - 2]);  // where infinity stands
  for (std::size_t i = 0; i + 1 < values.size(); ++i) {
    const double tie = (values[i] + values[i + 1]) / 2,
                 above = i + 2 == values.size() ? inf : values[i + 1];
    given.insert(given.end(), {std::nextafter(tie, 0), -tie, std::nextafter(tie, inf)});
    expected.insert(expected.end(), {values[i], i % 2 == 0 ? -values[i] : -above, above});
  }
  for (const Mode& mode : {jit_interpreted, jit_native})
    EXPECT_EQ(
        numbers(mode.run([&](auto& in) { return Arrays{in[0].astype(half)}; }, {array(given)})[0]),
        expected);
  for (std::size_t i = 0; i < given.size(); i += 7)
    ASSERT_EQ(scalar(given[i], half).item<double>(), expected[i]);

  const Host special = list({inf, -inf, nan, -0.0, 1e300, -1e-300});
  for (const DType from : {f32, f64})
    EXPECT_TRUE(matches(to_host(to_array(special).astype(from).astype(half).astype(f64)),
                        list({inf, -inf, nan, -0.0, inf, -0.0}), {.signed_zeros = true}));
}

TEST_P(EachHalf, PromoteAsInJax) {
  const DType half = GetParam();
  const Array x = ones({2}, half);
  EXPECT_EQ((x * 2.5).dtype(), half);
  EXPECT_EQ((x + ones({2}, i64)).dtype(), half);
  EXPECT_EQ((x + ones({2}, f32)).dtype(), f32);
  EXPECT_EQ((x + ones({2}, half == f16 ? bf16 : f16)).dtype(), f32);
  EXPECT_EQ(to_string(array({0.1, 2.5}, half)), "[0.1 2.5] [" + to_string(default_device()) + ' ' +
                                                    std::string(to_string(half)) + "{2}]");
  EXPECT_THROW(set_default_dtypes(half), Error);
}

TEST_P(EachHalf, AreAddedUpInF32) {
  const Array x = full({4096}, 256, GetParam());  // in a half, the sum would stall or overflow
  EXPECT_EQ(mean(x).item<double>(), 256);
  EXPECT_EQ(std_(x * (2 * (arange(4096) % 2) - 1)).item<double>(), 256);
  EXPECT_EQ(dot(x / 256, x / 256).item<double>(), 4096);
  EXPECT_EQ(cumsum(x / 256)(-1).item<double>(), 4096);
  EXPECT_EQ(zeros({2}, GetParam()).at(zeros({4096}, i32)).add(1)(0).item<double>(), 4096);
  EXPECT_EQ(arange(4097, GetParam())(-1).item<double>(), 4096);
}

TEST_P(EachHalf, GoThroughLoopsAndTheirTapes) {
  const auto cube = [](Array x) {
    using State = std::pair<Array, Array>;
    return while_loop([](State s) { return s.first < 2; },
                      [&](State s) { return State{s.first + 1, s.second * x}; }, State{0, x})
        .second;
  };
  const Array x = scalar(1.5, GetParam()), curvature = jit(grad(grad(cube)))(x);
  EXPECT_EQ(grad(cube)(x).item<double>(), 6.75);
  EXPECT_EQ(curvature.item<double>(), 9);
  EXPECT_EQ(curvature.dtype(), GetParam());
}

TEST_P(EachHalf, AreNotWidenedToBeMoved) {
  const auto update = [](const Arrays& in) { return Arrays{in[0].at(in[1]).set(in[0](3))}; };
  const Arrays inputs{zeros({1000, 64}, GetParam()), scalar(5)};
  EXPECT_EQ(to_string(graph_of(update, inputs)).find("f32"), std::string::npos);
}

}  // namespace
}  // namespace cotan::test
