// Singular and broken matrices, derivatives where a factorisation has none, and bad input.
#include "linalg/checks.hpp"
#include "transforms/checks.hpp"

#include <cmath>

namespace cotan::test {
namespace {

using namespace linalg;
using Map = std::function<Array(const Array&)>;

Array gradient_of(const Map& f, const Array& a) { return grad(f)(a); }

TEST(Determinant, G9_HasItsCofactorsAsGradientWhereItIsSingular) {
  const DefaultDtypes wide(f64);
  const std::pair<Array, Array> cases[] = {
      {array({{2.0, 6.0}, {1.0, 3.0}}), array({{3.0, -1.0}, {-6.0, 2.0}})},
      {zeros({1, 1}), ones({1, 1})},
      {diag(array({2.0, 0.0, 3.0, 5.0})), diag(array({0.0, 30.0, 0.0, 0.0}))},
      {zeros({4, 4}), zeros({4, 4})},
      {diag(arange(10.0)), zeros({10, 10}).at(0, 0).set(362880)}};
  const Function slopes = [](const Arrays& in) {
    return Arrays{gradient_of(det, in[0]), jacfwd(Map(det))(in[0])};
  };
  for (const auto& [a, cofactors] : cases)
    for (const Mode& mode : {eager_interpreted, jit_native})
      for (const Array& slope : mode.run(slopes, {a}))
        EXPECT_TRUE(is_near(slope, cofactors, f64, 100)) << mode.name << ", at " << a;
}

// Sizes that are unrolled, that go to a library, and that are cut into blocks for it.
class OfSize : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (is_on_gpu() && n > 20) GTEST_SKIP() << "only LAPACK's path is new here";
  }

  // Whether each matrix of a batch of two gave NaN in `f`.
  [[nodiscard]] Values failures(const Map& f, const Array& first) const {
    return values(any(isnan(f(stack({first, good})).reshape({2, -1})), 1));
  }

  const int n = GetParam();
  const Array good = positive_definite({n, n}, f64);
  const Values only_the_first{1, 0};
};

TEST_P(OfSize, ASingularOrIndefiniteMatrixGivesNan) {
  const Array singular = good.at(1).set(0), b = ones({n}, f64);
  EXPECT_EQ(failures([](const Array& a) { return cholesky(a); }, -good), only_the_first);
  EXPECT_EQ(failures([&](const Array& a) { return solve(a, b); }, singular), only_the_first);
  EXPECT_EQ(failures([&](const Array& a) { return solve_triangular(a, b); }, singular),
            only_the_first);
  EXPECT_EQ(failures(inv, singular), only_the_first);
  EXPECT_EQ(value(det(singular)), 0);
  EXPECT_EQ(value(slogdet(singular).sign), 0);
  EXPECT_EQ(value(slogdet(singular).logabsdet), -inf);
  EXPECT_EQ(value(matrix_rank(singular)), n - 1);
}

TEST_P(OfSize, NanAndInfinityHangNothing) {
  const Map functions[] = {[](const Array& a) { return cholesky(a); },
                           [](const Array& a) { return lu(a).u; },
                           [](const Array& a) { return qr(a).q; },
                           [](const Array& a) { return eigh(a).eigenvectors; },
                           [](const Array& a) { return pinv(a); },
                           expm};
  for (const Map& f : functions)
    for (const double bad : {nan, inf})
      EXPECT_EQ(failures(f, good.at(1, 1).set(bad)), only_the_first)
          << &f - functions << ' ' << bad;
}

INSTANTIATE_TEST_SUITE_P(Linalg, OfSize, testing::Values(3, 12, 100));

TEST(Spectra, AreFoundAtAnyScale) {
  const Array a = array({{2.0, 1.0}, {1.0, 2.0}}, f64), padded = pad(a, {{0, 8}, {0, 8}});
  for (const double scale : {1e-300, 1e300})
    for (const Array& each : {a, padded}) {
      EXPECT_NEAR(value(eigvalsh(scale * each)(-1)) / scale, 3, 1e-14);
      EXPECT_NEAR(value(svdvals(scale * each)(1)) / scale, 1, 1e-14);
    }
}

TEST(Spectra, KeepASmallBlockBesideALargeOne) {
  const Array a = array({{1e8, 0.0, 0.0}, {0.0, 1.0, 0.9}, {0.0, 0.9, 1.0}});
  EXPECT_TRUE(allclose(eigvalsh(a), array({0.1, 1.9, 1e8})));
  EXPECT_TRUE(allclose(svdvals(a), array({1e8, 1.9, 0.1})));
  EXPECT_NEAR(value(expm(array({{-1e8, 0.0}, {1e8, -1.0}}))(1, 1)), std::exp(-1), 1e-6);
}

TEST(Factorisations, ThatFailAndAreDiscardedAddNothingToAGradient) {
  const Map guarded = [](const Array& a) {
    const Array l = cholesky(a);
    return sum(where(any(isnan(l)), cholesky(a + 5), l));
  };
  EXPECT_NEAR(value(gradient_of(guarded, -ones({1, 1}))), 0.25, 1e-6);
}

TEST(Matrices, HaveTheirDiagonalsInTheLastTwoAxes) {
  const Array batch = arange(8).reshape({2, 2, 2});
  EXPECT_EQ(values(linalg::trace(batch)), Values({3, 11}));
  EXPECT_EQ(values(linalg::diagonal(batch, 1)), Values({1, 5}));
}

// The vectors have no derivative there, but these functions do.
TEST(Spectra, HaveDerivativesAtRepeatedValues) {
  const Array a = 2 * eye(3, f64);
  const Map eigenvalues = [](const Array& x) { return sum(square(eigh(x).eigenvalues)); };
  const Map nuclear = [](const Array& x) { return matrix_norm(x, {.ord = "nuc"}); };
  const Map inverse = [](const Array& x) { return linalg::trace(pinv(x)); };
  EXPECT_TRUE(is_near(gradient_of(eigenvalues, a), 2 * a, f64));
  EXPECT_TRUE(is_near(gradient_of(nuclear, a), a / 2, f64));
  EXPECT_TRUE(is_near(gradient_of(inverse, a), -a / 8, f64));
}

// Along a line, the third derivative of each is held against a closed form.
TEST(Factorisations, HaveDerivativesOfAnyOrder) {
  const DefaultDtypes wide(f64);
  const Array base = positive_definite({5, 5}, f64), change = positive_definite({5, 5}, f64) + 1;
  const Map log_determinants[] = {
      [](const Array& a) { return slogdet(a).logabsdet; },
      [](const Array& a) { return log(det(a)); },
      [](const Array& a) { return 2 * sum(log(linalg::diagonal(cholesky(a)))); },
      [](const Array& a) { return sum(log(abs(linalg::diagonal(lu(a).u)))); },
      [](const Array& a) { return sum(log(abs(linalg::diagonal(qr(a).r)))); },
      [](const Array& a) { return sum(log(eigvalsh(a))); },
      [](const Array& a) { return sum(log(svdvals(a))); }};
  const Array ratio = solve(base, change), expected = 2 * linalg::trace(matrix_power(ratio, 3));
  for (const Map& f : log_determinants) {
    Map along = [&](const Array& t) { return f(base + t * change); };
    for (int order = 0; order < 3; ++order) along = std::bind_front(gradient_of, along);
    EXPECT_TRUE(
        is_near(eager_interpreted.run([&](const Arrays& in) { return Arrays{along(in[0])}; },
                                      {scalar(0.0)})[0],
                expected, f64, 1e6))
        << &f - log_determinants;
  }
}

// From a = l l^T follows da = dl l^T + l dl^T, and a pullback must be the transpose of that.
TEST(Factorisations, ALargeCholeskyHasItsDerivativeByBlocks) {
  const Array a = positive_definite({515, 515}, f64), noise = gaussian(a.shape(), f64, 1);
  const Arrays out = jit_native.run(
      [](const Arrays& in) {
        const Map factor = [](const Array& x) { return cholesky(x); };
        const auto [l, change] = jvp(factor, in[0], in[1]);
        return Arrays{l, change, vjp(factor, in[0]).second(in[0])};
      },
      {a, noise});
  const Array half = times(out[1], T(out[0]));
  EXPECT_TRUE(array_equal(out[1], tril(out[1])));
  EXPECT_TRUE(is_near(half + T(half), (noise + T(noise)) / 2, f64));
  EXPECT_TRUE(is_near(sum(out[2] * noise), sum(a * out[1]), f64, 1e4));
}

TEST(Exponential, OfARotationIsRightAtAnyAngle) {
  const Array angles = array({0.0, 1e-9, 0.7, 40.0, 3000.0}, f64);
  const Array turned = expm(angles(all, none, none) * array({{0.0, -1.0}, {1.0, 0.0}}));
  EXPECT_TRUE(is_near(turned(all, 0, 0), cos(angles), f64, 1e4));
  EXPECT_TRUE(is_near(turned(all, 1, 0), sin(angles), f64, 1e4));
}

TEST(LeastSquares, GivesTheShortestSolution) {
  const auto [x, residuals, rank, s] = lstsq(ones({3, 2}, f64), array({1.0, 2.0, 6.0}, f64));
  EXPECT_TRUE(is_near(x, 1.5, f64));
  EXPECT_TRUE(is_near(residuals, 14, f64));
  EXPECT_EQ(value(rank), 1);
  EXPECT_TRUE(is_near(s, array({std::sqrt(6), 0.0}, f64), f64));
}

TEST(Matrices, MayBeEmpty) {
  const Array nothing = zeros({0, 0});
  EXPECT_EQ(value(det(nothing)), 1);
  EXPECT_EQ(inv(nothing).shape(), nothing.shape());
  EXPECT_EQ(cholesky(zeros({0, 20, 20})).shape(), Shape({0, 20, 20}));
  EXPECT_EQ(solve(eye(20), zeros({20, 0})).shape(), Shape({20, 0}));
  EXPECT_TRUE(array_equal(svd(zeros({3, 0})).u, eye(3)));
  EXPECT_EQ(value(norm(nothing)), 0);
}

TEST(Matrices, GiveTheSameBitsOnAnyNumberOfThreads) {
  if (is_on_gpu()) GTEST_SKIP() << "threads are the CPU's";
  const Array a = positive_definite({300, 300}, f32);
  const auto on = [&](int threads) {
    const ThreadCount count(threads);
    return concatenate({cholesky(a), inv(a)});
  };
  EXPECT_TRUE(array_equal(on(1), on(3)));
}

TEST(Matrices, ThatAreTinyNeedNoLibrary) {
  const auto calls = [](int n) {
    const Function f = [](const Arrays& in) { return Arrays{solve(in[0], in[1])}; };
    return count_in_host(program_of(f, {ones({100, n, n}), ones({n})}), detail::loops::Op::call);
  };
  EXPECT_EQ(calls(6), 0U);
  EXPECT_EQ(calls(9) > 0, std::getenv("COTAN_LAPACK") == nullptr);
}

TEST(Matrices, BadInput) {
  const Array tall = ones({3, 2});
  const Map complete = [](const Array& a) { return sum(qr(a, {.mode = QrMode::complete}).q); };
  EXPECT_ERROR_HERE(cholesky(tall), "square");
  EXPECT_ERROR_HERE(inv(ones({3})), "matrix");
  EXPECT_ERROR_HERE(solve(eye(3), ones({2})), "f32{2}");
  EXPECT_ERROR_HERE(solve(ones({2, 3, 3}), ones({4, 3, 1})), "f32{4,3,1}");
  EXPECT_ERROR_HERE(pinv(tall, {.rtol = -1}), "rtol");
  EXPECT_ERROR_HERE(norm(tall, {.ord = 3}), "matrix norm");
  EXPECT_ERROR_HERE(lu_solve({eye(2), array({0, 2})}, ones({2})), "out of range");
  EXPECT_ERROR(gradient_of(complete, tall), "QrMode::reduced");
  EXPECT_ERROR(gradient_of([](const Array& a) { return sum(svd(a).u); }, tall), "full_matrices");
}

}  // namespace
}  // namespace cotan::test
