#include "prob/checks.hpp"
#include "support/mallocs.hpp"

#include <cotan/extend.hpp>

namespace cotan::test {
namespace {

using Models = InDoubles;

void location_model(Model& m, const Array& y, const Array& sd) {
  m.observe("y", Normal(m.sample("mu", Normal(0, 1)), sd), y);
}

double log_normal_density(double z) { return -z * z / 2 - std::log(2 * std::numbers::pi) / 2; }

Chains briefly(const Program& program) { return sample(program, Nuts{}, quietly(10, 10)); }

TEST_F(Models, TheLogJointIsAFunctionLikeAnyOther) {
  const LogDensity density(location_model, std::vector{1.0, 3.0}, 2.0);
  const Array at = array({0.5});
  EXPECT_EQ(density.dim(), 1);
  EXPECT_TRUE(is_near(density(at), log_normal_density(0.5) + log_normal_density(0.25) +
                                       log_normal_density(1.25) - 2 * std::log(2)));
  EXPECT_TRUE(is_near(grad(density)(at), array({0.25})));
  EXPECT_TRUE(is_near(grad(density, Forward{})(at), array({0.25})));
  EXPECT_TRUE(is_near(hessian(density)(at), array({{-1.5}})));
  EXPECT_TRUE(is_near(vmap(density)(stack({at, at})), full({2}, density(at))));
  EXPECT_TRUE(is_near(density.unconstrain(density.constrain(at)), at));
  EXPECT_EQ(counted([&] { (void)density(at + 1); }).compiles, 0);
  EXPECT_ERROR(density(zeros({2})), "a vector of 1 coordinates");
  const auto in_data = [&](Array y) { return LogDensity(location_model, y, 2.0)(at); };
  EXPECT_TRUE(is_near(jit(grad(in_data))(array({1.5})), array({-0.25})));
}

TEST_F(Models, NewDataOfTheSameShapeCompilesNothing) {
  const ThreadCount one(1);
  (void)briefly({location_model, wave({50}, 0, f64), 2.0});
  const Program other{location_model, wave({50}, 1, f64) + 5, 0.1};
  EXPECT_EQ(counted([&] {
              EXPECT_NEAR(mean(sample(other, Nuts{}, quietly(10, 100))["mu"]).item<double>(), 5,
                          0.2);
            }).compiles,
            0);
}

TEST_F(Models, WorkOnDataAloneIsDoneOnce) {
  static std::atomic<int> calls = 0;
  const auto model = [](Model& m, const Array& x) {
    const auto copy = [](const Buffers& buffers) {
      ++calls;
      std::ranges::copy(buffers.operand<double>(0), buffers.result<double>(0).begin());
    };
    m.observe("y", Normal(m.flat("mu"), 1),
              foreign_call("copy", copy, {x}, {Spec{f64, x.shape()}})[0]);
  };
  (void)sample({model, ones({3})}, Nuts{}, quietly(1000));
  EXPECT_LE(calls, 3);  // the check of the data reads it too
}

TEST_F(Models, AWarmStepAllocatesNothing) {
  if (!can_count_mallocs()) GTEST_SKIP();
  const auto model = [](Model& m, const Array& y) {
    const Array sd = m.sample("sd", HalfNormal(1)), pull = m.sample("pull", Uniform(-1, 1));
    const auto step = [&](const Array& level, const Array& x) {
      return std::pair{pull * level + x, level};
    };
    m.observe("y", Normal(scan(step, 0.0, y).second, sd), y);
  };
  const ThreadCount one(1);
  const auto mallocs = [&](std::int64_t thin) {
    SamplingOptions options = quietly(1, 100);
    options.thin = thin;
    return mallocs_in([&] { (void)sample({model, wave({100}, 0, f64)}, Nuts{}, options); });
  };
  mallocs(1);
  EXPECT_LE(mallocs(2000), mallocs(1));
}

TEST_F(Models, SubmodelsPrefixTheirNames) {
  const auto effect = [](Model& m, double sd) { return sd * m.sample("z", Normal(0, 1)); };
  const auto model = [&](Model& m) {
    const Array first = m.submodel("a", effect, 1.0);
    m.record("sum", first + m.submodel("b", effect, 2.0));
  };
  const Values values = LogDensity(model).constrain(array({1.0, 10.0}));
  EXPECT_TRUE(is_near(values.at("b.z"), 10.0));
  EXPECT_TRUE(is_near(values.at("sum"), 21.0));
}

TEST_F(Models, ConditioningWeighsAndFixingDoesNot) {
  const Program program = [](Model& m) { m.sample("b", Normal(m.sample("a", Normal(0, 1)), 1)); };
  EXPECT_TRUE(recovers(sample(program.condition({{"b", 2}}), Nuts{}, quietly()).summary(), "a", 1,
                       std::sqrt(0.5)));
  EXPECT_TRUE(recovers(sample(program.fix({{"b", 2}}), Nuts{}, quietly()).summary(), "a", 0, 1));
  EXPECT_ERROR(briefly(program.fix({{"c", 2}})), "no unknown named \"c\"");
  EXPECT_ERROR(briefly(program.condition({{"b", ones({2})}})), "\"b\" has the shape {}");
}

TEST_F(Models, WhatIsFixedOrConditionedIsChecked) {
  const Program program = [](Model& m) {
    m.sample("y", Normal(m.sample("k", Bernoulli(0.5)).item<int>(), 1));
  };
  EXPECT_ERROR(briefly(program.fix({{"k", 0.9}})), "the fixed k = 0.9 is outside the support");
  EXPECT_ERROR(briefly(program.fix({{"y", nan}})), "the fixed y = nan is not a number");
  testing::internal::CaptureStderr();
  (void)sample(program.condition({{"z", 3}}).fix({{"y", 0}}), MetropolisHastings{},
               {.warmup = 5, .draws = 5});
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "no draw has an unknown named \"z\"", said);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "named \"y\"", said);
}

TEST_F(Models, AMaskedVectorOrMatrixLeavesTheGradientAlone) {
  const auto model = [](Model& m) {
    const Array scale = m.flat("v") * eye(2), first = array({true, false});
    m.observe("y", MultivariateNormal(0, scale), array({{1.0, 2.0}, {nan, 0.0}}), {.mask = first});
    m.observe("w", Wishart(3, scale), stack({eye(2), nan * eye(2)}), {.mask = first});
  };
  // The log density is -3.5 / v - 4 log v.
  EXPECT_TRUE(is_near(grad(LogDensity(model))(array({2.0})), array({3.5 / 4 - 2})));
  EXPECT_ERROR(briefly([](Model& m) {
                 const Array means =
                     matmul(array({{1.0, 2.0}, {1.0, nan}}), m.sample("b", Normal(0, 1), {2}));
                 m.observe("y", Normal(means, 1), ones({2}), {.mask = array({true, false})});
               }),
               "the gradient for \"b\" is not finite. NaN in a matrix product");
}

TEST_F(Models, MaskedObservationsDoNotCount) {
  const auto model = [](Model& m, const Array& y, const Array& sd) {
    m.observe("y", LogNormal(m.sample("mu", Normal(0, 1)), sd), y, {.mask = y > 0});
  };
  const LogDensity masked(model, array({2.0, nan, -1.0}), array({1.0, nan, 0.0})),
      plain(model, array({2.0}), array({1.0}));
  EXPECT_TRUE(is_near(masked(ones({1})), plain(ones({1}))));
  EXPECT_TRUE(is_near(grad(masked)(ones({1})), grad(plain)(ones({1}))));
}

TEST_F(Models, RejectionsAndInvalidParametersRejectTheStep) {
  const double half_mean = std::sqrt(2 / std::numbers::pi),
               half_sd = std::sqrt(1 - half_mean * half_mean);
  const auto model = [](Model& m) {
    m.reject_if(m.sample("a", Normal(0, 1)) < 0, "a is negative");
    m.sample("c", Normal(0, m.sample("b", Normal(0, 1)) > 0));
  };
  const Summary summary = sample(model, MetropolisHastings{}, quietly(5000)).summary();
  EXPECT_TRUE(recovers(summary, "a", half_mean, half_sd));
  EXPECT_TRUE(recovers(summary, "b", half_mean, half_sd));
  EXPECT_ERROR(briefly([](Model& m) { m.reject_if(m.flat("a") < 99, "too small"); }),
               "the model rejects it: too small");
}

TEST_F(Models, MayBranchOnTheirUnknownsInCpp) {
  const auto model = [](Model& m) {
    const Array x = m.flat("x");
    m.factor("sides", x > 0 ? -square(x) / 2 : -square(x) / 8);
  };
  const double mean =
      -std::sqrt(2 / std::numbers::pi);  // a half normal of sd 2 has twice the mass of one of sd 1
  EXPECT_TRUE(
      recovers(sample(model, Nuts{}, quietly()).summary(), "x", mean, std::sqrt(3 - mean * mean)));
  EXPECT_TRUE(is_near(grad(LogDensity(model))(array({-2.0})), array({0.5})));
  EXPECT_ERROR(briefly([](Model& m) { m.factor("f", m.flat("x").item<double>()); }),
               "depends on the inputs");
}

TEST_F(Models, UsersCanAddADistribution) {
  const auto rayleigh = [](const Array& scale) {
    return Distribution({.name = "Rayleigh",
                         .parameters = {{"scale", scale, prob::positive}},
                         .support = prob::positive,
                         .log_density = [=](const Array& x) {
                           return log(x / square(scale)) - square(x / scale) / 2;
                         }});
  };
  const double pi = std::numbers::pi;
  EXPECT_TRUE(
      recovers(sample([&](Model& m) { m.sample("r", rayleigh(1.0)); }, Nuts{}, quietly()).summary(),
               "r", std::sqrt(pi / 2), std::sqrt(2 - pi / 2)));
  EXPECT_ERROR(rayleigh(1.0).sample(random::key(0)), "Rayleigh has no .draw");
}

TEST_F(Models, MistakesNameTheirVariable) {
  const Array y = array({1.0, 2.0, 3.0});
  const auto observing = [](const Array& data, Distribution (*make)(const Array&)) {
    return briefly([=](Model& m) { m.observe("y", make(m.sample("a", HalfNormal(1))), data); });
  };
  EXPECT_ERROR(briefly([](Model& m) { m.record("a", m.flat("a")); }), "the name \"a\" twice");
  EXPECT_ERROR(observing(y - 0.5, [](const Array& a) -> Distribution { return Poisson(a); }),
               "y[0] = 0.5 is outside the support of Poisson");
  EXPECT_ERROR(
      observing(y.at(1).set(nan), [](const Array& a) -> Distribution { return Normal(a, 1); }),
      "y[1] = nan is not a number");
  EXPECT_ERROR(observing(y(all, none),
                         [](const Array& a) -> Distribution { return Normal(a * ones({3}), 1); }),
               "\"y\" has the shape {3,1}, and its distribution has {3}");
  EXPECT_ERROR(observing(y, [](const Array& a) -> Distribution { return Normal(a, -1); }),
               "the Normal of \"y\" has the invalid parameter scale = -1");
  EXPECT_ERROR(observing(y, [](const Array& a) -> Distribution { return Normal(0, -a); }),
               "the Normal of \"y\" has the invalid parameter scale");
  EXPECT_ERROR(
      observing(
          y, [](const Array& a) -> Distribution { return Normal(a * array({1.0, nan, 1.0}), 1); }),
      "location[1] = nan");
  EXPECT_ERROR(briefly([](Model& m) {
                 (void)fori_loop(0, 2, [&](Array, Array x) { return x + m.flat("z"); }, 0.0);
               }),
               "\"z\" is stated inside a traced loop");
  EXPECT_ERROR(briefly([](Model& m) { m.sample("k", Poisson(1)); }), "\"k\" is discrete");
  EXPECT_ERROR(
      briefly(Program([](Model& m) { m.flat("s", prob::positive); }).starting_at({{"s", -1}})),
      "s = -1 is outside the support");
  EXPECT_ERROR(briefly([](Model&) {}), "no unknowns");
}

TEST_F(Models, N1NoStartHasADensity) {
  EXPECT_ERROR(
      briefly([](Model& m) { m.observe("y", LogNormal(0, m.sample("r", HalfNormal(1))), -1); }),
      "y = -1 is outside the support");
  const auto moving = [](Model& m) {
    m.observe("y", Uniform(0, m.sample("r", HalfNormal(1))), -1);
  };
  EXPECT_ERROR(briefly(moving), "none of 100 starting points");
  EXPECT_ERROR(briefly(moving), "y = -1 is outside the support");
}

TEST_F(Models, N2ABoundDependsOnAnUnknown) {
  const auto model = [](Model& m) { m.sample("b", Uniform(m.sample("a", Uniform(0, 2)), 3)); };
  const Chains chains = sample(model, Nuts{}, quietly());
  EXPECT_TRUE(all(chains["a"] < chains["b"] && chains["b"] < 3).item<bool>());
  EXPECT_TRUE(recovers(chains.summary(), "a", 1, std::sqrt(1.0 / 3)));
  EXPECT_TRUE(recovers(chains.summary(), "b", 2, 2.0 / 3));
  const LogDensity density(model);
  EXPECT_TRUE(is_near(density(zeros({2})), -2.772588722239781, 1e-15));
  EXPECT_TRUE(is_near(jit(density)(zeros({2})), -2.772588722239781, 1e-15));
}

TEST_F(Models, N3NanIsADivergenceAndAFlatDensityIsImproper) {
  const auto cut = [](const Array& x) { return where(x < 1, -x * x / 2, nan); };
  const Chains chains = sample(from_log_density(cut, 0.0), Nuts{}, quietly(4000));
  EXPECT_LT(max(chains["x"]).item<double>(), 1);
  EXPECT_TRUE(recovers(chains.summary(), "x", -0.28760, 0.79353));
  EXPECT_TRUE(warns(chains.summary(), "divergence"));

  const Program level = from_log_density([](const Array&) { return Array(0.0); }, 0.0);
  for (const Sampler& sampler : {Sampler(Nuts{}), Sampler(Hmc{}), Sampler(MetropolisHastings{})})
    EXPECT_ERROR(sample(level, sampler, quietly()), "looks improper");
  const auto partly = [](Model& m) { m.sample("a", Normal(0, 1)), m.flat("b"); };
  EXPECT_ERROR(sample(partly, Nuts{}, quietly()), "however far \"b\" goes");
  EXPECT_TRUE(warns(sample(partly, Nuts{.adaptation = Adaptation::windows}, quietly(200)).summary(),
                    "improper"));
}

TEST_F(Models, N4NutsRefusesUnknownsThatChange) {
  const auto model = [](Model& m) {
    m.sample("z", Normal(0, 1), {m.sample("s", Normal(0, 1)) > 0 ? 2 : 3});
  };
  EXPECT_ERROR(sample(model, Nuts{}, quietly()),
               "the latent variables must keep their names and shapes");
}

}  // namespace
}  // namespace cotan::test
