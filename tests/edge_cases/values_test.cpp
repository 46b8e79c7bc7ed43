// Values that careless rewrites, summation orders or machine instructions get wrong.
#include "edge_cases/checks.hpp"

#include <cotan/nn.hpp>

#include <cmath>

namespace cotan::test {
namespace {

constexpr Real int_min = -0x1p31, int_max = 0x1p31 - 1;

TEST(Floats, NoRewriteAssumesExactReals) {
  check_elements(OP(log(pow(a, b))), {number(0), number(0)}, number(0));
  check_elements(OP(a * 0), {number(inf)}, number(nan));
  check_elements(OP(a - a), {number(inf)}, number(nan));  // NOLINT(misc-redundant-expression)
  check_elements(OP(a / a), {number(inf)}, number(nan));  // NOLINT(misc-redundant-expression)
  check_elements(OP(log(exp(a))), {number(120, f32)}, number(inf, f32));
  check_elements(OP((a + 1e20) - 1e20), {number(1)}, number(0));
}

TEST(Floats, ZerosKeepTheirSign) {
  check_elements(OP(1 / (a + 0.0)), {number(-0.0)}, number(inf));
  check_elements(OP(1 / (a * 1.0)), {number(-0.0)}, number(-inf));
  check_elements(OP(1 / (0.0 - a)), {number(0)}, number(inf));
}

TEST(Floats, ConstantsKeepEveryBit) {
  check_elements(OP(bitcast_convert_type(a * (1.0 / 7), u32)), {number(1, f32)},
                 number(0x3e124925, u32));
  check_elements(OP(bitcast_convert_type(a * (0.1 + 0.2), u64)), {number(1)},
                 number(0x3fd3333333333334, u64));
  check_elements(OP(where(a > 2, a, -inf)), {number(1)}, number(-inf));
  check_elements(OP(where(a > 2, a, nan)), {number(1)}, number(nan));
}

TEST(Floats, NanPassesThroughComparingOps) {
  const Op of_argument[] = {OP(clip(a, 0, 1)), OP(maximum(a, 0)), OP(maximum(0, a)), OP(relu(a))};
  for (const Op& op : of_argument) {
    check_elements(op, {list({nan, 0.5})}, list({nan, 0.5}));
    const Op of_constant = [&](const Array& a, const Array&, const Array&) {
      return a + call(op, {nan});
    };
    check(of_constant, {number(1)}, number(nan));
  }
}

TEST(Floats, TheFirstNanIsTheExtreme) {
  const auto check_extremes = [](const Host& x, int first) {
    SCOPED_TRACE(describe(x) + " with NaN at " + std::to_string(first));
    check(OP(stack({max(a), min(a)})), {x}, filled(2, nan, x.dtype));
    check(OP(stack({argmax(a), argmin(a)})), {x}, filled(2, first, i32));
  };
  check_extremes(list({2, nan, 9}), 1);
  check(OP(a * max(array({2.0, nan, 9.0}))), {number(1)}, number(nan));
  check(OP(a * argmax(array({2.0, nan, 9.0}))), {number(1)}, number(1));
  for (const DType dtype : {f32, f64}) {
    for (const int first : {0, 7, 15, 16, 63, 64, 127, 128, 130}) {
      Host x = long_list(2, nan, {first, std::min(first + 9, 130)}, dtype);
      x.values[1] = inf;
      x.values[129] = -inf;
      check_extremes(x, first);
    }
  }
  Host threaded = filled(300'001, 2, f32);
  threaded.values[170'003] = threaded.values[300'000] = nan;
  check_extremes(threaded, 170'003);
}

TEST(Floats, ErfinvNearItsLimits) {
  check_elements(OP(erfinv(a)), {list({1 - 0x1p-50, 1e-20, 1, 1.5})},
                 list({5.686128441310391, 8.86226925452758e-21, inf, nan}));
  check_elements(OP(erfinv(a)), {number(1 - 0x1p-23, f32)}, number(3.7439212, f32));
}

TEST(Floats, SinesOfHugeAngles) {
  check_elements(OP(sin(a)), {number(0x1p35, f32)}, number(-0.64443035, f32));
  check_elements(OP(cos(a)), {number(0x1p35, f32)}, number(-0.76466301, f32));
  check_elements(OP(sin(a)), {number(0x1p80)}, number(-0.8582954304350271));
  check(OP(sin(a)), {long_list(1, 0x1p35, {21, 130}, f32)},
        long_list(std::sin(1.0), -0.64443035, {21, 130}, f32));
  check(OP(cos(a)), {long_list(1, 0x1p35, {21, 130}, f32)},
        long_list(std::cos(1.0), -0.76466301, {21, 130}, f32));
  check(OP(sin(a)), {long_list(1, 0x1p80, {21, 130})},
        long_list(std::sin(1.0), -0.8582954304350271, {21, 130}));
}

TEST(Scalars, APlainOneAdaptsAndAnArrayDoesNot) {
  check(OP(a * 0.25), {list({2, 4}, f32)}, list({0.5, 1}, f32));
  check(OP(a * 3), {list({2, 4}, i8)}, list({6, 12}, i8));
  check(OP(a * b), {list({2, 4}, f32), number(0.25)}, list({0.5, 1}));

  const auto times = jit([](const Array& x, const Array& s) { return x * s; });
  EXPECT_TRUE(matches(to_host(times(ones({2}, f32), 0.25)), filled(2, 0.25, f32)));
  EXPECT_TRUE(matches(to_host(times(ones({2}, i8), 3)), filled(2, 3, i8)));
  EXPECT_TRUE(matches(to_host(times(ones({2}, f32), scalar(0.25, f64))), filled(2, 0.25)));
}

TEST(EmptyArrays, ReduceToTheIdentity) {
  check(OP(sum(a)), {list({})}, number(0));
  check(OP(prod(a)), {list({})}, number(1));
  check(OP(mean(a)), {list({})}, number(nan));
  check(OP(matmul(a, b)), {filled({2, 0}, 1), filled({0, 3}, 1)}, filled({2, 3}, 0));
  check(OP(matmul(a, b)), {filled({35, 0}, 1), filled({0, 67}, 1)}, filled({35, 67}, 0));
}

TEST(EmptyArrays, HaveNoMaximum) {
  check(OP(max(a, 1)), {filled({0, 3}, 1)}, list({}));
  expect_error(OP(max(a, 0)), {zeros({0, 3})}, {"{0,3}"});
}

TEST(EmptyArrays, Broadcast) {
  check(OP(a + b), {filled({0, 1}, 1), filled({1, 4}, 1)}, filled({0, 4}, 0));
}

TEST(Sums, StayAccurateWhenLong) {
  const auto sums = [](const Arrays& x) {
    return Arrays{sum(x[0]), sum(x[0].reshape({-1, 2}), 0)};
  };
  for (const Mode& mode : every_mode) {
    // A tenth is quicker to interpret, and still far too long for a running sum.
    const int count = mode.engine == detail::EngineChoice::native ? 20'000'000 : 2'000'000;
    const Arrays results = mode.run(sums, {full({count}, 0.3, f32)});
    const Margin margin{.narrow = 1e-5};
    EXPECT_TRUE(matches(to_host(results[0]), number(0.3 * count, f32), margin)) << mode.name;
    EXPECT_TRUE(matches(to_host(results[1]), filled(2, 0.15 * count, f32), margin)) << mode.name;
  }
}

TEST(Sums, VarianceSurvivesALargeMean) {
  const Op layer_norm = OP((a - mean(a, -1, keepdims)) * rsqrt(var(a, -1, keepdims) + 1e-5));
  const Host x = list({30000, 30001, 30002, 30003}, f32);
  const Host normalised = list({-1.341635, -0.447212, 0.447212, 1.341635}, f32);
  for (const int length : {4, 128}) {
    check(OP(var(a)), {tiled(x, length)}, number(1.25, f32), {.narrow = 1e-5});
    check(layer_norm, {tiled(x, length)}, tiled(normalised, length), {.narrow = 1e-5});
  }
  const nn::LayerNorm<4> layer;
  check([&](Array a, Array, Array) { return device_put(layer, a.device())(a); }, {x}, normalised,
        {.narrow = 1e-5});
}

TEST(Integers, DivisionNeverTraps) {
  const std::vector<Host> operands = {list({9, -9, 0, int_min}, i32), list({0, 0, 0, -1}, i32)};
  check_elements(OP(floor_divide(a, b)), operands, list({0, 0, 0, int_min}, i32));
  check_elements(OP(mod(a, b)), operands, filled(4, 0, i32));
  check_elements(OP(floor_divide(a, 0) + mod(a, 0)), {operands[0]}, filled(4, 0, i32));
  check_elements(OP(floor_divide(a, -1) + mod(a, -1)), {operands[0]},
                 list({-9, 9, 0, int_min}, i32));
}

TEST(Integers, DivisionRoundsDown) {
  const std::vector<Host> operands = {list({-9, 9, -9}, i32), list({4, -4, -4}, i32)};
  check_elements(OP(floor_divide(a, b)), operands, list({-3, -3, 2}, i32));
  check_elements(OP(mod(a, b)), operands, list({3, -3, -1}, i32));
}

TEST(Integers, WrapOnOverflow) {
  check_elements(OP(a + 1), {number(int_max, i32)}, number(int_min, i32));
  check_elements(OP(a + 1 > a), {number(int_max, i32)}, number(false, bool_));
}

TEST(Integers, CastsFromFloatsSaturate) {
  for (const DType dtype : {f32, f64})
    check_elements(OP(a.astype(i32)), {list({nan, 3e10, -3e10, -2.7}, dtype)},
                   list({0, int_max, int_min, -2}, i32));
}

TEST(Indices, ANegativeOneWrapsOnce) {
  const Host x = list({10, 20, 30}), indices = list({-1, 0}, i32);
  check(OP(a({-1, 0})), {x}, list({30, 10}));
  check(OP(a(b)), {x, indices}, list({30, 10}));
  check(slope(OP(a(b))), {x, indices}, list({1, 0, 1}));
  check(OP(a(b)), {x, tiled(indices, long_size)}, tiled(list({30, 10}), long_size));
}

// The lanes that a vector's tail does not use would compute the index 100.
TEST(Indices, OnlyThoseThatExistAreChecked) {
  check(OP(a(b + 100)), {list({10, 20, 30}), filled(long_size, -99, i32)}, filled(long_size, 20));
}

TEST(Indices, OneOutOfRangeIsAnError) {
  const Array x = to_array(list({10, 20, 30}));
  expect_error(OP(a({5})), {x}, {"5", "3"});
  expect_error(OP(a.at({-7}).add(1)), {x}, {"-7", "3"});
  expect_error(OP(a(b)), {x, array({5})}, {"5", "3"});
  expect_error(OP(a.at(b).add(1)), {x, array({-7})}, {"-7", "3"});
  for (const int position : {0, 77, 130}) {
    const Array indices = to_array(long_list(1, -7, {position}, i32));
    expect_error(OP(sum(a(b))), {x, indices}, {"-7", "3"});
    expect_error(OP(a.at(b).add(1)), {x, indices}, {"-7", "3"});
  }
  EXPECT_TRUE(matches(to_host(x), list({10, 20, 30})));
}

TEST(Indices, AModeSaysWhatOneOutOfRangeDoes) {
  const Op clipped = OP(a.at(b).get({.mode = OutOfRange::clip}));
  const Op zero_filled = OP(a.at(b).get({.mode = OutOfRange::fill, .fill_value = 0}));
  const Op dropped = OP(a.at(b).add(1, {.mode = OutOfRange::drop}));
  for (const int copies : {1, 43}) {
    const Real n = copies;
    const std::vector<Host> operands = {list({10, 20, 30}),
                                        tiled(list({-1, 5, -7}, i32), 3 * copies)};
    check(clipped, operands, tiled(list({30, 30, 10}), 3 * copies));
    check(slope(clipped), operands, list({n, 0, 2 * n}));
    check(zero_filled, operands, tiled(list({30, 0, 0}), 3 * copies));
    check(slope(zero_filled), operands, list({0, 0, n}));
    check(dropped, operands, list({10, 20, 30 + n}));
    check(slope(OP(a.at(b).add(c, {.mode = OutOfRange::drop})), 2),
          {operands[0], operands[1], filled(3 * copies, 1)}, tiled(list({1, 0, 0}), 3 * copies));
  }
}

TEST(RandomNumbers, DependOnTheKeyAlone) {
  const auto [first, second] = random::split<2>(random::key(0));
  const Op draw = OP(random::uniform(Key{a}, {4}));
  const Host of_first = to_host(call(draw, {first.words}));
  const Host of_second = to_host(call(draw, {second.words}));
  expect_result(draw, {first.words}, of_first, {.narrow = 0});
  expect_result(draw, {second.words}, of_second, {.narrow = 0});
  for (int i = 0; i < 4; ++i) EXPECT_NE(of_first.values[i], of_second.values[i]);

  const auto jitted = jit([](const Key& key) { return random::uniform(key, {4}); });
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(matches(to_host(jitted(first)), of_first, {.narrow = 0}));
    EXPECT_TRUE(matches(to_host(jitted(second)), of_second, {.narrow = 0}));
  }
}

TEST(RandomNumbers, SplitKeysAreUncorrelated) {
  static constexpr int count = 100'000;
  const Key parent = random::key(0);
  const auto [first, second] = random::split<2>(parent);
  const Function draw = as_function(OP(random::normal(Key{a}, {count})));
  for (const Mode& mode : {eager_native, jit_native}) {
    SCOPED_TRACE(mode.name);
    std::vector<Host> draws;
    for (const Key& key : {parent, first, second})
      draws.push_back(to_host(mode.run(draw, {key.words})[0]));
    for (int i = 0; i < 3; ++i) {
      for (int j = i; j < 3; ++j) {
        Real total = 0;
        for (int k = 0; k < count; ++k) total += draws[i].values[k] * draws[j].values[k];
        EXPECT_NEAR(total / count, i == j ? 1 : 0, 0.02) << "streams " << i << " and " << j;
      }
    }
  }
}

}  // namespace
}  // namespace cotan::test
