// Which dtype a result has: typed arrays, weak scalars and the defaults.
#include "support/modes.hpp"

#include <thread>

namespace cotan::test {
namespace {

// `jax.numpy.promote_types`, with rows and columns in the order of `every_dtype`.
constexpr DType promoted[11][11] = {
    {bool_, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64},
    {i8, i8, i16, i32, i64, i16, i32, i64, f64, f32, f64},
    {i16, i16, i16, i32, i64, i16, i32, i64, f64, f32, f64},
    {i32, i32, i32, i32, i64, i32, i32, i64, f64, f32, f64},
    {i64, i64, i64, i64, i64, i64, i64, i64, f64, f32, f64},
    {u8, i16, i16, i32, i64, u8, u16, u32, u64, f32, f64},
    {u16, i32, i32, i32, i64, u16, u16, u32, u64, f32, f64},
    {u32, i64, i64, i64, i64, u32, u32, u32, u64, f32, f64},
    {u64, f64, f64, f64, f64, u64, u64, u64, u64, f32, f64},
    {f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f64},
    {f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64},
};

Array pair_of(DType dtype) { return to_array(list({1, 2}, dtype)); }

TEST(Promotion, TheTableIsThatOfJax) {
  for (int i = 0; i < 11; ++i)
    for (int j = 0; j < 11; ++j)
      EXPECT_EQ(promote_types(every_dtype[i], every_dtype[j]), promoted[i][j]) << i << ' ' << j;
}

TEST(Promotion, OperandsKeepTheirValuesInTheCommonDtype) {
  // As an unsigned value, -3 shows whether the top bit was taken for a sign.
  std::vector<Host> operands;
  for (const DType dtype : every_dtype) operands.push_back(list({-3, 0}, dtype));
  const auto every_sum = [](const Arrays& xs) {
    Arrays sums;
    for (const Array& a : xs)
      for (const Array& b : xs) sums.push_back(a + flip(b));
    return sums;
  };
  for (const Mode& mode : {eager_interpreted, jit_interpreted, jit_native}) {
    const Arrays sums = mode.run(every_sum, to_arrays(operands));
    for (int i = 0; i < 11; ++i)
      for (int j = 0; j < 11; ++j)
        EXPECT_TRUE(matches(to_host(sums[11 * i + j]),
                            list({operands[i].values[0], operands[j].values[0]}, promoted[i][j])))
            << mode.name << ": " << every_dtype[i] << " + " << every_dtype[j];
  }
}

TEST(Promotion, OpsOfSeveralArraysPromoteToo) {
  const Arrays mixed = {pair_of(u8), to_array(list({-1, 4}, i8))};
  expect_result(OP(where(a > 1, a, b)), mixed, list({-1, 2}, i16));
  expect_result(OP(concatenate({a, b})), mixed, list({1, 2, -1, 4}, i16));
  expect_result(OP(stack({a, b})), mixed, {i16, {2, 2}, {1, 2, -1, 4}});
  expect_result(OP(dot(a, b)), mixed, number(7, i16));
  expect_result(OP(a > b), mixed, list({1, 0}, bool_));
  expect_result(OP(matmul(a, b)), {pair_of(f32), pair_of(f64)}, number(5, f64));
}

TEST(WeakScalars, TakeTheDtypeOfAnArrayOfTheirKind) {
  for (const DType dtype : every_dtype) {
    const Array x = pair_of(dtype);
    EXPECT_EQ((x * true).dtype(), dtype);
    EXPECT_EQ((x * 2).dtype(), dtype == bool_ ? i32 : dtype);
    EXPECT_EQ((std::int64_t{2} * x).dtype(), dtype == bool_ ? i32 : dtype);
    EXPECT_EQ((x * x.size()).dtype(), dtype == bool_ ? i32 : dtype);
  }
  expect_result(OP(a * 0.5), {pair_of(f32)}, list({0.5, 1}, f32));
  expect_result(OP(a * 0.5F), {pair_of(f64)}, list({0.5, 1}, f64));
  expect_result(OP(a * 0.5), {pair_of(i16)}, list({0.5, 1}, f32));
  expect_result(OP(a * b), {pair_of(i8), 3}, list({3, 6}, i8));
}

TEST(WeakScalars, KeepSixtyFourBitsAmongThemselves) {
  expect_result(OP(a * (sqrt(b) + 1e-9)), {pair_of(f64), 4.0}, list({2 + 1e-9, 4 + 2e-9}));
  expect_result(OP(a * (b * b)), {pair_of(i64), 1 << 20}, list({0x1p40, 0x1p41}, i64));
  EXPECT_EQ((pair_of(f32) * (Array(0.1) + 0.2)).dtype(), f32);
  EXPECT_EQ((Array(0.1) + 0.2).item<double>(), 0.1 + 0.2);
}

TEST(WeakScalars, BecomeTheDefaultWhenStored) {
  EXPECT_EQ(Array(0.5).dtype(), f32);
  EXPECT_EQ(Array(3).dtype(), i32);
  EXPECT_EQ(Array(true).dtype(), bool_);
  expect_result(OP(stack({a, b})), {0.1, 2}, list({0.1, 2}, f32));
  expect_result(OP(where(a > 1, 1, 0)), {pair_of(f64)}, list({0, 1}, i32));
}

TEST(WeakScalars, MayBeAtTheLimitsOfTheDtype) {
  expect_result(OP(a + 127), {pair_of(i8)}, list({-128, -127}, i8));
  expect_result(OP(a + -128), {pair_of(i8)}, list({-127, -126}, i8));
  expect_result(OP(a + b), {pair_of(u8), 255}, list({0, 1}, u8));
  expect_result(OP(a + UINT64_MAX), {pair_of(u64)}, list({0, 1}, u64));
}

TEST(WeakScalars, MustFitTheDtype) {
  expect_error(OP(a + 128), {pair_of(i8)}, {"128", "i8"});
  expect_error(OP(a * -129), {pair_of(i8)}, {"-129", "i8"});
  expect_error(OP(a + -1), {pair_of(u32)}, {"-1", "u32"});
  expect_error(OP(a + 3'000'000'000), {pair_of(i32)}, {"3000000000", "i32"});
  expect_error(OP(a + UINT64_MAX), {pair_of(i64)}, {"i64"});
  expect_error(OP(a.at(0).set(256)), {pair_of(u8)}, {"256", "u8"});
  expect_error(OP(a + b), {pair_of(u8), 300}, {"300", "u8"});
}

TEST(Defaults, SetTheDtypeOfIndicesAndOfSumsOfSmallIntegers) {
  EXPECT_EQ(argmax(pair_of(f64)).dtype(), i32);
  EXPECT_EQ(sum(pair_of(i64)).dtype(), i64);
  const DefaultDtypes wide(i64);
  expect_result(OP(argmax(a)), {pair_of(f32)}, number(1, i64));
  expect_result(OP(sum(a)), {pair_of(i8)}, number(3, i64));
  expect_result(OP(sum(a)), {pair_of(u8)}, number(3, u64));
}

TEST(Defaults, ScopesNestAndBelongToOneThread) {
  {
    const DefaultDtypes outer(f64);
    {
      const DefaultDtypes inner(i64);
      EXPECT_EQ(default_float(), f64);
      EXPECT_EQ(default_int(), i64);
    }
    EXPECT_EQ(default_int(), i32);
    EXPECT_EQ(std::numeric_limits<Array>::epsilon().item<double>(), 0x1p-52);
    std::thread([] { EXPECT_EQ(zeros({1}).dtype(), f32); }).join();
  }
  EXPECT_EQ(default_float(), f32);
  EXPECT_EQ(std::numeric_limits<Array>::epsilon().item<double>(), 0x1p-23);
}

TEST(Defaults, MayBeSetForTheProcess) {
  set_default_dtypes(f64, i64);
  std::thread([] {
    EXPECT_EQ(scalar(1.0).dtype(), f64);
    EXPECT_EQ(scalar(1).dtype(), i64);
  }).join();
  set_default_dtypes(f32, i32);
  expect_error(OP(set_default_dtypes(u8), a), {1}, {"u8"});
  EXPECT_EQ(default_int(), i32);
}

Array slope_of(Array (*f)(const Array&, const Array&, const Array&), const Array& x) {
  return gradients([f](const Arrays& xs) { return sum(call(f, xs)); }, {x})[0];
}

TEST(Conversions, AGradientHasTheDtypeOfItsArgument) {
  expect_result(OP(slope_of(OP(square(a.astype(f64))), a)), {pair_of(f32)}, list({2, 4}, f32));
  expect_result(OP(slope_of(OP(square(a.astype(f32))), a)), {pair_of(f64)}, list({2, 4}));
  expect_result(OP(slope_of(OP(a * scalar(3, f64)), a)), {pair_of(f32)}, list({3, 3}, f32));
}

TEST(Conversions, IntegersAndStopGradientPassNoGradient) {
  expect_result(OP(slope_of(OP(a * a.astype(i32)), a)), {pair_of(f64)}, list({1, 2}));
  expect_result(OP(slope_of(OP(a * stop_gradient(a)), a)), {pair_of(f64)}, list({1, 2}));
}

}  // namespace
}  // namespace cotan::test
