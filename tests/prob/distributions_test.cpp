#include "prob/checks.hpp"

namespace cotan::test {
namespace {

using Distributions = InDoubles;
using Constraints = InDoubles;

struct Family {
  std::string name;
  Distribution distribution;
};

std::vector<Family> of_numbers() {
  const Array shares = array({0.2, 0.5, 0.3}), weights = array({0.3, 0.7});
  return {{"Normal", Normal(0.5, 2)},
          {"StudentT", StudentT(3.5, 0.5, 2)},
          {"Cauchy", Cauchy(0.5, 2)},
          {"Laplace", Laplace(0.5, 2)},
          {"Logistic", Logistic(0.5, 2)},
          {"HalfNormal", HalfNormal(2)},
          {"HalfCauchy", HalfCauchy(2)},
          {"LogNormal", LogNormal(0.5, 0.7)},
          {"Exponential", Exponential(1.5)},
          {"Gamma", Gamma(2.5, 1.5)},
          {"InverseGamma", InverseGamma(2.5, 1.5)},
          {"Weibull", Weibull(1.5, 2)},
          {"Pareto", Pareto(0.3, 2.5)},
          {"Uniform", Uniform(0, 0.9)},
          {"Beta", Beta(2.5, 1.5)},
          {"Bernoulli", Bernoulli(0.25)},
          {"Bernoulli", Bernoulli::from_logit(-std::log(3))},
          {"Binomial", Binomial(12, 0.25)},
          {"Binomial", Binomial::from_logit(12, -std::log(3))},
          {"BetaBinomial", BetaBinomial(12, 2.5, 1.5)},
          {"Poisson", Poisson(3.5)},
          {"Poisson", Poisson::from_log_rate(std::log(3.5))},
          {"NegativeBinomial", NegativeBinomial(2.5, 0.5)},
          {"NegativeBinomial", NegativeBinomial::from_mean(5, 2.5)},
          {"Categorical", Categorical(shares)},
          {"Categorical", Categorical::from_logits(log(shares) + 3)},
          {"OrderedLogistic", OrderedLogistic(0.3, array({-1.0, 0.5, 2.0}))},
          {"TruncatedNormal", Truncated(Normal(0.5, 2), {.lower = -0.5, .upper = 4})},
          {"FarTruncatedNormal", Truncated(Normal(0, 1), {.lower = 40})},
          {"TruncatedPoisson", Truncated(Poisson(3.5), {.lower = 2, .upper = 7})},
          {"NormalMixture", Mixture(weights, Normal(array({-2.0, 1.0}), array({1.0, 0.5})))},
          {"MixedMixture", Mixture(weights, {Exponential(0.5), Cauchy(1, 0.5)})}};
}

Array covariance_of_three() { return array({{2.0, 0.6, -0.3}, {0.6, 1.0, 0.2}, {-0.3, 0.2, 0.5}}); }

std::vector<Family> of_arrays() {
  const Array centre = array({1.0, 0.0, -1.0});
  return {{"Multinomial", Multinomial(7, array({0.2, 0.5, 0.3}))},
          {"Dirichlet", Dirichlet(array({0.5, 2.0, 3.0}))},
          {"MultivariateNormal", MultivariateNormal(centre, covariance_of_three())},
          {"MultivariateNormal",
           MultivariateNormal::from_cholesky(centre, linalg::cholesky(covariance_of_three()))},
          {"Wishart", Wishart(4.5, covariance_of_three())},
          {"LKJCholesky", LKJCholesky(3, 2.5)}};
}

TEST_F(Distributions, AgreeWithSciPy) {
  for (const auto& [name, distribution] : of_numbers()) {
    const auto expected = [&, key = "densities." + name](const char* what) {
      return reference(key + "." + what);
    };
    const Array x = expected("x");
    EXPECT_TRUE(is_near(distribution.log_prob(x), expected("log_prob"))) << name;
    EXPECT_TRUE(is_near(distribution.cdf(x), expected("cdf"), 1e-9, 1e-6)) << name;
    EXPECT_TRUE(is_near(exp(distribution.log_survival(x)), expected("survival"), 1e-9, 1e-6))
        << name;
    EXPECT_TRUE(std::isnan(distribution.log_prob(nan).item<double>())) << name;
  }
  for (const auto& [name, distribution] : of_arrays())
    EXPECT_TRUE(is_near(distribution.log_prob(reference("densities." + name + ".x")),
                        reference("densities." + name + ".log_prob")))
        << name;
}

TEST_F(Distributions, HaveSciPysQuantilesAndTheirDerivatives) {
  for (const auto& [name, distribution] : of_numbers())
    if (name == "Gamma" || name == "Cauchy" || name == "BetaBinomial" ||
        name == "TruncatedNormal") {
      EXPECT_TRUE(is_near(distribution.quantile(array({0.01, 0.3, 0.95})),
                          reference("densities." + name + ".quantiles"), 1e-9))
          << name;
    }
  EXPECT_TRUE(is_near(grad([](Array rate) { return Exponential(rate).quantile(0.75); })(2.0),
                      -std::log(4) / 4));
}

// Each is at a limit with a closed form, where a careless formula rounds its argument to 1.
TEST_F(Distributions, KeepTheirDigitsAtExtremeParameters) {
  EXPECT_TRUE(is_near(Beta(0.01, 1).log_survival(1e-20), std::log1p(-std::pow(1e-20, 0.01))));
  EXPECT_TRUE(is_near(Binomial(1e13, 1e-13).log_cdf(0), -1.0));
  EXPECT_TRUE(is_near(Binomial::from_logit(10, 40).log_cdf(9), std::log(10) - 40));
  EXPECT_TRUE(is_near(NegativeBinomial::from_mean(3, 1e17).cdf(2), 8.5 * std::exp(-3)));
  EXPECT_TRUE(is_near(BetaBinomial(10, 1e15, 1e15).log_prob(5), std::log(252.0 / 1024)));
  EXPECT_TRUE(is_near(StudentT(1e18, 0, 1).cdf(-3), std::erfc(3 / std::sqrt(2)) / 2));
  EXPECT_TRUE(is_near(StudentT(2e6, 0, 1).log_cdf(-3), -6.607713909925861));  // SciPy's
}

TEST_F(Distributions, TakeThePrecisionOfTheirPointUnderAnyDefault) {
  const DefaultDtypes narrow(f32);
  // The sum of three terms of the mass, in rational numbers.
  EXPECT_NEAR(BetaBinomial(7, 0.3, 0.7).cdf(scalar(2, f64)).item<double>(), 0.64687539375, 1e-13);
}

TEST_F(Distributions, AQuantileOnAStepIsThatStep) {
  EXPECT_TRUE(is_near(Poisson(3).quantile(Poisson(3).cdf(arange(10))), arange(10)));
  EXPECT_TRUE(is_near(Categorical(full({10}, 0.1)).quantile(arange(1, 10) / 10.0), arange(9)));
  EXPECT_EQ(fmt::format("{}", Binomial(2, 0.5).quantile(0.25).item<double>()), "0");
}

// By the inequality of Dvoretzky, Kiefer and Wolfowitz, a right sampler fails once in 10^5.
TEST_F(Distributions, DrawWhatTheirCdfSays) {
  constexpr int count = 10'000;
  for (const auto& [name, distribution] : of_numbers()) {
    const Array draws = distribution.sample(random::key(3), {count}),
                x = reference("densities." + name + ".x");
    EXPECT_EQ(draws.dtype(), distribution.support().is_discrete() ? i64 : f64) << name;
    EXPECT_TRUE(all(distribution.support().contains(draws)).item<bool>()) << name;
    EXPECT_TRUE(is_near(mean(draws(all, none) <= x, 0), reference("densities." + name + ".cdf"),
                        0.025e-3, 1e3))
        << name;
  }
}

TEST_F(Distributions, OfArraysHaveTheirMoments) {
  const auto families = of_arrays();
  const auto draws = [&](int i) {
    const Array drawn = families[i].distribution.sample(random::key(i), {20'000});
    EXPECT_TRUE(all(families[i].distribution.support().contains(drawn)).item<bool>()) << i;
    return drawn.astype(f64);
  };
  EXPECT_TRUE(is_near(mean(draws(0), 0), array({1.4, 3.5, 2.1}), 0.015));
  EXPECT_TRUE(is_near(mean(draws(1), 0), array({0.5, 2.0, 3.0}) / 5.5, 0.005));
  const Array offsets = draws(2) - array({1.0, 0.0, -1.0});
  EXPECT_TRUE(is_near(matmul(offsets.T(), offsets) / 20'000, covariance_of_three(), 0.03));
  EXPECT_TRUE(is_near(mean(draws(4), 0), 4.5 * covariance_of_three(), 0.03));
  const Array factors = draws(5);  // each correlation has the variance 1 / (2 eta + size - 1)
  EXPECT_TRUE(is_near(mean(square(matmul(factors, matrix_transpose(factors))), 0),
                      1.0 / 7 + 6.0 / 7 * eye(3), 0.005));
}

TEST_F(Distributions, BroadcastOverBatches) {
  const Array p = array({{0.2, 0.8}, {0.6, 0.4}, {0.5, 0.5}});
  EXPECT_TRUE(is_near(Categorical(p).log_prob(array({1, 0, 1})), log(array({0.8, 0.6, 0.5}))));
  EXPECT_EQ(Multinomial(array({3, 4, 5}), p).sample(random::key(0), {7, 3}).shape(),
            Shape({7, 3, 2}));
  const Mixture mixed(p, Normal(array({0.0, 9.0}), 1));
  EXPECT_EQ(mixed.batch_shape(), Shape({3}));
  EXPECT_TRUE(is_near(mixed.log_prob(0.0), log(p(all, 0)) + Normal(0, 1).log_prob(0.0)));
  const MultivariateNormal scaled(zeros({2}), stack({eye(2), 4 * eye(2)}));
  EXPECT_TRUE(is_near(scaled.log_prob(ones({2})), 2 * Normal(0, array({1.0, 2.0})).log_prob(1)));
  const Mixture of_vectors(array({0.5, 0.5}), scaled);
  EXPECT_TRUE(
      is_near(of_vectors.log_prob(ones({2})), logsumexp(scaled.log_prob(ones({2}))) - std::log(2)));
  EXPECT_EQ(of_vectors.sample(random::key(0), {5}).shape(), Shape({5, 2}));
  EXPECT_TRUE(is_near(vmap([](Array sd) { return Normal(0, sd).log_prob(1); })(array({1.0, 2.0})),
                      Normal(0, array({1.0, 2.0})).log_prob(1)));
  const DefaultDtypes narrow(f32);
  EXPECT_EQ(Gamma(2, 1).log_prob(ones({2})).dtype(), f32);
  EXPECT_EQ(Gamma(2, 1).log_prob(ones({2}, f64)).dtype(), f64);
}

TEST_F(Distributions, RefuseBadParameters) {
  EXPECT_TRUE(is_near(Normal(0, array({-1.0, 0.0})).log_prob(1), array({nan, nan})));
  EXPECT_TRUE(std::isnan(Gamma(-1, 1).sample(random::key(0)).item<double>()));
  EXPECT_TRUE(std::isnan(Categorical(array({0.5, 0.6})).log_prob(0).item<double>()));
  EXPECT_TRUE(
      std::isnan(Truncated(Normal(0, 1), {.lower = 2, .upper = 1}).log_prob(1.5).item<double>()));
  EXPECT_ERROR(Poisson(-1).sample(random::key(0)), "invalid parameter");
  for (const Distribution& each :
       {Bernoulli::from_logit(nan), Binomial::from_logit(3, nan), Poisson::from_log_rate(nan),
        Categorical::from_logits(full({2}, -inf)), Distribution(OrderedLogistic(nan, ones({1})))})
    EXPECT_ERROR(each.sample(random::key(0)), "invalid parameter");
  EXPECT_ERROR(Poisson::from_log_rate(800).sample(random::key(0)), "draws fit");
  EXPECT_TRUE(
      is_near(stack({Normal(nan, 1).quantile(0.3), Bernoulli(0.3).cdf(nan)}), full({2}, nan)));
  EXPECT_ERROR(Normal(zeros({2}), ones({3})), "the scale of Normal makes a batch of shape {3}");
  EXPECT_ERROR(Normal(zeros({2}), 1).sample(random::key(0), {3}), "does not broadcast to {3}");
  EXPECT_ERROR(Dirichlet(ones({3})).log_prob(ones({2})), "must be {3}");
  EXPECT_ERROR(Dirichlet(ones({3})).cdf(ones({3})), "has no CDF");
  EXPECT_ERROR(Mixture(array({0.5, 0.5}), {Normal(0, 1), Poisson(1)}), "cannot have one component");
}

TEST_F(Constraints, MapOntoTheirSetsWithTheRightJacobian) {
  const auto lower_entries = [](int k) {
    return [k](const Array& x) {
      const auto [rows, columns] = tril_indices(3, k);
      return x(ellipsis, rows, columns);
    };
  };
  struct Case {
    Constraint set;
    Shape shape;
    std::function<Array(const Array&)> free_entries = [](const Array& x) { return x; };
  };
  const Case cases[] = {
      {prob::real, {2}},
      {prob::positive, {2}},
      {less_than(3), {2}},
      {interval(array({-1.0, -inf, 0.0, -inf}), array({2.0, 1.0, inf, inf})), {4}},
      {ordered, {2, 3}},
      {positive_ordered, {3}},
      {simplex, {2, 4}, [](const Array& x) { return x(all, slice(0, 3)); }},
      {cholesky_factor, {3, 3}, lower_entries(0)},
      {cholesky_correlation, {2, 3, 3}, lower_entries(-1)},
      {positive_definite, {3, 3}, lower_entries(0)}};
  for (const Case& each : cases) {
    const Array u = wave({each.set.free_size(each.shape)}, 1, f64);
    const auto [x, log_jacobian] = each.set.constrain(u, each.shape);
    const Array jacobian = jit(jacfwd([&](Array free) {
      return ravel(each.free_entries(each.set.constrain(free, each.shape).value));
    }))(u);
    EXPECT_TRUE(all(each.set.contains(x)).item<bool>()) << to_string(each.set);
    EXPECT_TRUE(is_near(each.set.unconstrain(x), u)) << to_string(each.set);
    EXPECT_TRUE(is_near(log_jacobian, linalg::slogdet(jacobian).logabsdet)) << to_string(each.set);
  }
  EXPECT_TRUE(is_near(simplex.constrain(zeros({0}), {1}).value, ones({1})));
  EXPECT_TRUE(is_near(cholesky_correlation.constrain(zeros({0}), {1, 1}).value, ones({1, 1})));
  EXPECT_ERROR(simplex.free_size({}), "cannot hold");
  EXPECT_ERROR(integers(0, 3).free_size({}), "no unconstrained coordinates");
}

}  // namespace
}  // namespace cotan::test
