// Distributions of one real number.
#include "libraries/prob/distributions/define.hpp"

namespace cotan::prob {
namespace {

using namespace impl;
using std::numbers::ln2, std::numbers::pi;

// A symmetric distribution, with a location of 0 and a scale of 1.
struct Standard {
  Definition::Function log_density, log_cdf;
  decltype(Definition::draw) draw;
};

Standard standard_normal() {
  return {[](In z) { return -0.5 * square(z) - log_root_two_pi; }, [](In z) { return log_ndtr(z); },
          [](const Key& key, const Shape& shape) { return random::normal(key, shape); }};
}

Standard standard_cauchy() {
  return {[](In z) { return -log1p(square(z)) - std::log(pi); },
          [](In z) { return log(atan2(1, -z) / pi); },
          [](const Key& key, const Shape& shape) { return random::cauchy(key, shape); }};
}

Standard standard_t(In df) {
  const auto log_peak = [=] { return -betaln(df / 2, 0.5) - log(df) / 2; };
  const auto log_cdf = [=](In z) {
    // Each form keeps its digits where it is used, and the line has a slope at 0.
    const Array far = betainc(df / 2, 0.5, df / (df + square(z))) / 2;
    const Array near = (1 - betainc(0.5, df / 2, square(z) / (df + square(z)))) / 2;
    const Array tail = where(abs(z) < 1, near, far);
    // Where `df` swamps the square, Wallace's (1959) normal deviate is the more exact.
    const Array deviate = sign(z) * sqrt((df - 0.5) * log1p(square(z) / df));
    return where(abs(z) < 1e-6, log(0.5 + z * exp(log_peak())),
                 where(df > 1e6, log_ndtr(deviate), where(z < 0, log(tail), log1p(-tail))));
  };
  return {[=](In z) { return log_peak() - (df + 1) / 2 * log1p(square(z) / df); }, log_cdf,
          [=](const Key& key, const Shape& shape) { return random::t(key, df, shape); }};
}

Definition shifted(std::string name, const Standard& standard, In location, In scale) {
  // One division serves all the elements that share a scale.
  const auto z = [=](In x) { return (x - location) * (1 / scale); };
  return {.name = std::move(name),
          .parameters = {{"location", location}, {"scale", scale, positive}},
          .log_density = [=](In x) { return standard.log_density(z(x)) - log(scale); },
          .draw = [=](const Key& key,
                      const Shape& shape) { return location + scale * standard.draw(key, shape); },
          .log_cdf = [=](In x) { return standard.log_cdf(z(x)); },
          .log_survival = [=](In x) { return standard.log_cdf(-z(x)); }};
}

Definition folded(std::string name, const Standard& standard, Array (*cdf)(In), In scale) {
  return {.name = std::move(name),
          .parameters = {{"scale", scale, positive}},
          .support = non_negative,
          .log_density =
              [=](In x) { return standard.log_density(x * (1 / scale)) + (ln2 - log(scale)); },
          .draw = [=](const Key& key,
                      const Shape& shape) { return scale * abs(standard.draw(key, shape)); },
          .log_cdf = [=](In x) { return log(cdf(x / scale)); },
          .log_survival = [=](In x) { return ln2 + standard.log_cdf(-x / scale); }};
}

Definition normal(In mean, In sd) {
  Definition definition = shifted("Normal", standard_normal(), mean, sd);
  definition.normal_mean = mean;
  return definition;
}

Definition student_t(In df, In location, In scale) {
  Definition definition = shifted("StudentT", standard_t(df), location, scale);
  definition.parameters.push_back({"df", df, positive});
  return definition;
}

Definition cauchy(In location, In scale) {
  return shifted("Cauchy", standard_cauchy(), location, scale);
}

Definition laplace(In location, In scale) {
  return shifted("Laplace",
                 {[](In z) { return -abs(z) - ln2; },
                  [](In z) { return where(z < 0, z - ln2, log1p(-exp(-z) / 2)); },
                  [](const Key& key, const Shape& shape) { return random::laplace(key, shape); }},
                 location, scale);
}

Definition logistic(In location, In scale) {
  const auto draw = [](const Key& key, const Shape& shape) {
    const auto [first, second] = random::split(key);
    return random::gumbel(first, shape) - random::gumbel(second, shape);
  };
  return shifted("Logistic",
                 {[](In z) { return log_sigmoid(z) + log_sigmoid(-z); },
                  [](In z) { return log_sigmoid(z); }, draw},
                 location, scale);
}

Definition half_normal(In scale) {
  return folded(
      "HalfNormal", standard_normal(), [](In z) { return erf(z / std::numbers::sqrt2); }, scale);
}

Definition half_cauchy(In scale) {
  return folded("HalfCauchy", standard_cauchy(), [](In z) { return atan(z) * (2 / pi); }, scale);
}

Definition log_normal(In mean, In sd) {
  const Definition of_log = normal(mean, sd);
  return {.name = "LogNormal",
          .parameters = of_log.parameters,
          .support = positive,
          .log_density = [=](In x) { return of_log.log_density(log(x)) - log(x); },
          .draw = [=](const Key& key, const Shape& shape) { return exp(of_log.draw(key, shape)); },
          .log_cdf = [=](In x) { return of_log.log_cdf(log(x)); },
          .log_survival = [=](In x) { return of_log.log_survival(log(x)); }};
}

Definition exponential(In rate) {
  return {.name = "Exponential",
          .parameters = {{"rate", rate, positive}},
          .support = non_negative,
          .log_density = [=](In x) { return log(rate) - rate * x; },
          .draw = [=](const Key& key,
                      const Shape& shape) { return random::exponential(key, shape) / rate; },
          .log_cdf = [=](In x) { return log1m_exp(-rate * x); },
          .log_survival = [=](In x) { return -rate * x; }};
}

Definition gamma(In a, In rate) {
  return {
      .name = "Gamma",
      .parameters = {{"shape", a, positive}, {"rate", rate, positive}},
      .support = non_negative,
      .log_density = [=](In x) { return a * log(rate) - lgamma(a) + xlogy(a - 1, x) - rate * x; },
      .draw = [=](const Key& key,
                  const Shape& shape) { return random::gamma(key, a, shape) / rate; },
      .log_cdf = [=](In x) { return log(gammainc(a, rate * x)); },
      .log_survival = [=](In x) { return log(gammaincc(a, rate * x)); }};
}

Definition inverse_gamma(In a, In scale) {
  return {.name = "InverseGamma",
          .parameters = {{"shape", a, positive}, {"scale", scale, positive}},
          .support = positive,
          .log_density =
              [=](In x) { return a * log(scale) - lgamma(a) - (a + 1) * log(x) - scale / x; },
          .draw = [=](const Key& key,
                      const Shape& shape) { return scale / random::gamma(key, a, shape); },
          .log_cdf = [=](In x) { return log(gammaincc(a, scale / x)); },
          .log_survival = [=](In x) { return log(gammainc(a, scale / x)); }};
}

Definition weibull(In k, In scale) {
  return {.name = "Weibull",
          .parameters = {{"shape", k, positive}, {"scale", scale, positive}},
          .support = non_negative,
          .log_density =
              [=](In x) { return log(k / scale) + xlogy(k - 1, x / scale) - pow(x / scale, k); },
          .draw =
              [=](const Key& key, const Shape& shape) {
                return scale * pow(random::exponential(key, shape), 1 / k);
              },
          .log_cdf = [=](In x) { return log1m_exp(-pow(x / scale, k)); },
          .log_survival = [=](In x) { return -pow(x / scale, k); }};
}

Definition pareto(In least, In a) {
  return {
      .name = "Pareto",
      .parameters = {{"least", least, positive}, {"shape", a, positive}},
      .support = interval(least, {}),
      .log_density = [=](In x) { return log(a) + a * log(least) - (a + 1) * log(x); },
      .draw = [=](const Key& key,
                  const Shape& shape) { return least * exp(random::exponential(key, shape) / a); },
      .log_cdf = [=](In x) { return log1m_exp(a * log(least / x)); },
      .log_survival = [=](In x) { return a * log(least / x); }};
}

Definition uniform(In lower, In upper) {
  return {.name = "Uniform",
          .parameters = {{"lower", lower, less_than(upper)}, {"upper", upper, greater_than(lower)}},
          .support = interval(lower, upper),
          .log_density = [=](In x) { return zeros_like(x) - log(upper - lower); },
          .draw =
              [=](const Key& key, const Shape& shape) {
                return lower + (upper - lower) * random::uniform(key, shape);
              },
          .log_cdf = [=](In x) { return log((x - lower) / (upper - lower)); },
          .log_survival = [=](In x) { return log((upper - x) / (upper - lower)); }};
}

Definition beta_of(In a, In b) {
  return {
      .name = "Beta",
      .parameters = {{"alpha", a, positive}, {"beta", b, positive}},
      .support = unit_interval,
      .log_density = [=](In x) { return xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b); },
      .draw = [=](const Key& key, const Shape& shape) { return random::beta(key, a, b, shape); },
      .log_cdf = [=](In x) { return log(betainc(a, b, x)); },
      .log_survival = [=](In x) { return log_beta_share(b, a, 1 - x, x); }};
}

}  // namespace

Normal::Normal(Operand mean, Operand sd) : Distribution(define(normal, mean, sd)) {}
StudentT::StudentT(Operand df, Operand location, Operand scale)
    : Distribution(define(student_t, df, location, scale)) {}
Cauchy::Cauchy(Operand location, Operand scale) : Distribution(define(cauchy, location, scale)) {}
Laplace::Laplace(Operand location, Operand scale)
    : Distribution(define(laplace, location, scale)) {}
Logistic::Logistic(Operand location, Operand scale)
    : Distribution(define(logistic, location, scale)) {}
HalfNormal::HalfNormal(Operand scale) : Distribution(define(half_normal, scale)) {}
HalfCauchy::HalfCauchy(Operand scale) : Distribution(define(half_cauchy, scale)) {}
LogNormal::LogNormal(Operand mean, Operand sd) : Distribution(define(log_normal, mean, sd)) {}
Exponential::Exponential(Operand rate) : Distribution(define(exponential, rate)) {}
Gamma::Gamma(Operand shape, Operand rate) : Distribution(define(gamma, shape, rate)) {}
InverseGamma::InverseGamma(Operand shape, Operand scale)
    : Distribution(define(inverse_gamma, shape, scale)) {}
Weibull::Weibull(Operand shape, Operand scale) : Distribution(define(weibull, shape, scale)) {}
Pareto::Pareto(Operand least, Operand shape) : Distribution(define(pareto, least, shape)) {}
Uniform::Uniform(Operand lower, Operand upper) : Distribution(define(uniform, lower, upper)) {}
Beta::Beta(Operand alpha, Operand beta) : Distribution(define(beta_of, alpha, beta)) {}

}  // namespace cotan::prob
