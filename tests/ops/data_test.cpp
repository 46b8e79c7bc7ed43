// Getting data into arrays, and out of them as numbers or as text.
#include "support/modes.hpp"

#include <array>
#include <sstream>

namespace cotan::test {
namespace {

#define EXPECT_HOLDS(x, ...) EXPECT_TRUE(matches(to_host(x), __VA_ARGS__, {.narrow = 0, .wide = 0}))

TEST(Creation, BracesTakeTheDefaultDtypeOfTheirWidestKind) {
  EXPECT_HOLDS(array({true, false}), list({1, 0}, bool_));
  EXPECT_HOLDS(array({true, 2}), list({1, 2}, i32));
  EXPECT_HOLDS(array({1, 0.1}), list({1, 0.1}, f32));
  EXPECT_HOLDS(array({1, 0.1}, f64), list({1, 0.1}));
  EXPECT_HOLDS(array({UINT64_MAX, 1}, u64), list({UINT64_MAX, 1}, u64));
  const DefaultDtypes wide(f64, i64);
  EXPECT_HOLDS(array({0.1, 2}), list({0.1, 2}));
  EXPECT_HOLDS(array({1, 2}), list({1, 2}, i64));
}

TEST(Creation, BracesGiveTheShape) {
  EXPECT_HOLDS(array(7), number(7, i32));
  EXPECT_HOLDS(array({7}), list({7}, i32));
  EXPECT_HOLDS(array({{1}, {2}}), {i32, {2, 1}, {1, 2}});
  EXPECT_HOLDS(array({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}),
               {i32, {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}});
}

TEST(Creation, TypedDataIsCopiedAndKeepsItsDtype) {
  std::vector<double> data = {1, 2, 3, 4, 5, 0.1};
  const Array matrix = array(data, {-1, 3});
  data[0] = 9;
  EXPECT_HOLDS(matrix, {f64, {2, 3}, {1, 2, 3, 4, 5, 0.1}});
  const std::int16_t shorts[] = {-1, 2};
  EXPECT_HOLDS(array(shorts), list({-1, 2}, i16));
  EXPECT_HOLDS(array(std::span(shorts, 1), {}), number(-1, i16));
  EXPECT_HOLDS(array(std::array<std::uint8_t, 2>{200, 1}), list({200, 1}, u8));
  EXPECT_HOLDS(array(std::vector<bool>{true, false}), list({1, 0}, bool_));
  EXPECT_HOLDS(array(std::vector<double>()), list({}));
}

TEST(Creation, AScalarIsTyped) {
  EXPECT_HOLDS(scalar(0.1), number(0.1, f32));
  EXPECT_HOLDS(scalar(0.1, f64), number(0.1));
  EXPECT_HOLDS(scalar(2) * ones({1}, i8), list({2}, i32));
}

TEST(Creation, RangesMayBeEmptyAndLinspaceEndsExactly) {
  EXPECT_HOLDS(arange(0), list({}, i32));
  EXPECT_HOLDS(arange(Dim(3)), list({0, 1, 2}, i32));
  EXPECT_HOLDS(linspace(0, 1, 0), list({}, f32));
  EXPECT_HOLDS(linspace(0.1, 0.7, 37, f64)({0, -1}), list({0.1, 0.7}));
  EXPECT_HOLDS(eye(0), filled({0, 0}, 0, f32));
}

TEST(Reading, ConvertsAsAstypeDoes) {
  const Array x = array({-2.7, 0.0, 300.0});
  EXPECT_EQ(x.to_vector<int>(), (std::vector<int>{-2, 0, 300}));
  EXPECT_EQ(x.to_vector<std::uint8_t>(), (std::vector<std::uint8_t>{0, 0, 255}));
  EXPECT_EQ(x.to_vector<bool>(), (std::vector<bool>{true, false, true}));
  EXPECT_EQ(array({{2.5}}).item<int>(), 2);
  EXPECT_TRUE(static_cast<bool>(x(0)));
  EXPECT_FALSE(static_cast<bool>(x(1)));
}

TEST(Reading, WholeArraysCompareToABool) {
  const Array x = array({1.0, inf, nan}, f64), head = x(slice(0, 2));
  EXPECT_TRUE(allclose(head, head + 1e-6));
  EXPECT_FALSE(allclose(head, head + 1e-4));
  EXPECT_TRUE(allclose(head, head + 1e-4, {.atol = 1e-3}));
  EXPECT_FALSE(allclose(x, x));
  EXPECT_TRUE(allclose(x, x, {.equal_nan = true}));
  EXPECT_TRUE(array_equal(array({1, 2}), array({1.0, 2.0})));
  EXPECT_FALSE(array_equal(array({1, 2}), array({1, 3})));
  EXPECT_FALSE(array_equal(ones({2}), ones({1, 2})));
}

TEST(Handles, AnUpdateLeavesOtherHandlesAlone) {
  Array x = array({1.0, 2.0});
  const Array before = x;
  x += 3;
  x *= x;
  x -= 1;
  x /= 2;
  EXPECT_HOLDS(x, list({7.5, 12}, f32));
  EXPECT_HOLDS(before.at(0).set(9), list({9, 2}, f32));
  EXPECT_HOLDS(before, list({1, 2}, f32));
}

// The text before the tag is that of NumPy's `str`.

TEST(Printing, AScalarIsItsShortestExactNumber) {
  EXPECT_EQ(to_string(scalar(3.0)), "3 [cpu f32{}]");
  EXPECT_EQ(to_string(scalar(0.1)), "0.1 [cpu f32{}]");
  EXPECT_EQ(to_string(scalar(0.1 + 0.2, f64)), "0.30000000000000004 [cpu f64{}]");
  EXPECT_EQ(to_string(scalar(-inf)), "-inf [cpu f32{}]");
  EXPECT_EQ(to_string(scalar(65, i8)), "65 [cpu i8{}]");
  EXPECT_EQ(to_string(scalar(true)), "True [cpu bool{}]");
}

TEST(Printing, IntegersAndBoolsAreAlignedRight) {
  EXPECT_EQ(to_string(array({1, -20, 300})), "[  1 -20 300] [cpu i32{3}]");
  EXPECT_EQ(to_string(array({65, 200}, u8)), "[ 65 200] [cpu u8{2}]");
  EXPECT_EQ(to_string(array({UINT64_MAX, 0}, u64)),
            "[18446744073709551615                    0] [cpu u64{2}]");
  EXPECT_EQ(to_string(array({true, false})), "[ True False] [cpu bool{2}]");
}

TEST(Printing, FloatsAreAlignedAtThePoint) {
  EXPECT_EQ(to_string(array({1.0, 2.0, 3.0})), "[1. 2. 3.] [cpu f32{3}]");
  EXPECT_EQ(to_string(array({{1.0, 2.5, -3.0}, {40.0, 5.0, 6.0}})),
            "[[ 1.   2.5 -3. ]\n"
            " [40.   5.   6. ]] [cpu f32{2,3}]");
  EXPECT_EQ(to_string(array({0.1, 1.0 / 3})), "[0.1        0.33333334] [cpu f32{2}]");
  EXPECT_EQ(to_string(array({0.1, 1.0 / 3}, f64)), "[0.1        0.33333333] [cpu f64{2}]");
  EXPECT_EQ(to_string(array({nan, inf, -inf, 1.5})), "[ nan  inf -inf  1.5] [cpu f32{4}]");
  EXPECT_EQ(to_string(array({-0.0, 0.0})), "[-0.  0.] [cpu f32{2}]");
}

TEST(Printing, AWideRangeOfFloatsHasExponents) {
  EXPECT_EQ(to_string(array({1e-5, 1.0})), "[1.e-05 1.e+00] [cpu f32{2}]");
  EXPECT_EQ(to_string(array({1e10, 1.5}, f64)), "[1.0e+10 1.5e+00] [cpu f64{2}]");
  EXPECT_EQ(to_string(array({1, 2000}, f64)), "[1.e+00 2.e+03] [cpu f64{2}]");
  EXPECT_EQ(to_string(array({1e-100, 1.0}, f64)), "[1.e-100 1.e+000] [cpu f64{2}]");
}

TEST(Printing, BlocksAreSetApartAndEmptyArraysAreBare) {
  EXPECT_EQ(to_string(arange(8).reshape({2, 2, 2})),
            "[[[0 1]\n"
            "  [2 3]]\n"
            "\n"
            " [[4 5]\n"
            "  [6 7]]] [cpu i32{2,2,2}]");
  EXPECT_EQ(to_string(zeros({0})), "[] [cpu f32{0}]");
  EXPECT_EQ(to_string(zeros({2, 0})), "[] [cpu f32{2,0}]");
}

TEST(Printing, LongLinesWrap) {
  EXPECT_EQ(to_string(arange(30)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
            " 24 25 26 27 28 29] [cpu i32{30}]");
  EXPECT_EQ(to_string(arange(20) / 4),
            "[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25\n"
            " 3.5  3.75 4.   4.25 4.5  4.75] [cpu f32{20}]");
}

TEST(Printing, MoreThanAThousandElementsAreElided) {
  EXPECT_EQ(to_string(arange(1000)).find("..."), std::string::npos);
  EXPECT_EQ(to_string(arange(1001)), "[   0    1    2 ...  998  999 1000] [cpu i32{1001}]");
  EXPECT_EQ(to_string(arange(1200).reshape({2, 600})),
            "[[   0    1    2 ...  597  598  599]\n"
            " [ 600  601  602 ... 1197 1198 1199]] [cpu i32{2,600}]");
  EXPECT_EQ(to_string(arange(2000).reshape({40, 50})),
            "[[   0    1    2 ...   47   48   49]\n"
            " [  50   51   52 ...   97   98   99]\n"
            " [ 100  101  102 ...  147  148  149]\n"
            " ...\n"
            " [1850 1851 1852 ... 1897 1898 1899]\n"
            " [1900 1901 1902 ... 1947 1948 1949]\n"
            " [1950 1951 1952 ... 1997 1998 1999]] [cpu i32{40,50}]");
}

TEST(Printing, StreamsGetTheSameText) {
  std::ostringstream out;
  out << array({5.0}) << ' ' << u16 << ' ' << Dim("n") << ' ' << Shape{2, 3} << ' ' << Spec{i8, 4};
  EXPECT_EQ(out.str(), "[5.] [cpu f32{1}] u16 n {2,3} i8{4}");
}

}  // namespace
}  // namespace cotan::test
