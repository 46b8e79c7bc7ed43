// Each sampler against its distribution, in each regime of its method. The seeds are fixed.
#include "support/modes.hpp"

#include <cotan/samplers.hpp>
#include <cotan/special.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cotan::test {
namespace {

using random::key;

constexpr int count = 20'000;
// Kolmogorov's distance passes this, over the root of the count, one time in 10,000.
const double farthest = 2.23 / std::sqrt(count);

/// `cdf` is an op on the f64 draws. For the incomplete functions, mpmath vouches for it.
void expect_fit(const Array& draws, const Op& cdf, Location location = Location::current()) {
  const testing::ScopedTrace trace(location.file_name(), static_cast<int>(location.line()), "");
  std::vector<double> levels = call(cdf, {draws.astype(f64)}).to_vector<double>();
  ASSERT_EQ(levels.size(), count);
  ASSERT_TRUE(std::ranges::none_of(levels, [](double p) { return std::isnan(p); }));
  std::ranges::sort(levels);
  double distance = 0;
  for (int i = 0; i < count; ++i)
    distance = std::max(distance, std::abs(levels[i] - (i + 0.5) / count));
  EXPECT_LT(distance, farthest);
}

/// The same for whole numbers: a uniform share of each one's own mass makes its level uniform.
void expect_counts_fit(const Array& draws, const Op& cdf, Location location = Location::current()) {
  const auto spread = [&](const Array& k, const Array&, const Array&) {
    const Array below = where(k > 0, call(cdf, {k - 1}), 0);
    return below + random::uniform(key(99), count, f64) * (call(cdf, {k}) - below);
  };
  expect_fit(draws, spread, location);
}

/// Pearson's test, to five deviations. An outcome with no chance must not occur.
void expect_frequencies(const Array& draws, const std::vector<double>& chances) {
  std::vector<double> seen(chances.size());
  for (const int outcome : draws.to_vector<int>()) ++seen.at(outcome);
  double statistic = 0;
  for (std::size_t i = 0; i < chances.size(); ++i) {
    const double expected = chances[i] * static_cast<double>(draws.size().value());
    if (seen[i] != expected) statistic += std::pow(seen[i] - expected, 2) / expected;
  }
  const auto cells = static_cast<double>(chances.size());
  EXPECT_LT(statistic, cells + 5 * std::sqrt(2 * cells));
}

#define CDF(...) [&](const Array& x, const Array&, const Array&) -> Array { return __VA_ARGS__; }

TEST(Samplers, TransformsOfUniformDraws) {
  expect_fit(random::uniform(key(1), count), CDF(x));
  expect_fit(random::normal(key(2), count), CDF(ndtr(x)));
  expect_fit(random::exponential(key(3), count), CDF(1 - exp(-x)));
  expect_fit(random::gumbel(key(4), count), CDF(exp(-exp(-x))));
  expect_fit(random::laplace(key(5), count), CDF(where(x < 0, exp(x) / 2, 1 - exp(-x) / 2)));
  expect_fit(random::cauchy(key(6), count), CDF(0.5 + atan(x) / std::numbers::pi));
}

TEST(Samplers, HalvesAreRoundedF32Draws) {
  for (const DType half : {f16, bf16}) {
    EXPECT_EQ(random::normal(key(1), 3, half).dtype(), half);
    EXPECT_TRUE(
        array_equal(random::normal(key(1), 3, half), random::normal(key(1), 3).astype(half)));
    EXPECT_TRUE(array_equal(random::gamma(key(1), 2, count, half),
                            random::gamma(key(1), 2, count).astype(half)));
  }
}

TEST(Samplers, TruncatedNormal) {
  const std::pair<double, double> ranges[] = {{-2, 2},   {-inf, inf},  {0, inf},
                                              {-0.5, 3}, {8, 9},       {40, inf},
                                              {0, 1e-9}, {-inf, -100}, {-1.5, -1}};
  int seed = 0;
  for (const DType dtype : {f32, f64})
    for (const auto& range : ranges) {
      const double low = range.first, high = range.second;
      SCOPED_TRACE(testing::Message() << low << " to " << high << ", " << dtype);
      const Array draws = random::truncated_normal(key(++seed), low, high, count, dtype);
      EXPECT_TRUE(all(draws > low && draws < high));
      // A long double has the range for the tails. Each is measured from its own end.
      const auto beyond = [&](Real x) { return std::erfc((low > 0 ? x : -x) / std::sqrt(2.0L)); };
      Host levels = to_host(draws.astype(f64));
      for (Real& x : levels.values) x = (beyond(x) - beyond(low)) / (beyond(high) - beyond(low));
      expect_fit(to_array(levels), CDF(x));
    }
  EXPECT_EQ(random::truncated_normal(key(0), 1e30, inf).item<float>(), 1e30F * (1 + 0x1p-23F));
  EXPECT_EQ(random::truncated_normal(key(0), 2, 2).item<float>(), 2);
}

// Every projection is normal, with the mean and variance that follow from those of the whole.
TEST(Samplers, MultivariateNormal) {
  const Array centre = array({1.0, -2.0}), cov = array({{4.0, -1.5}, {-1.5, 1.0}});
  const Array draws = random::multivariate_normal(key(1), centre, cov, count);
  expect_fit(draws(all, 1), CDF(ndtr(x + 2)));
  expect_fit(sum(draws, 1), CDF(ndtr((x + 1) / std::numbers::sqrt2)));
  EXPECT_TRUE(all(isnan(random::multivariate_normal(key(1), centre, -cov))));
}

TEST(Samplers, Gamma) {
  int seed = 0;
  for (const DType dtype : {f32, f64})
    for (const double a : {0.2, 0.999, 1.0, 2.5, 300.0, 1e7}) {
      SCOPED_TRACE(testing::Message() << a << ", " << dtype);
      const Array draws = random::gamma(key(++seed), a, count, dtype);
      if (a < 1e7)
        expect_fit(draws, CDF(gammainc(a, x)));
      else
        expect_fit(draws, CDF(ndtr((x - a) / std::sqrt(a))));
    }
  expect_fit(random::loggamma(key(20), 0.3, count), CDF(gammainc(0.3, exp(x))));
  // As the shape vanishes, the draw to its power becomes uniform.
  expect_fit(random::loggamma(key(21), 1e-20, count), CDF(exp(1e-20 * x)));
}

TEST(Samplers, GammaFamily) {
  expect_fit(random::beta(key(1), 2, 5, count), CDF(betainc(2, 5, x)));
  expect_fit(random::beta(key(2), 0.1, 0.6, count), CDF(betainc(0.1, 0.6, x)));
  expect_frequencies(random::beta(key(3), 1e-6, 3e-6, count) > 0.5, {0.75, 0.25});
  expect_fit(random::chisquare(key(4), 3, count), CDF(gammainc(1.5, x / 2)));
  for (const double df : {0.5, 4.0})
    expect_fit(random::t(key(5), df, count),
               CDF(0.5 + sign(x) * (1 - betainc(df / 2, 0.5, df / (df + x * x))) / 2));
  expect_fit(random::t(key(6), inf, count), CDF(ndtr(x)));

  const Array shares = random::dirichlet(key(7), array({0.5, 2.0, 4.0}), count);
  EXPECT_TRUE(allclose(sum(shares, 1), 1));
  expect_fit(shares(all, 0), CDF(betainc(0.5, 6, x)));
  expect_fit(shares(all, 1) / (1 - shares(all, 0)), CDF(betainc(2, 4, x)));
}

TEST(Samplers, Poisson) {
  int seed = 0;
  for (const double rate : {0.01, 1.0, 9.99, 10.0, 47.5, 3000.0}) {
    SCOPED_TRACE(rate);
    expect_counts_fit(random::poisson(key(++seed), rate, count), CDF(gammaincc(x + 1, rate)));
  }
  expect_fit(random::poisson(key(9), 1e16, count, i64), CDF(ndtr((x - 1e16) / 1e8)));
  EXPECT_FALSE(any(random::poisson(key(0), 0.0, count)));
}

TEST(Samplers, Binomial) {
  const std::pair<double, double> regimes[] = {{1, 0.3},  {19, 0.5},   {20, 0.5},   {30, 0.9},
                                               {99, 0.8}, {1e9, 4e-9}, {1e9, 4e-8}, {5000, 0.37}};
  int seed = 0;
  for (const auto& regime : regimes) {
    const double n = regime.first, p = regime.second;
    SCOPED_TRACE(testing::Message() << n << ", " << p);
    expect_counts_fit(random::binomial(key(++seed), n, p, count),
                      CDF(1 - betainc(x + 1, n - x, p)));
  }
  expect_fit(random::binomial(key(9), 4e16, 0.5, count, f64), CDF(ndtr((x - 2e16) / 1e8)));
  const Array certain = random::binomial(key(0), array({0, 50, 50}), array({0.5, 0.0, 1.0}));
  EXPECT_TRUE(array_equal(certain, array({0.0, 0.0, 50.0})));
}

TEST(Samplers, Outcomes) {
  const std::vector<double> chances{0, 0.1, 0.6, 0, 0.3, 0};
  const Array weights = 7 * array(chances);
  expect_frequencies(random::bernoulli(key(1), 0.2, count), {0.8, 0.2});
  expect_frequencies(random::randint(key(2), count, -2, 3) + 2, std::vector(5, 0.2));
  expect_frequencies(random::categorical(key(3), log(weights), {.shape = count}), chances);
  expect_frequencies(random::choice(key(4), 6, count, {.p = weights}), chances);
  expect_frequencies(random::choice(key(5), 4, count), std::vector(4, 0.25));
}

// A plain remainder would make the first third of these spans likelier by a half.
TEST(Samplers, WideRangesOfIntegersAreEven) {
  expect_fit(random::randint(key(1), count, 0, 3 << 29), CDF(x / (3 << 29)));
  expect_fit(random::randint(key(2), count, 0, 3LL << 61, i64), CDF(x / (3LL << 61)));
  expect_fit(random::randint(key(3), count, 0, 1LL << 32, u32), CDF(x / 0x1p32));
  expect_frequencies(random::randint(key(4), count, -9, 999, u8), std::vector(256, 1.0 / 256));
}

TEST(Samplers, ChoiceWithoutReplacement) {
  const auto pairs = [](const Array& weights) {
    return jit(vmap([&](const Array& seed) {
      const Array two = random::choice(key(seed), 3, 2, {.replace = false, .p = weights});
      return 3 * two(0) + two(1);
    }))(arange(count));
  };
  const double sixth = 1.0 / 6;
  expect_frequencies(pairs({}), {0, sixth, sixth, sixth, 0, sixth, sixth, sixth, 0});
  expect_frequencies(pairs(array({0.5, 0.3, 0.2})),
                     {0, 0.3, 0.2, 0.3 * 5 / 7, 0, 0.3 * 2 / 7, 0.125, 0.075, 0});
}

// The draw moves with its quantile, so the derivatives of its level are zero.
TEST(Samplers, GammaDrawsStayAtTheirQuantiles) {
  const Array shapes = exp(linspace(-4, 9, 64, f64));
  const auto drift = [](const Arrays& a) {
    return sum(gammainc(a[0], random::gamma(key(1), a[0], {}, f64)));
  };
  const auto both = [&](const Arrays& a) {
    const auto slope = [&](const Arrays& inner) { return sum(gradients(drift, inner)[0]); };
    return Arrays{gradients(drift, a)[0], gradients(slope, a)[0]};
  };
  for (const Array& derivative : jit_interpreted.run(both, {shapes}))
    EXPECT_TRUE(allclose(derivative, 0, {.atol = 1e-9})) << derivative;
}

// E log x is digamma(a), and E x is a.
TEST(Samplers, GammaSlopesHaveTheRightMeans) {
  const auto slopes = [](const Arrays& a) {
    return Arrays{
        gradients([](const Arrays& b) { return sum(random::loggamma(key(1), b[0])); }, a)[0],
        gradients([](const Arrays& b) { return sum(random::gamma(key(2), b[0])); }, a)[0]};
  };
  const Array shapes = array({1e-4, 0.05, 1.0, 40.0, 1e9});
  const Arrays found = jit_native.run(slopes, {shapes * ones({count, 1})});
  const Array expected[] = {polygamma(1, shapes), 1};
  for (const int i : {0, 1}) {
    const Array error = abs(mean(found[i], 0) / expected[i] - 1);
    EXPECT_TRUE(all(error < 5 * std_(found[i] / expected[i], 0) / std::sqrt(count) + 1e-6))
        << error;
  }
}

TEST(Samplers, DrawsWithLoopsAgreeInEveryMode) {
  const Op draws = OP(stack({random::gamma(key(a), b, {}, f64), random::poisson(key(a), b),
                             random::binomial(key(a), 70, b / 40, {}, f64)}));
  const Array parameters = linspace(0.1, 39, 16, f64), seeds = array({5, 6});
  const Array second = eager_interpreted.run(as_function(draws), {seeds(1), parameters})[0];
  expect_result(draws, {seeds(1), parameters}, to_host(second));
  const Array both =
      vmap([&](const Array& seed) { return call(draws, {seed, parameters}); })(seeds);
  EXPECT_TRUE(allclose(both(1), second));
  EXPECT_FALSE(allclose(both(0), second));
}

TEST(Samplers, InvalidParametersGiveNan) {
  const Host odd = tiled(list({nan, -1, -inf, 0, inf}, f32), 16);
  const auto expect = [&](const Op& op, const std::vector<Real>& values) {
    for (const Mode& mode : {eager_interpreted, jit_native})
      EXPECT_TRUE(matches(to_host(mode.run(as_function(op), {to_array(odd)})[0]),
                          tiled(list(values, f32), 16)));
  };
  expect(OP(random::gamma(key(0), a)), {nan, nan, nan, 0, inf});
  expect(OP(random::binomial(key(0), a, 0.5)), {nan, nan, nan, 0, nan});
  expect(OP(random::binomial(key(0), 100, a)), {nan, nan, nan, 0, nan});
  expect(OP(random::truncated_normal(key(0), 0, minimum(a, 0))), {nan, nan, nan, 0, 0});
}

TEST(Samplers, InvalidParametersOfIntegerDrawsAreErrors) {
  for (const double rate : {nan, -1.0, inf, 3e9})
    expect_error(eager_interpreted, OP(random::poisson(key(0), a)), {rate}, {"poisson", "rates"});
  expect_error(jit_native, OP(random::poisson(key(0), a)), {full(16, nan)}, {"poisson", "rates"});
  const Op pick = OP(random::choice(key(0), 2, 2, {.replace = false, .p = a}));
  for (const Array& bad : {array({0.0, nan}), array({-inf, -inf})})
    expect_error(OP(random::categorical(key(0), a)), {bad}, {"categorical", "logits"});
  for (const Array& bad : {array({1.0, nan}), array({2.0, -1.0}), array({0.0, 0.0})})
    expect_error(jit_interpreted, OP(random::choice(key(0), 2, 3, {.p = a})), {bad}, {"weights"});
  const Array one_way = array({1.0, 0.0});
  EXPECT_THROW((void)call(pick, {one_way}), Error);
}

TEST(Samplers, BadShapesAndDtypesAreErrors) {
  const Arrays three{ones(3)};
  expect_error(OP(random::gamma(key(0), a, {4})), three, {"gamma", "{3}", "{4}"});
  expect_error(OP(random::bernoulli(key(0), a, {1})), three, {"bernoulli", "{3}", "{1}"});
  expect_error(OP(random::gamma(key(0), a, {}, i32)), three, {"gamma", "i32"});
  expect_error(OP(random::poisson(key(0), a, {}, f32)), three, {"poisson", "f32"});
  expect_error(OP(random::randint(key(0), 3, 0, a)), three, {"integer bounds", "f32{3}"});
  expect_error(OP(random::multivariate_normal(key(0), a, eye(2))), three, {"f32{3}", "f32{2,2}"});
  expect_error(OP(random::dirichlet(key(0), 1.0)), {}, {"dirichlet", "axis"});
  expect_error(OP(random::categorical(key(0), a, {.axis = 1})), three, {"axis 1", "f32{3}"});
  expect_error(OP(random::categorical(key(0), zeros(0))), {}, {"no categories"});
  expect_error(OP(random::choice(key(0), a, 4, {.replace = false})), three, {"4 of 3"});
  expect_error(OP(random::choice(key(0), 2, 4, {.p = a})), three, {"2 entries", "f32{3}"});
  expect_error(OP(random::choice(key(0), 0)), {}, {"no entries"});
  expect_error(OP(random::choice(key(0), -1)), {}, {"-1"});
}

}  // namespace
}  // namespace cotan::test
