#include "prob/checks.hpp"

#include <csignal>

namespace cotan::test {
namespace {

using Samplers = InDoubles;

// A random walk from N(0, 1) with unit steps, seen through unit noise. Its posterior is normal.
void walk_model(Model& m, const Array& y) {
  Array x = 0.0;
  for (int t = 0; t < y.size(); ++t) {
    x = m.sample(fmt::format("x[{}]", t), Normal(x, 1));
    m.observe(fmt::format("y[{}]", t), Normal(x, 1), y(t));
  }
}

struct ExactWalk {
  Array y = array({1.0, 2.5, 1.5, 3.0});
  Array prior = minimum(arange(4)(all, none), arange(4)) + 1.0;
  Array covariance = linalg::inv(linalg::inv(prior) + eye(4)), mean = matmul(covariance, y);

  [[nodiscard]] double log_evidence() const {
    return MultivariateNormal(0, prior + eye(4)).log_prob(y).item<double>();
  }
};

TEST_F(Samplers, EachChainRecoversAnExactPosterior) {
  const ExactWalk exact;
  const auto lopsided = [](const Array& x) { return Normal(x + 0.3, 1.2); };
  const std::pair<Sampler, int> samplers[] = {
      {Nuts{}, 1000},
      {Nuts{.metric = Metric::dense}, 1000},
      {Nuts{.adaptation = Adaptation::windows}, 1000},
      {Nuts{.metric = Metric::dense, .adaptation = Adaptation::windows}, 1000},
      {Nuts{.forward = Forward{.chunk = 3}}, 1000},
      {Nuts{.step_size = 0.4}, 1000},
      {Hmc{}, 1000},
      {MetropolisHastings{}, 5000},
      {MetropolisHastings{.proposals = {{"x[0]", lopsided}, {"x[3]", lopsided}}}, 5000},
      {EllipticalSlice{}, 3000},
      {ParticleGibbs{.particles = 5}, 3000},
      {Gibbs{{{"x[0]"}, Hmc{}},
             {{"x[1]"}, ParticleGibbs{.particles = 3}},
             {{"x[2]"}, EllipticalSlice{}},
             {{}, MetropolisHastings{}}},
       3000}};
  int number = 0;
  for (const auto& [sampler, draws] : samplers) {
    SCOPED_TRACE(number++);
    const Summary summary = sample({walk_model, exact.y}, sampler, quietly(draws)).summary();
    for (int t = 0; t < 4; ++t)
      EXPECT_TRUE(recovers(summary, fmt::format("x[{}]", t), exact.mean(t).item<double>(),
                           sqrt(exact.covariance(t, t)).item<double>()));
  }
}

TEST_F(Samplers, ParticlesRecoverItAndTheEvidence) {
  const ExactWalk exact;
  for (const Sampler& sampler :
       {Sampler(Smc{}), Sampler(Smc{.kernel = Hmc{.steps = 4}, .moves = 2}),
        Sampler(ParticleFilter{})}) {
    const Chains chains = sample({walk_model, exact.y}, sampler, quietly(3000));
    EXPECT_NEAR(mean(chains.stats().at("log_evidence")).item<double>(), exact.log_evidence(), 0.08);
    for (int t = 0; t < 4; ++t) {
      const Array x = chains[fmt::format("x[{}]", t)];
      EXPECT_TRUE(
          is_near(stack({mean(x), var(x)}), stack({exact.mean(t), exact.covariance(t, t)}), 0.04))
          << sampler.index();
    }
  }
  EXPECT_ERROR(sample([](Model& m) { m.flat("a"); }, Smc{}, quietly()), "\"a\" is flat");
  EXPECT_ERROR(sample([](Model& m) { m.reject_if(m.sample("a", Normal(0, 1)) < 9, "low"); }, Smc{},
                      quietly()),
               "density of zero. For the first, the model rejects it: low");
}

TEST_F(Samplers, TakeABareLogDensity) {
  const Program program = from_log_density(
      [](const Array& x) { return -sum(square((x - array({1.0, -1.0})) / 0.5)) / 2; }, zeros({2}));
  for (const Sampler& sampler :
       {Sampler(Hmc{}), Sampler(MetropolisHastings{}), Sampler(EllipticalSlice{})})
    EXPECT_TRUE(recovers(sample(program, sampler, quietly(3000)).summary(), "x[1]", -1, 0.5));
}

TEST_F(Samplers, MoveMatricesAndSimplexes) {
  const auto model = [](Model& m) {
    m.observe("counts", Multinomial(6, m.sample("p", Dirichlet(ones({3})))), array({4, 2, 0}));
    const Array factor = m.sample("factor", LKJCholesky(3, 2));
    m.record("correlation", matmul(factor, factor.T()));
    m.sample("w", Wishart(5, eye(2)));
  };
  const Summary summary = sample(model, Nuts{}, quietly()).summary();
  EXPECT_TRUE(recovers(summary, "p[0]", 5.0 / 9, std::sqrt(5.0 * 4 / (81 * 10))));
  EXPECT_TRUE(recovers(summary, "correlation[2,1]", 0, std::sqrt(1.0 / 6)));
  EXPECT_TRUE(recovers(summary, "w[1,1]", 5, std::sqrt(10)));
}

TEST_F(Samplers, GibbsMovesDiscreteUnknowns) {
  const Array y = array({-1.0, 0.5, 2.0});
  const auto model = [](Model& m, const Array& data) {
    const Array z = m.sample("z", Bernoulli(m.sample("p", Beta(2, 2))), {3});
    m.observe("y", Normal(array({-1.0, 1.0})(z), 1), data);
    m.observe("seen", Binomial(m.sample("n", Poisson(40)), 0.25), 12);  // the rest is Poisson(30)
    m.sample("split", Multinomial(8, array({0.25, 0.75})));
  };
  const Array p = linspace(0, 1, 2001)(all, none), high = p * exp(Normal(1, 1).log_prob(y));
  const Array either = high + (1 - p) * exp(Normal(-1, 1).log_prob(y)),
              weights = ravel(p * (1 - p)) * prod(either, 1);
  const auto share = (sum(weights * (high / either)(all, 1)) / sum(weights)).item<double>();

  for (const Kernel& kernel : {Kernel(MetropolisHastings{}), Kernel(ParticleGibbs{})}) {
    const Chains chains = sample({model, y}, Gibbs{{{"p"}, Nuts{}}, {{}, kernel}}, quietly(2000));
    EXPECT_EQ(chains["z"].dtype(), i64);
    EXPECT_TRUE(recovers(chains.summary(), "z[1]", share, std::sqrt(share * (1 - share))));
    EXPECT_TRUE(recovers(chains.summary(), "n", 42, std::sqrt(30)));
    EXPECT_TRUE(recovers(chains.summary(), "split[0]", 2, std::sqrt(1.5)));
  }
  EXPECT_ERROR(sample({model, y}, Gibbs{{{"p"}, Nuts{}}}, quietly()),
               "no block of Gibbs moves the unknown \"z\"");
  EXPECT_ERROR(sample({model, y}, Gibbs{{{"q"}, Nuts{}}}, quietly()), "names \"q\"");
}

// A sum of k standard normals is seen with unit noise, so given k the datum is N(0, k + 1).
void components_model(Model& m) {
  const int count = m.sample("k", Categorical(array({0.4, 0.3, 0.2, 0.1}))).item<int>() + 1;
  Array total = 0.0;
  for (int i = 0; i < count; ++i) total += m.sample(fmt::format("mu[{}]", i), Normal(0, 1));
  m.observe("y", Normal(total, 1), 3.0);
}

TEST_F(Samplers, TheNumberOfComponentsMayChange) {
  const Array spread = arange(4) + 2.0;
  const Array chances =
      softmax(log(array({0.4, 0.3, 0.2, 0.1})) + Normal(0, sqrt(spread)).log_prob(3.0));
  const auto expected = [&](const Array& given_k) { return sum(chances * given_k).item<double>(); };
  const double k = expected(spread - 2), mu = expected(3 / spread);
  const Sampler samplers[] = {Gibbs{{{"k"}, MetropolisHastings{}}, {{"mu"}, Hmc{.steps = 4}}},
                              Gibbs{{{"k"}, ParticleGibbs{.particles = 4}}, {{"mu"}, Nuts{}}},
                              Gibbs{{{"k"}, MetropolisHastings{}}, {{"mu"}, EllipticalSlice{}}},
                              MetropolisHastings{}, ParticleGibbs{.particles = 8}};
  for (const Sampler& sampler : samplers) {
    SamplingOptions options = quietly(1000, 100);
    options.chains = 2;
    options.thin = &sampler == &samplers[2] || &sampler == &samplers[3] ? 3 : 1;  // slow to mix
    const Chains chains = sample(components_model, sampler, options);
    EXPECT_TRUE(
        recovers(chains.summary(), "k", k, std::sqrt(expected(square(spread - 2)) - k * k)));
    EXPECT_TRUE(recovers(chains.summary(), "mu[0]", mu,
                         std::sqrt(expected(1 - 1 / spread + square(3 / spread)) - mu * mu)));
    EXPECT_TRUE(array_equal(isnan(chains["mu[2]"]), chains["k"] < 2));
  }
  const ThreadCount one(1);
  EXPECT_EQ(
      counted([&] { (void)sample(components_model, samplers[0], quietly(100, 100)); }).compiles, 0);

  const Chains particles = sample(components_model, Smc{.moves = 1}, quietly(200));
  EXPECT_NEAR(mean(particles["k"]).item<double>(), k, 0.15);
  EXPECT_EQ(log_likelihood(components_model, particles)["y"].shape(), Shape({4, 200}));
  EXPECT_NEAR(var(sample_prior(components_model, {.draws = 2000})["y"]).item<double>(), 3, 0.4);
}

TEST_F(Samplers, AnUnknownMayAppearWithinAStep) {
  const auto model = [](Model& m, bool depends) {
    const Array s = m.sample("s", Normal(0, 1));
    m.observe("y", Normal(s > 0 ? m.sample("z", Normal(depends ? s : 0, 1)) : 0, 1), 2.0);
  };
  const double with = exp(Normal(0, std::sqrt(2)).log_prob(2.0)).item<double>(),
               without = exp(Normal(0, 1).log_prob(2.0)).item<double>();
  const double mean = (with - without) / (with + without) * std::sqrt(2 / std::numbers::pi);
  const Gibbs gibbs{{{"s"}, Hmc{.steps = 4, .step_size = 0.4}}, {{"z"}, MetropolisHastings{}}};
  EXPECT_TRUE(recovers(sample({model, false}, gibbs, quietly(500, 50)).summary(), "s", mean,
                       std::sqrt(1 - mean * mean)));
  EXPECT_ERROR(sample({model, true}, gibbs, quietly()), "\"z\" comes and goes within one step");

  const auto resized = [](Model& m) {
    m.sample("z", Normal(1, 1), {m.sample("s", Normal(0, 1)) > 0 ? 2 : 3});
  };
  const Chains chains =
      sample(resized, Gibbs{{{"s"}, MetropolisHastings{}}, {{"z"}, Nuts{}}}, quietly(1000, 200));
  EXPECT_TRUE(recovers(chains.summary(), "s", 0, 1));
  EXPECT_TRUE(recovers(chains.summary(), "z[1]", 1, 1));
  EXPECT_TRUE(array_equal(isnan(chains["z"](all, all, 2)), chains["s"] > 0));
}

// The factor turns odds of 1 to 9 into even ones, and makes the runs that have it longer.
TEST_F(Samplers, ParticlesMayDifferInTheirNumberOfObservations) {
  const auto model = [](Model& m) {
    m.observe("y", Normal(m.sample("a", Normal(0, 1)), 0.2), 1.0);
    if (m.sample("b", Bernoulli(0.1)).item<bool>()) m.factor("f", std::log(9));
  };
  EXPECT_NEAR(
      mean(sample(model, ParticleGibbs{.particles = 4}, quietly(1000, 10))["b"]).item<double>(),
      0.5, 0.1);
}

// Only a share from 0 to 1 is valid, and its prior is flat there.
TEST_F(Samplers, AnInvalidParameterOnlyRejectsAParticle) {
  const auto model = [](Model& m) {
    const Array share = m.sample("share", Uniform(-1, 2)), both = stack({share, 1 - share});
    m.sample("side", Categorical(both));
    m.sample("mixed", Mixture(both, Normal(arange(2), 1)));
    m.sample("counts", Multinomial(3, both));
  };
  const auto rooted = [](Model& m) {
    m.sample("flip", Bernoulli::from_logit(sqrt(m.sample("share", Uniform(-1, 1)))));
  };
  for (const Program& program : {Program(model), Program(rooted)})
    EXPECT_TRUE(recovers(sample(program, ParticleGibbs{.particles = 8}, quietly(500, 10)).summary(),
                         "share", 0.5, std::sqrt(1.0 / 12)));
}

// Talts et al. (2018): the rank of the truth among the posterior's draws is uniform.
TEST_F(Samplers, NutsIsCalibrated) {
  constexpr int fits = 200, bins = 10;
  const auto model = [](Model& m, const Array& y) {
    const Array sd = m.sample("sd", Gamma(3, 3)), slope = m.sample("slope", Normal(0, sd));
    m.observe("y", StudentT(5, slope * arange(4), sd), y);
  };
  const Chains truths = sample_prior({model, zeros({4})}, {.draws = fits});
  std::map<std::string, std::array<int, bins>> counts;
  for (int i = 0; i < fits; ++i) {
    const Chains fit = sample({model, truths["y"](0, i)}, Nuts{},
                              {.chains = 1,
                               .warmup = 200,
                               .draws = bins - 1,
                               .thin = 10,
                               .seed = i,
                               .progress = false,
                               .warn = false});
    for (const char* name : {"sd", "slope"})
      ++counts[name][sum(fit[name] < truths[name](0, i)).item<int>()];
  }
  for (const auto& [name, ranks] : counts) {
    double chi_squared = 0;
    for (const int count : ranks)
      chi_squared += std::pow(count - 1.0 * fits / bins, 2) * bins / fits;
    EXPECT_LT(chi_squared, 27.88) << name;  // the 99.9% point for 9 degrees of freedom
  }
}

TEST_F(Samplers, ASeedGivesTheSameDrawsOnAnyNumberOfThreads) {
  const auto draws = [](int threads, std::int64_t seed) {
    const ThreadCount count(threads);
    SamplingOptions options = quietly(50, 300);
    options.seed = seed;
    return stack({sample({walk_model, ones({2})}, Nuts{}, options)["x[1]"],
                  sample(components_model, Gibbs{{{"k"}, MetropolisHastings{}}, {{}, Nuts{}}},
                         options)["mu[0]"]});
  };
  const Array first = draws(1, 7);
  EXPECT_TRUE(array_equal(first, draws(3, 7)));
  EXPECT_FALSE(any(first == draws(1, 8)).item<bool>());
  EXPECT_FALSE(any(first(all, 0) == first(all, 1)).item<bool>());
}

TEST_F(Samplers, AnInterruptedRunKeepsItsDraws) {
  const Program program{walk_model, ones({2})};
  const ThreadCount one(1);
  const Chains whole = sample(program, Nuts{}, quietly(1000, 100));
  SamplingOptions options = quietly(1'000'000'000, 100);
  options.stop_on_interrupt = true;
  for (const bool by_signal : {false, true}) {
    options.keep_going = [&](std::int64_t, std::int64_t step) {
      return step != 900 || (by_signal && std::raise(SIGINT) == 0);
    };
    const Chains part = sample(program, Nuts{}, options);
    EXPECT_GT(part.draw_count(), 500);
    EXPECT_TRUE(array_equal(part["x[0]"], whole["x[0]"](all, slice(0, part.draw_count()))));
  }
  options.keep_going = [](std::int64_t, std::int64_t) { return false; };
  EXPECT_ERROR(sample(program, Nuts{}, options), "stopped before its first draw");
  EXPECT_ERROR(sample(program, Nuts{.target_accept = 1}, quietly()), ".target_accept must be from");
}

TEST_F(Samplers, OptimisersFindModes) {
  const auto model = [](Model& m, const Array& counts) {
    const Array rate = m.sample("rate", Gamma(3, 2));
    m.record("wait", 1 / rate);
    m.observe("counts", Poisson(rate), counts);
  };
  const Program program{model, array({4, 6, 2})};
  EXPECT_TRUE(is_near(maximum_a_posteriori(program).values.at("rate"), 14.0 / 5, 1e-6));
  const Estimate likeliest = maximum_likelihood(program);
  EXPECT_TRUE(is_near(likeliest.values.at("wait"), 0.25, 1e-6));
  EXPECT_TRUE(is_near(likeliest.log_density, sum(Poisson(4).log_prob(array({4, 6, 2})))));
  EXPECT_ERROR(maximum_a_posteriori(
                   [](Model& m) { m.sample("x", Normal(0, m.sample("sd", HalfNormal(1)))); }),
               "maximum");
}

TEST_F(Samplers, AdviIsExactForANormalPosterior) {
  const ExactWalk exact;
  const Approximation full = advi({walk_model, exact.y}, {.full_rank = true});
  EXPECT_TRUE(is_near(full.mean, exact.mean, 1e-3));
  EXPECT_TRUE(is_near(matmul(full.scale, full.scale.T()), exact.covariance, 1e-3));
  EXPECT_NEAR(full.elbo, exact.log_evidence(), 1e-3);
  EXPECT_LT(full.pareto_k, 0.5);
  EXPECT_TRUE(recovers(full.draws.summary(), "x[3]", exact.mean(3).item<double>(),
                       sqrt(exact.covariance(3, 3)).item<double>()));

  const Array covariance = array({{1e6, 0.999}, {0.999, 1e-6}});
  const auto ridge = [&](Model& m) {
    m.sample("x", MultivariateNormal(array({5e3, 1.0}), covariance));
  };
  const Approximation diagonal = advi(ridge, {.warn = false});
  EXPECT_TRUE(is_near(diagonal.scale, rsqrt(diag(linalg::inv(covariance))), 1e-3, 0));
  EXPECT_TRUE(is_near(diagonal.mean, array({5e3, 1.0}), 2e-3, 0));
  EXPECT_GT(diagonal.pareto_k, 0.5);
}

}  // namespace
}  // namespace cotan::test
