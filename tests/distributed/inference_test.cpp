#include "distributed/ranks.hpp"

#include <cotan/prob.hpp>

namespace cotan::test {
namespace {

using Inference = Ranks;

void expect_same_chains(const prob::Chains& actual, const prob::Chains& expected) {
  ASSERT_EQ(actual.variables().size(), expected.variables().size());
  for (const auto& [name, draws] : expected.variables())
    EXPECT_TRUE(matches(to_host(actual[name]), to_host(draws), {0, 0})) << name;
  for (const auto& [name, seen] : expected.stats())
    EXPECT_TRUE(matches(to_host(actual.stats().at(name)), to_host(seen), {0, 0})) << name;
}

void unknown_mean(prob::Model& m, const Array& y) {
  m.observe("y", prob::Normal(m.sample("mu", prob::Normal(0, 1)), 1), y);
}

TEST_F(Inference, ChainsOnRanksAreThoseOfOneProcess) {
  const prob::Program program(unknown_mean, wave({5}, 0, f64));
  const prob::SamplingOptions options{.chains = 3, .warmup = 30, .draws = 20, .warn = false};
  expect_same_chains(dist::sample(world, program, prob::Nuts{}, options),
                     prob::sample(program, prob::Nuts{}, options));
  EXPECT_ERROR(dist::sample(world, {unknown_mean, array({nan})}), "failed on rank 0");
}

TEST_F(Inference, VariablesThatSomeChainsLackAreNan) {
  const auto model = [](prob::Model& m) {
    const auto count = m.sample("count", prob::Binomial(3, 0.4)).item<std::int64_t>();
    if (count > 0) m.sample("x", prob::Normal(0, 1), {count});
  };
  const prob::SamplingOptions options{.chains = 4, .draws = 1, .seed = 1, .warn = false};
  expect_same_chains(dist::sample(world, prob::Program(model), prob::ParticleFilter{}, options),
                     prob::sample(prob::Program(model), prob::ParticleFilter{}, options));
}

TEST_F(Inference, ALikelihoodOverShardsGivesTheExactPosterior) {
  const ThreadCount threads(2);  // which the chains must not use
  const Array y = wave({23}, 0, f64) + 2;
  const auto model = [&](prob::Model& m, const Array& own) {
    const auto likelihood = [&](Array mu) { return sum(prob::Normal(mu, 1).log_prob(own)); };
    m.factor("y", world.sum_over_ranks(likelihood, m.sample("mu", prob::Normal(0, 1))));
  };
  const prob::Chains chains =
      prob::sample({model, world.own_rows(y)}, prob::Nuts{},
                   {.chains = 2, .warmup = 100, .draws = 300, .warn = false});
  const prob::SummaryRow mu = chains.summary()["mu"];
  EXPECT_NEAR(mu.mean, sum(y).item<double>() / 24, 4 * mu.mcse_mean);
  EXPECT_NEAR(mu.sd, std::sqrt(1.0 / 24), 4 * mu.mcse_sd);
  if (size > 1)
    EXPECT_ERROR(prob::sample({model, world.own_rows(y)}, prob::Nuts{}, {.seed = rank}),
                 "the ranks disagree");
}

}  // namespace
}  // namespace cotan::test
