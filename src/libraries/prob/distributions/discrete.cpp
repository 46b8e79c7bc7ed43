// Distributions of one whole number.
#include "libraries/prob/distributions/define.hpp"

namespace cotan::prob {
namespace {

using namespace impl;

Array log_choose(In n, In k) { return -betaln(n - k + 1, k + 1) - log1p(n); }

// The logarithm of a (a + 1) ... (a + k - 1) / k!, which keeps its digits however large `a` is.
Array log_rising(In a, In k) { return -betaln(a, k + 1) - log(a + k); }

// `count * logs`, but 0 for no count even if the logarithm is -inf.
Array times_log(In count, In logs) { return where(count == 0, 0, count * logs); }

// An invalid rate must not raise, as a sampler only rejects it. One whose draws do not fit does.
Array draw_poisson(const Key& key, In rate, const Shape& shape) {
  return random::poisson(key, where(rate >= 0 && rate < infinity, rate, 0), shape);
}

Definition bernoulli(In p) {
  return {
      .name = "Bernoulli",
      .parameters = {{"p", p, unit_interval}},
      .support = integers(0, 1),
      .log_density = [=](In x) { return where(x == 0, log1p(-p), log(p)); },
      .draw = [=](const Key& key, const Shape& shape) { return random::bernoulli(key, p, shape); },
      .log_cdf = [=](In) { return log1p(-p); },
      .log_survival = [=](In) { return log(p); }};
}

Definition bernoulli_logit(In logit) {
  Definition definition = bernoulli(sigmoid(logit));
  definition.parameters = {{"logit", logit}};
  definition.log_density = [=](In x) { return log_sigmoid((2 * x - 1) * logit); };
  definition.log_cdf = [=](In) { return log_sigmoid(-logit); };
  definition.log_survival = [=](In) { return log_sigmoid(logit); };
  return definition;
}

// `q` is `1 - p`.
Definition successes(In n, In p, In q) {
  return {.name = "Binomial",
          .parameters = {{"trials", n, integers(0)}, {"p", p, unit_interval}},
          .support = integers(0, n),
          .log_density = [=](In x) { return log_choose(n, x) + xlogy(x, p) + xlog1py(n - x, -p); },
          .draw = [=](const Key& key,
                      const Shape& shape) { return random::binomial(key, n, p, shape); },
          .log_cdf = [=](In x) { return log_beta_share(n - x, x + 1, q, p); },
          .log_survival = [=](In x) { return log_beta_share(x + 1, n - x, p, q); }};
}

Definition binomial(In n, In p) { return successes(n, p, 1 - p); }

Definition binomial_logit(In n, In logit) {
  Definition definition = successes(n, sigmoid(logit), sigmoid(-logit));
  definition.parameters.back() = {"logit", logit};
  definition.log_density = [=](In x) {
    return log_choose(n, x) + times_log(x, log_sigmoid(logit)) +
           times_log(n - x, log_sigmoid(-logit));
  };
  return definition;
}

Definition beta_binomial(In n, In a, In b) {
  const auto log_mass = [=](In x) {
    return log_rising(a, x) + log_rising(b, n - x) - log_rising(a + b, n);
  };
  const auto log_tail = [=](In x, bool is_upper) {
    const Array none_yet = full_like(log_mass(x), -infinity);
    const auto add = [&](In k, In total) {
      const Array counts = k <= n && (is_upper ? k > x : k <= x);
      return logaddexp(total, where(counts, log_mass(k.astype(none_yet.dtype())), -infinity));
    };
    const Array most = max(concatenate({ravel(where(isfinite(n), n, 0)), zeros({1})})).astype(i64);
    return fori_loop(0, most + 1, add, none_yet);
  };
  const auto draw = [=](const Key& key, const Shape& shape) {
    const auto [first, second] = random::split(key);
    return random::binomial(second, n, random::beta(first, a, b, shape), shape);
  };
  return {.name = "BetaBinomial",
          .parameters = {{"trials", n, integers(0)}, {"alpha", a, positive}, {"beta", b, positive}},
          .support = integers(0, n),
          .log_density = log_mass,
          .draw = draw,
          .log_cdf = [=](In x) { return log_tail(x, false); },
          .log_survival = [=](In x) { return log_tail(x, true); }};
}

Definition poisson(In rate) {
  return {
      .name = "Poisson",
      .parameters = {{"rate", rate, non_negative}},
      .support = integers(0),
      .log_density = [=](In x) { return xlogy(x, rate) - rate - lgamma(x + 1); },
      .draw = [=](const Key& key, const Shape& shape) { return draw_poisson(key, rate, shape); },
      .log_cdf = [=](In x) { return log(gammaincc(x + 1, rate)); },
      .log_survival = [=](In x) { return log(gammainc(x + 1, rate)); }};
}

Definition poisson_log(In log_rate) {
  Definition definition = poisson(minimum(exp(log_rate), 1e38));  // infinity would be invalid
  definition.parameters = {{"log_rate", log_rate}};
  definition.log_density = [=](In x) {
    return times_log(x, log_rate) - exp(log_rate) - lgamma(x + 1);
  };
  return definition;
}

// `odds` is the mean over the shape.
Definition gamma_poisson(In a, In odds, std::vector<Distribution::Parameter> parameters) {
  const auto draw = [=](const Key& key, const Shape& shape) {
    const auto [first, second] = random::split(key);
    return draw_poisson(second, odds * random::gamma(first, a, shape), shape);
  };
  return {
      .name = "NegativeBinomial",
      .parameters = std::move(parameters),
      .support = integers(0),
      .log_density =
          [=](In x) { return xlogy(x, odds) - (a + x) * log1p(odds) + log_rising(a, x); },
      .draw = draw,
      .log_cdf = [=](In x) { return log_beta_share(a, x + 1, 1 / (1 + odds), odds / (1 + odds)); },
      .log_survival =
          [=](In x) { return log_beta_share(x + 1, a, odds / (1 + odds), 1 / (1 + odds)); }};
}

Definition negative_binomial(In a, In rate) {
  return gamma_poisson(a, 1 / rate, {{"shape", a, positive}, {"rate", rate, positive}});
}

Definition negative_binomial_mean(In mean, In precision) {
  return gamma_poisson(precision, mean / precision,
                       {{"mean", mean, non_negative}, {"precision", precision, positive}});
}

void require_vectors(std::string_view what, In x, std::int64_t least) {
  if (x.ndim() == 0 || x.shape(-1) < least)
    fail("{} must have a last axis{}, and these have the shape {}", what,
         least > 0 ? " that is not empty" : "", cotan::to_string(x.shape()));
}

// Entry `x` along the last axis, with the others broadcast.
Array entry_at(In table, In x) {
  const IndexOptions clipped{.mode = OutOfRange::clip};
  const Array position = maximum(x, 0).astype(i32);
  if (table.ndim() == 1) return take(table, position, 0, clipped);
  const Shape batch = broadcast_shapes(without_last(table.shape(), 1), x.shape());
  return take_along_axis(broadcast_to(table, joined(batch, {table.shape(-1)})),
                         broadcast_to(position, batch)(ellipsis, none), -1, clipped)(ellipsis, 0);
}

Definition categories(In logs, Distribution::Parameter parameter) {
  const auto log_share = [=](In is_counted) {
    return logsumexp(where(is_counted, logs, -infinity), -1);
  };
  return {
      .name = "Categorical",
      .parameters = {std::move(parameter)},
      .support = integers(0, logs.shape(-1) - 1),
      .log_density = [=](In x) { return entry_at(logs, x); },
      .draw = [=](const Key& key, const Shape& shape) { return draw_category(key, logs, shape); },
      .log_cdf = [=](In x) { return log_share(arange(logs.shape(-1)) <= x(ellipsis, none)); },
      .log_survival = [=](In x) { return log_share(arange(logs.shape(-1)) > x(ellipsis, none)); }};
}

Definition categorical(In p) {
  require_vectors("the probabilities of Categorical", p, 1);
  return categories(log(p), {"p", p, simplex});
}

Definition categorical_logits(In logits) {
  require_vectors("the logits of Categorical", logits, 1);
  const Array logs = log_softmax(logits);
  Definition definition = categories(logs, {"logits", logits, real, 1});
  definition.parameters.push_back({"log_softmax(logits)", logs, real, 1});  // infinities make NaN
  return definition;
}

Definition ordered_logistic(In predictor, In cuts) {
  require_vectors("the cut points of OrderedLogistic", cuts, 1);
  const Array count = cuts.shape(-1);
  const auto cut_above = [=](In x) { return where(x >= count, infinity, entry_at(cuts, x)); };
  const auto log_mass = [=](In x) {
    const Array below = where(x <= 0, -infinity, entry_at(cuts, x - 1)), above = cut_above(x);
    return log_sigmoid(above - predictor) + log_sigmoid(predictor - below) +
           log1m_exp(below - above);
  };
  const auto draw = [=](const Key& key, const Shape& shape) {
    return sum(Logistic(predictor, 1).sample(key, shape)(ellipsis, none) > cuts, -1);
  };
  return {.name = "OrderedLogistic",
          .parameters = {{"predictor", predictor}, {"cut_points", cuts, ordered}},
          .support = integers(0, count),
          .log_density = log_mass,
          .draw = draw,
          .log_cdf = [=](In x) { return log_sigmoid(cut_above(x) - predictor); },
          .log_survival = [=](In x) { return log_sigmoid(predictor - cut_above(x)); }};
}

}  // namespace

Bernoulli::Bernoulli(Operand p) : Distribution(define(bernoulli, p)) {}
Distribution Bernoulli::from_logit(Operand logit) { return define(bernoulli_logit, logit); }

Binomial::Binomial(Operand trials, Operand p) : Distribution(define(binomial, trials, p)) {}
Distribution Binomial::from_logit(Operand trials, Operand logit) {
  return define(binomial_logit, trials, logit);
}

BetaBinomial::BetaBinomial(Operand trials, Operand alpha, Operand beta)
    : Distribution(define(beta_binomial, trials, alpha, beta)) {}

Poisson::Poisson(Operand rate) : Distribution(define(poisson, rate)) {}
Distribution Poisson::from_log_rate(Operand log_rate) { return define(poisson_log, log_rate); }

NegativeBinomial::NegativeBinomial(Operand shape, Operand rate)
    : Distribution(define(negative_binomial, shape, rate)) {}
Distribution NegativeBinomial::from_mean(Operand mean, Operand precision) {
  return define(negative_binomial_mean, mean, precision);
}

Categorical::Categorical(Operand p) : Distribution(define(categorical, p)) {}
Distribution Categorical::from_logits(Operand logits) { return define(categorical_logits, logits); }

OrderedLogistic::OrderedLogistic(Operand predictor, Operand cut_points)
    : Distribution(define(ordered_logistic, predictor, cut_points)) {}

}  // namespace cotan::prob
