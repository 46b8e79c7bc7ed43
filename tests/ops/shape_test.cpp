// Arithmetic on sizes and shapes.
#include "support/modes.hpp"

namespace cotan::test {
namespace {

TEST(Dim, ConstantsBehaveAsIntegers) {
  for (const int a : {-7, 0, 6, 7}) {
    for (const int b : {-2, 1, 3, 7}) {
      SCOPED_TRACE(testing::Message() << a << " and " << b);
      EXPECT_EQ((Dim(a) + b).value(), a + b);
      EXPECT_EQ((a - Dim(b)).value(), a - b);
      EXPECT_EQ((Dim(a) * Dim(b)).value(), a * b);
      EXPECT_EQ((Dim(a) / b).value(), a / b);
      EXPECT_EQ((Dim(a) % b).value(), a % b);
      EXPECT_EQ(Dim(a) == b, a == b);
      EXPECT_EQ(Dim(a) < b, a < b);
      EXPECT_EQ(Dim(a) >= b, a >= b);
    }
  }
}

TEST(Dim, EqualPolynomialsAreEqual) {
  const Dim b = "b", t = "t";
  EXPECT_EQ(b, Dim::named("b"));
  EXPECT_NE(b, t);
  EXPECT_EQ(b * t, t * b);
  EXPECT_EQ((b + t) * (b - t), b * b - t * t);
  EXPECT_EQ(-(b - 1), 1 - b);
  Dim size = b;
  size += 2;
  size *= t;
  size -= t;
  EXPECT_EQ(size, b * t + t);
}

TEST(Dim, NamesThatCancelLeaveANumber) {
  const Dim n = "n";
  EXPECT_FALSE(n.is_constant());
  EXPECT_EQ((n + 3 - n).value(), 3);
  EXPECT_EQ((n * 0).value(), 0);
  EXPECT_TRUE(n < n + 1);
  EXPECT_FALSE(n > n);
}

TEST(Dim, NamedSizesDivideExactly) {
  const Dim b = "b", t = "t";
  EXPECT_EQ((4 * b + 2) / 2, 2 * b + 1);
  EXPECT_EQ((b * t + t) / t, b + 1);
  EXPECT_EQ((6 * b) % 3, 0);
  EXPECT_THROW((void)(b / 2), Error);
  EXPECT_THROW((void)(b / t), Error);
}

TEST(Dim, WhatHasNoAnswerIsAnError) {
  const Dim n = "n", huge = std::int64_t{1} << 40;
  EXPECT_THROW((void)n.value(), Error);
  EXPECT_THROW((void)(n < 3), Error);
  EXPECT_THROW((void)(huge / 0), Error);
  EXPECT_THROW((void)(huge * huge), Error);
  EXPECT_THROW((void)Dim(UINT64_MAX), Error);
  EXPECT_THROW((void)Dim::named(""), Error);
}

TEST(Dim, WithAFloatGivesAWeakScalar) {
  const Array x = ones({3}, f64);
  EXPECT_EQ((1.0 / x.size()).item<double>(), 1.0 / 3);
  expect_result(OP(a * (1.0 / a.size())), {x}, filled({3}, 1.0 / 3));
  expect_result(OP(a / a.shape(-1)), {ones({4})}, filled({4}, 0.25, f32));
}

TEST(Shape, CountsItsElements) {
  EXPECT_EQ(Shape().count(), 1);
  EXPECT_EQ((Shape{2, 0, 3}).count(), 0);
  EXPECT_EQ(Shape(std::vector<int>{1, 2, 3, 4, 5, 6}).count(), 720);
  EXPECT_EQ((Shape{"b", 3, "t"}).count(), 3 * Dim("b") * Dim("t"));
}

TEST(Shape, BroadcastsAsInNumPy) {
  EXPECT_EQ(broadcast_shapes({5, 1, 3}, {4, 1}), (Shape{5, 4, 3}));
  EXPECT_EQ(broadcast_shapes({}, {2}), Shape{2});
  EXPECT_EQ(broadcast_shapes({0, 1}, {1, 4}), (Shape{0, 4}));
  EXPECT_EQ(broadcast_shapes({"n", 1}, {1, "m"}), (Shape{"n", "m"}));
  EXPECT_THROW((void)broadcast_shapes({0}, {2}), Error);
}

TEST(Shape, PrintsItsSizes) {
  EXPECT_EQ(to_string(Dim("b") * Dim("t") - 1), "b*t - 1");
  EXPECT_EQ(to_string(Shape()), "{}");
  EXPECT_EQ(to_string(Spec{f32, {"n", 3}}), "f32{n,3}");
}

}  // namespace
}  // namespace cotan::test
