#include "models.hpp"

#include <cotan/linalg.hpp>
#include <cotan/solvers.hpp>

namespace posteriors {
namespace {

namespace ct = cotan;
using ct::Array;
using namespace ct::prob;

void eight_schools(Model& m, const Array& y, const Array& sigma) {
  const Array mu = m.sample("mu", Normal(0, 5));
  const Array tau = m.sample("tau", HalfCauchy(5));
  const Array theta = mu + tau * m.sample("eta", Normal(0, 1), y.shape());
  m.record("theta", theta);
  m.observe("y", Normal(theta, sigma), y);
}

void regression(Model& m, const Array& x, const Array& y) {
  const Array beta = m.sample("beta", Normal(0, 10), {x.shape(1)});
  const Array sigma = m.sample("sigma", HalfNormal(10));
  m.observe("y", Normal(ct::matmul(x, beta), sigma), y);
}

void latent_process(Model& m, const Array& x, const Array& counts) {
  const Array rho = m.sample("rho", Gamma(25, 4));
  const Array alpha = m.sample("alpha", HalfNormal(2));
  const Array eta = m.sample("eta", Normal(0, 1), x.shape());
  const Array distances = ct::square(x(ct::all, ct::none) - x);
  const Array covariance =
      ct::square(alpha) * ct::exp(distances * (-0.5 / ct::square(rho))) + 1e-10 * ct::eye(x.size());
  const Array f = ct::matmul(ct::linalg::cholesky(covariance), eta);
  m.record("f", f);
  m.observe("k", Poisson::from_log_rate(f), counts);
}

void test_scores(Model& m, const Array& score, const Array& school, const Array& iq) {
  const Array beta = m.flat("beta", real, {4});
  const Array sigma = m.sample("sigma", HalfCauchy(2.5));
  m.observe("score",
            Normal(beta(0) + beta(1) * school + beta(2) * iq + beta(3) * (school * iq), sigma),
            score);
}

void garch(Model& m, const Array& y, const Array& first_sd) {
  const Array mu = m.flat("mu"), alpha0 = m.flat("alpha0", positive);
  const Array alpha1 = m.flat("alpha1", unit_interval);
  const Array beta1 = m.flat("beta1", interval(0, 1 - alpha1));
  const auto step = [&](const Array& variance, const Array& observed) {
    return std::pair{alpha0 + alpha1 * ct::square(observed - mu) + beta1 * variance, variance};
  };
  m.observe("y", Normal(mu, ct::sqrt(ct::scan(step, ct::square(first_sd), y).second)), y);
}

void hidden_markov(Model& m, const Array& y) {
  const Dirichlet uniform(ct::ones({2}));
  const Array logs = ct::log(ct::stack({m.sample("theta1", uniform), m.sample("theta2", uniform)}));
  const Array mu = m.flat("mu", positive_ordered, {2});
  m.factor("prior", Normal(ct::array({3.0, 10.0}), 1).log_prob(mu));
  const Array emissions = Normal(mu, 1).log_prob(y(ct::all, ct::none));
  const auto forward = [&](const Array& before, const Array& emission) {
    return std::pair{ct::logsumexp(before(ct::all, ct::none) + logs, 0) + emission, ct::none};
  };
  m.factor("y",
           ct::logsumexp(ct::scan(forward, emissions(0), emissions(ct::slice(1, ct::none))).first));
}

void lynx_and_hare(Model& m, const Array& times, const Array& first, const Array& later) {
  const Normal rates(ct::array({1.0, 0.05, 1.0, 0.05}), ct::array({0.5, 0.05, 0.5, 0.05}));
  const Array theta = m.sample("theta", Truncated(rates, {.lower = 0}));
  const Array start = m.sample("z_init", LogNormal(ct::log(10.0), 1), {2});
  const Array sigma = m.sample("sigma", LogNormal(-1, 1), {2});
  const auto growth = [&](const Array& z, const Array& /*time*/) {
    return ct::stack({(theta(0) - theta(1) * z(1)) * z(0), (theta(3) * z(0) - theta(2)) * z(1)});
  };
  const Array z = ct::odeint(growth, start, ct::append(0.0, times),
                             {.rtol = 1e-5, .atol = 1e-3, .max_steps = 500})
                      .value;
  m.observe("y", LogNormal(ct::log(z), sigma), ct::vstack({first, later}));
}

void two_normals(Model& m, const Array& y) {
  const Array mu = m.flat("mu", ordered, {2});
  m.factor("prior", Normal(0, 2).log_prob(mu));
  const Array sigma = m.sample("sigma", HalfNormal(2), {2});
  const Array theta = m.sample("theta", Beta(5, 5));
  m.observe("y", Mixture(ct::stack({theta, 1 - theta}), Normal(mu, sigma)), y);
}

}  // namespace

// The last two have minor modes, which a chain from a random start may never leave.
const std::vector<Posterior>& all() {
  using Data = const Values&;
  static const std::vector<Posterior> list{
      {"eight_schools-eight_schools_noncentered",
       [](Data d) { return Program(eight_schools, d.at("y"), d.at("sigma")); }, 0.95},
      {"sblrc-blr", [](Data d) { return Program(regression, d.at("X"), d.at("y")); }, 0.8},
      {"gp_pois_regr-gp_pois_regr",
       [](Data d) { return Program(latent_process, d.at("x"), d.at("k")); }, 0.99},
      {"kidiq-kidscore_interaction",
       [](Data d) {
         return Program(test_scores, d.at("kid_score"), d.at("mom_hs"), d.at("mom_iq"));
       },
       0.8},
      {"garch-garch11", [](Data d) { return Program(garch, d.at("y"), d.at("sigma1")); }, 0.8},
      {"hmm_example-hmm_example", [](Data d) { return Program(hidden_markov, d.at("y")); }, 0.8},
      {"hudson_lynx_hare-lotka_volterra",
       [](Data d) {
         return Program(lynx_and_hare, d.at("ts"), d.at("y_init"), d.at("y"))
             .starting_at({{"theta", ct::array({1.0, 0.05, 1.0, 0.05})},
                           {"z_init", d.at("y_init")},
                           {"sigma", 0.5}});
       },
       0.9},
      {"low_dim_gauss_mix-low_dim_gauss_mix",
       [](Data d) {
         return Program(two_normals, d.at("y"))
             .starting_at({{"mu", ct::array({-1.0, 1.0})}, {"sigma", 1}});
       },
       0.8}};
  return list;
}

}  // namespace posteriors
