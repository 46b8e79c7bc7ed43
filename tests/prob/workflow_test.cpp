#include "prob/checks.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace cotan::test {
namespace {

using Workflow = InDoubles;

// As in tools/make_prob_references.py.
Array correlated_series(double memory, double drift, int draws) {
  std::vector<double> values;
  std::int64_t state = 12345;
  for (int chain = 0; chain < 4; ++chain) {
    double x = 0;
    for (int i = 0; i < draws; ++i) {
      const double u = static_cast<double>(state = state * 48271 % 2147483647) / 2147483647;
      values.push_back((x = memory * x + std::log(u / (1 - u))) + drift * chain);
    }
  }
  return array(values, {4, draws});
}

Chains chains_of(const Array& x, Chains::Stats stats = {}) {
  return Chains({{"x", x}}, std::move(stats));
}

TEST_F(Workflow, DiagnosticsAgreeWithArviZ) {
  const std::pair<std::string, Array> cases[] = {{"independent", correlated_series(0, 0, 500)},
                                                 {"sticky", correlated_series(0.995, 0, 2000)},
                                                 {"antithetic", correlated_series(-0.6, 0, 501)},
                                                 {"unmixed", correlated_series(0.5, 1.5, 300)},
                                                 {"tied", floor(correlated_series(0.5, 0, 300))}};
  for (const auto& [name, x] : cases) {
    const SummaryRow row = chains_of(x).summary()["x"];
    EXPECT_TRUE(is_near(array({row.r_hat, row.ess_bulk, row.ess_tail, row.mcse_mean, row.mcse_sd}),
                        reference("diagnostics." + name), 1e-8, 0))
        << name;
  }
}

TEST_F(Workflow, LooAgreesWithArviZ) {
  const Array means = 0.25 * correlated_series(0.3, 0, 500)(ellipsis, none);
  const Loo found = loo(chains_of(Normal(means, 1).log_prob(array({0.1, -1.0, 1.5, 4.0}))),
                        {.relative_ess = 0.8});
  EXPECT_TRUE(is_near(found.pointwise, reference("loo.pointwise")));
  EXPECT_TRUE(is_near(found.pareto_k, reference("loo.k")));
  EXPECT_TRUE(is_near(found.elpd, sum(reference("loo.pointwise"))));
  ASSERT_EQ(found.warnings.size(), 1U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Pareto k is above 0.70", found.warnings[0]);
}

TEST_F(Workflow, WarningsSayWhatIsWrong) {
  const Array good = correlated_series(0, 0, 500), flags = good > 4;
  EXPECT_TRUE(chains_of(good).summary().warnings().empty());
  EXPECT_TRUE(warns(chains_of(correlated_series(0.5, 1.5, 300)).summary(), "have not mixed for x"));
  EXPECT_TRUE(
      warns(chains_of(correlated_series(0.95, 0, 500)).summary(), "too few effective draws"));
  EXPECT_TRUE(warns(chains_of(good, {{"divergent", flags}}).summary(),
                    fmt::format("{} of 2000 draws ended in a divergence", sum(flags).item<int>())));
  EXPECT_TRUE(
      warns(chains_of(good, {{"energy", correlated_series(0.95, 0, 500)}}).summary(), "E-BFMI"));
  EXPECT_TRUE(warns(chains_of(ones({4, 50})).summary(), "stuck"));
  EXPECT_TRUE(warns(sample([](Model& m) { m.sample("x", Normal(0, 1)); },
                           Nuts{.max_depth = 2, .step_size = 0.01}, quietly(50))
                        .summary(),
                    "tree depth"));
  EXPECT_ERROR(chains_of(good)["y"], "no variable \"y\". They have x");
}

void noisy_mean(Model& m, const Array& y) {
  const Array mu = m.sample("mu", Normal(0, 1));
  m.record("is_positive", mu > 0);
  m.observe("y", Normal(mu, 1), y, {.mask = !isnan(y)});
}

TEST_F(Workflow, PredictsFromThePriorAndThePosterior) {
  const Program program{noisy_mean, array({1.0, nan, 2.0, 3.0})};
  const Chains prior = sample_prior(program, {.draws = 4000}),
               posterior = sample(program, Nuts{}, quietly(2000));
  EXPECT_TRUE(recovers(prior.summary(), "y[1]", 0, std::sqrt(2)));
  EXPECT_EQ(prior["is_positive"].dtype(), bool_);
  EXPECT_TRUE(recovers(predict(program, posterior).summary(), "y[1]", 1.5, std::sqrt(1.25)));
  EXPECT_EQ(predict({noisy_mean, zeros({7})}, posterior)["y"].shape(), Shape({4, 2000, 7}));

  const Chains logs = log_likelihood(program, posterior);
  EXPECT_TRUE(is_near(logs["y"](all, all, 2), Normal(posterior["mu"], 1).log_prob(2.0)));
  const Array seen = array({1.0, 2.0, 3.0});  // without one, the mean of the rest is shrunk by 2/3
  EXPECT_TRUE(is_near(loo(logs).pointwise,
                      Normal((6 - seen) / 3, std::sqrt(4.0 / 3)).log_prob(seen), 0.03));

  const auto picky = [](Model& m) { m.reject_if(m.sample("x", Uniform(0, 1)) < 0.9, "low"); };
  EXPECT_TRUE(recovers(sample_prior(picky).summary(), "x", 0.95, 0.1 / std::sqrt(12)));
  EXPECT_ERROR(sample_prior([](Model& m) { m.factor("f", m.sample("x", Normal(0, 1))); }),
               "the factor \"f\"");
}

TEST_F(Workflow, PredictsNothingFromMissingInputsOrForeignDraws) {
  const auto model = [](Model& m, const Array& x, bool is_masked) {
    m.observe("y{", Bernoulli::from_logit(m.sample("b[0]", Normal(0, 1)) * x), ones({2}),
              {.mask = is_masked ? !isnan(x) : Array()});
  };
  const Array x = array({1.0, nan});
  const Chains sure({{"b[0]", full({1, 50}, 99.0)}});
  for (const Chains& draws : {sure, load_stan_csv(save_stan_csv(folder / "fit.csv", sure))})
    EXPECT_TRUE(is_near(mean(predict({model, x, true}, draws)["y{"], {0, 1}), x));
  EXPECT_ERROR(predict({model, x, false}, sure), "\"y{\" has an invalid parameter");
  EXPECT_ERROR(predict({model, x, true}, chains_of(ones({1, 5}))), "none of the model's unknowns");
}

TEST_F(Workflow, ANarrowPosteriorFarFromZeroKeepsItsDigits) {
  const Chains chains = chains_of(1e6 + arange(101).reshape({1, 101}) / 100);
  save_plots(folder / "far.html", chains);
  for (const char* part : {" 1000000.5 ", " 1000000.95 ", ">1000000.5<"})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, contents_of(folder / "far.html"));
}

Chains stored_example() {
  const Array cells = arange(2 * 3 * 2 * 3).reshape({2, 3, 2, 3}), each = arange(6).reshape({2, 3});
  return Chains({{"inner.sd", each / 7}, {"table", where(cells == 4, inf, cells + 0.5)}},
                {{"log_density", -each},
                 {"accept_stat", each / 8},
                 {"step_size", full({2, 3}, 0.25)},
                 {"tree_depth", each},
                 {"leapfrogs", each},
                 {"divergent", each == 4},
                 {"energy", each + 0.5}});
}

TEST_F(Workflow, StanCsvIsWhatArviZRead) {
  const Chains chains = stored_example();
  const std::vector<fs::path> kept{prob_folder / "draws_v1/fit_1.csv",
                                   prob_folder / "draws_v1/fit_2.csv"};
  const std::vector<fs::path> written = save_stan_csv(folder / "fit.csv", chains);
  for (std::size_t i = 0; i < 2; ++i) EXPECT_EQ(contents_of(written.at(i)), contents_of(kept[i]));
  EXPECT_TRUE(is_near(chains["table"], reference("read_by_arviz.table"), 0));
  EXPECT_TRUE(is_near(chains["inner.sd"], reference("read_by_arviz.inner_sd"), 0));
  EXPECT_TRUE(is_near(chains.stats().at("divergent"), reference("read_by_arviz.diverging"), 0));

  const Chains loaded = load_stan_csv(kept);
  EXPECT_TRUE(is_near(loaded["table"], chains["table"], 0));
  for (const auto& [name, stat] : chains.stats())
    EXPECT_TRUE(is_near(loaded.stats().at(name), stat, 0)) << name;
}

TEST_F(Workflow, StanCsvRefusesWhatItCannotHold) {
  const Array x = ones({1, 2});
  const auto written = save_stan_csv(folder / "odd.csv", Chains({{"=a,\"b\"\n", x}}));
  EXPECT_TRUE(load_stan_csv(written).contains("_a__b"));
  EXPECT_ERROR(save_stan_csv(folder / "two.csv", Chains({{"a.b", x}, {"a b", x}})),
               "would both be called a_b");
  EXPECT_EQ(count_files(), 1);
  EXPECT_NE(contents_of(written[0]).find("lp__,treedepth__,divergent__"), std::string::npos);
  EXPECT_TRUE(load_stan_csv({file_of("z.real,z.imag,t.1:1,t.1:2\n1,2,3,4\n")}).contains("z_imag"));
  EXPECT_ERROR(load_stan_csv({file_of("lp__,a\n1,2\n3\n")}), "line 3 has 1 fields");
  EXPECT_ERROR(load_stan_csv({file_of("lp__,a\n1,2\n3,4")}), "truncated");
  EXPECT_ERROR(load_stan_csv({file_of("lp__,a.2,a.2\n1,2,3\n")}), "not those of an array");
}

TEST_F(Workflow, PlotsKeepNamesAsText) {
  const Array x = correlated_series(0, 0, 100);
  const Chains chains(
      {{"<script>&\"", x}, {"gappy", where(x > 0, x, nan)}, {"still", ones({4, 100, 2})}},
      {{"divergent", x > 3}});
  for (const char* name : {"plots.svg", "plots.html"}) {
    save_plots(folder / name, chains, {.title = "</title>\x01"});
    const std::string text = contents_of(folder / name);
    for (const char* absent : {"<script", "\x01", "Lnan", " nan\"", "inf"})
      EXPECT_EQ(text.find(absent), text.npos) << absent;
    for (const char* present :
         {"&#60;script&#62;&#38;&#34;", "still[1] by gappy", "red for divergences"})
      EXPECT_NE(text.find(present), text.npos) << present;
  }
  EXPECT_ERROR(save_plots(folder / "plots.png", chains), ".svg or .html");
  EXPECT_ERROR(save_plots(folder / "plots.svg", chains, {.variables = {"z"}}),
               "no variable or element \"z\"");
}

TEST_F(Workflow, ProgressIsShownOnlyOnATerminal) {
  const auto shown_on = [&](int descriptor) {
    SamplingOptions options{.chains = 2, .warmup = 3, .draws = 3, .warn = false};
    options.keep_going = [](std::int64_t, std::int64_t) { return usleep(20'000) == 0; };
    const int outer = dup(2);
    dup2(descriptor, 2);
    (void)sample({noisy_mean, ones({2})}, Nuts{}, options);
    dup2(outer, 2);
    close(outer);
  };
  const int file = open((folder / "log").c_str(), O_WRONLY | O_CREAT, 0600),
            terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  shown_on(file);
  close(file);
  EXPECT_EQ(contents_of(folder / "log"), "");
  if (terminal < 0 || unlockpt(terminal) != 0) GTEST_SKIP() << "there is no pseudo-terminal";
  const int screen = open(ptsname(terminal), O_WRONLY | O_NOCTTY);
  shown_on(screen);
  std::string text(4096, '\0');
  EXPECT_GT(read(terminal, text.data(), text.size()), 0);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "chain 2  [", text);
  close(screen);
  close(terminal);
}

}  // namespace
}  // namespace cotan::test
