// The type of each result is held by the compiler, and its values against the plain op.
#include "support/inspect.hpp"
#include "transforms/checks.hpp"

#include <cotan/nn.hpp>

namespace cotan::test {
namespace {

template <class Expected, class Found>
void expect_typed(const Found& found, const Array& plain) {
  static_assert(std::same_as<Found, Expected>);
  EXPECT_TRUE(array_equal(found, plain)) << found << " is not " << plain;
}

class Tensors : public testing::Test {
 protected:
  const Array a = wave({2, 5, 3}), b = wave({3}, 1), c = wave({3, 4}, 2);
  const Tensor<"b", "t", 3> x{a};
  const Tensor<3> v{b};
  const Tensor<3, 4> w{c};
};

TEST_F(Tensors, KeepTheirTypeThroughElementwiseOps) {
  using Same = Tensor<"b", "t", 3>;
  expect_typed<Same>(relu(-x) * 2 + v / Static(3.0), relu(-a) * 2 + b / 3);
  expect_typed<Same>(where(x > 0 && !(v < 0), pow(x, 2), 1),
                     where(a > 0 && !(b < 0), pow(a, 2), 1));
  expect_typed<Same>(gelu(x, {.approximate = false}).astype(f64),
                     gelu(a, {.approximate = false}).astype(f64));
  expect_typed<Tensor<3, 3>>(reshape<3, 1>(v) - v, b(all, none) - b);
  expect_typed<Array>(x + b, a + b);
  Same y = x;
  y += v;
  y *= b;
  expect_typed<Same>(y, (a + b) * b);
}

TEST_F(Tensors, KeepTheirTypeThroughProductsReductionsAndMoves) {
  expect_typed<Tensor<"b", "t", 4>>(matmul(x, w), matmul(a, c));
  expect_typed<Tensor<"b", "t", "t">>(matmul(x, matrix_transpose(x)),
                                      matmul(a, matrix_transpose(a)));
  expect_typed<Tensor<4>>(matmul(v, w), matmul(b, c));
  expect_typed<Tensor<"b", "t">>(matmul(x, v), matmul(a, b));

  expect_typed<Tensor<>>(mean(x), mean(a));
  expect_typed<Tensor<"b">>(sum<"t", -1>(x), sum(a, {1, 2}));
  expect_typed<Tensor<1, "t", 3>>(max<0>(x, keepdims), max(a, 0, keepdims));
  expect_typed<Tensor<"b", 3>>(argmax<"t">(x), argmax(a, 1));
  expect_typed<Tensor<"b", "t", 3>>(softmax<"t">(x) + log_softmax(x),
                                    softmax(a, 1) + log_softmax(a));
  expect_typed<Array>(sum(x, 1), sum(a, 1));
  expect_typed<Array>(sum(x, {}), a);

  expect_typed<Tensor<"t", 3, "b">>(transpose<"t", 2, "b">(x), transpose(a, {1, 2, 0}));
  expect_typed<Tensor<4, 3>>(w.T(), c.T());
  expect_typed<Tensor<"b", 1, "t", 3>>(reshape<"b", 1, "t", 3>(x), a.reshape({2, 1, 5, 3}));
  expect_typed<Tensor<"rows", 3>>(reshape<"rows", 3>(x), a.reshape({10, 3}));
  expect_typed<Tensor<2, "n", 3>>(x.as<2, "n", 3>(), a);
}

template <class Layer, class Input, class Output>
constexpr bool maps = std::same_as<std::invoke_result_t<Layer, Input>, Output>;
using Images = Tensor<"b", 3, 8, 6>;
static_assert(maps<nn::Conv2d<3, 5, 3, 2, 1>, Images, Tensor<"b", 5, 4, 3>>);
static_assert(maps<nn::ConvTranspose2d<3, 5, 2, 2>, Images, Tensor<"b", 5, 16, 12>>);
static_assert(maps<nn::Conv1d<3, 5, 3, 1, 1>, Tensor<2, 3, "t">, Tensor<2, 5, "t">>);
static_assert(maps<nn::Conv1d<3, 5, 3>, Tensor<2, 3, "t">, Array>);
static_assert(maps<nn::AdaptiveAvgPool2d<1>, Images, Tensor<"b", 3, 1, 1>>);
static_assert(maps<nn::GroupNorm<1, 3>, Images, Images>);
static_assert(maps<nn::RMSNorm<6>, Images, Images>);
static_assert(maps<nn::EmbeddingBag<9, 4>, Tensor<"b", 7>, Tensor<"b", 4>>);
static_assert(maps<nn::Linear<>, Images, Array>);
static_assert(!std::is_convertible_v<Array, Tensor<3>>);

TEST_F(Tensors, CheckTheirSizesWhenTheyAreMade) {
  using Square = Tensor<"n", "n">;
  EXPECT_ERROR_HERE(Tensor<4>(b), "a Tensor<4> cannot hold f32{3}");
  EXPECT_ERROR_HERE(Tensor<3>(c), "cannot hold f32{3,4}");
  EXPECT_ERROR_HERE(Square(w), R"(Tensor<"n", "n"> cannot hold)");
  EXPECT_ERROR_HERE(add(Tensor<"n">(b), Tensor<"n">(ones({1}))), R"("n" is 3 in)");
  Tensor<3> grown = v;
  EXPECT_ERROR(grown += a, "cannot hold f32{2,5,3}");
}

TEST_F(Tensors, PassThroughEveryTransform) {
  const auto f = [&](const Tensor<3>& y) { return matmul(sin(y), w); };
  const auto plain = [&](const Array& y) { return matmul(sin(y), c); };
  const auto total = [&](Tensor<3> y) { return sum(f(y)); };
  const Array slope = grad([&](const Array& y) { return sum(plain(y)); })(b), rows = a(0);
  expect_typed<Tensor<3>>(grad(total)(v), slope);
  expect_typed<Tensor<4>>(jvp(f, v, v).second, jvp(plain, b, b).second);
  expect_typed<Tensor<3>>(vjp(f, v).second(Tensor<4>(ones({4}))), slope);
  expect_typed<Tensor<4>>(checkpoint(f)(v), checkpoint(plain)(b));
  expect_typed<Tensor<3>>(cond(true, [&] { return v; }, [&] { return -v; }), b);
  expect_typed<Tensor<3>>(
      fori_loop(0, 2, [](const Array&, Tensor<3> y) { return 2 * y; }, v), 4 * b);

  // These add an axis, and so give plain arrays.
  expect_typed<Array>(jacfwd(f)(v), jacfwd(plain)(b));
  expect_typed<Array>(vmap(f)(Tensor<"t", 3>(rows)), vmap(plain)(rows));
  EXPECT_TRUE(allclose(jit(vmap(grad(total)))(Tensor<5, 3>(stack({b, b, b, b, b}))), slope));
  const auto [last, each] =
      scan([](Tensor<3> so_far, Tensor<3> row) { return std::pair{so_far + row, row}; }, 0 * v,
           Tensor<"t", 3>(rows));
  EXPECT_TRUE(allclose(Tensor<3>(last), sum(rows, 0)));
  expect_typed<Array>(each, rows);
  EXPECT_ERROR(vmap(f)(c), "a Tensor<3> cannot hold f32{4}");
}

TEST_F(Tensors, LeaveOpsUsableByName) {
  EXPECT_TRUE(array_equal(tree_map(add, b, b), 2 * b));
  EXPECT_TRUE(array_equal(jit(add)(b, b), vmap(add)(b, b)));
  EXPECT_EQ(value(grad<1>(multiply)(2.0, 3.0)), 2);
  EXPECT_EQ(value(grad(relu)(2.0)), 1);
}

TEST_F(Tensors, ThatWereStackedAreNotReducedAlongTheWrongAxis) {
  const auto stacked = vmap([](const Tensor<3>& y) { return std::vector{y}; })(a(0));
  EXPECT_ERROR_HERE(softmax(stacked[0]), "cannot hold f32{5,3}");
  EXPECT_ERROR_HERE(sum<-1>(stacked[0]), "cannot hold f32{5,3}");
}

TEST_F(Tensors, WithNamesAreTracedAndCompiledOnce) {
  struct Batch {
    Tensor<"n", 3> points;
    Tensor<"n"> weights;
  };
  int traces = 0;
  const auto step = jit([&](Batch batch) {
    ++traces;
    return Batch{batch.points - mean<0>(batch.points), batch.weights / sum(batch.weights)};
  });
  for (const int n : {2, 1, 0, 37}) {
    Batch batch{Tensor<"n", 3>(wave({n, 3})), Tensor<"n">(ones({n}))};
    const detail::Counters counts = counted([&] { batch = step(std::move(batch)); });
    EXPECT_LE(counts.compiles, n == 2 ? 1 : 0);
    EXPECT_TRUE(matches(to_host(batch.points), to_host(wave({n, 3}) - mean(wave({n, 3}), 0)),
                        {.floor = 1}));
    EXPECT_TRUE(allclose(batch.weights * n, ones({n})));
  }
  EXPECT_EQ(traces, 1);
  EXPECT_ERROR(step(Batch{Tensor<"n", 3>(c.T()), Tensor<"n">(b)}),
               R"("n" is 4 in argument 0.points and 3 in argument 0.weights)");
}

TEST_F(Tensors, WithNamesAreCheckedOnEntryAndWorkInsideOtherTraces) {
  const auto third = jit([](const Tensor<"n">& y) { return y(2); });
  EXPECT_EQ(value(third(arange(5))), 2);
  EXPECT_ERROR(third(arange(2)), "n = 2");
  EXPECT_EQ(values(grad(third)(v)), Values({0, 0, 1}));
  EXPECT_EQ(values(jit(vmap(third))(c)), values(c(all, 2)));
  const auto capturing = [&](const Array& scale) {
    return jit([&](const Tensor<"n">& y) { return scale * sum(y); })(arange(4.0));
  };
  EXPECT_EQ(value(grad(capturing)(1.0)), 6);
  EXPECT_EQ(value(third.compile(Spec{i32, {"m"}})(arange(4))), 2);
}

}  // namespace
}  // namespace cotan::test
