// The log posterior of a mixture of Gaussians, with a Wishart prior on each precision matrix.
#include "task.hpp"

#include <numbers>

namespace gradbench {
namespace {

struct Mixture {
  Array logits;        // {k}
  Array means;         // {k, d}
  Array log_diagonal;  // {k, d}, of the triangular factor of each precision matrix
  Array lower;         // {k, d * (d - 1) / 2}, the rest of that factor, by columns
};

struct Wishart {
  Array extra_freedom, gamma;
};

Array precision_factors(const Mixture& mixture) {
  const ct::Dim d = mixture.means.shape(1);
  const auto [columns, rows] = ct::triu_indices(d, 1);
  const Array diagonal = ct::exp(mixture.log_diagonal)(all, all, none) * ct::eye(d);
  return diagonal.at(all, rows, columns).set(mixture.lower);
}

Array log_prior(const Array& factors, const Array& half_log_dets, const Wishart& prior) {
  const std::int64_t d = factors.shape(1);
  const Array freedom = prior.extra_freedom + d + 1;
  const Array log_multigamma = ct::log(std::numbers::pi) * (d * (d - 1)) / 4 +
                               ct::sum(ct::lgamma((freedom - ct::arange(d)) / 2));
  const Array constant = freedom * d * ct::log(prior.gamma / std::numbers::sqrt2) - log_multigamma;
  return ct::sum(constant + prior.extra_freedom * half_log_dets) -
         ct::square(prior.gamma) / 2 * ct::sum(ct::square(factors));
}

Array log_posterior(const Mixture& mixture, const Array& x, const Wishart& prior) {
  const Array factors = precision_factors(mixture);
  const Array half_log_dets = ct::sum(mixture.log_diagonal, 1);
  const Array whitened =  // {k, d, n}
      ct::matmul(factors, x.T()) - ct::matmul(factors, mixture.means(all, all, none));
  const Array joint = (ct::log_softmax(mixture.logits) + half_log_dets)(all, none) -
                      ct::sum(ct::square(whitened), 1) / 2;
  const Array constant = ct::log(2 * std::numbers::pi) * x.size().value() / 2;
  return ct::sum(ct::logsumexp(joint, 0)) - constant + log_prior(factors, half_log_dets, prior);
}

}  // namespace

Task gmm(std::string_view function, const Input& input) {
  const Mixture mixture{input["alpha"], input["mu"], input["q"], input["l"]};
  const Wishart prior{input["m"], input["gamma"]};
  if (function == "objective") return Task(log_posterior, mixture, input["x"], prior);
  if (function != "jacobian") unknown_function(function);
  Task task(ct::grad(log_posterior), mixture, input["x"], prior);
  task.answer = [](const Results& slopes) {
    return json_object({{"alpha", to_json(slopes[0])},
                        {"mu", to_json(slopes[1])},
                        {"q", to_json(slopes[2])},
                        {"l", to_json(slopes[3])}});
  };
  return task;
}

}  // namespace gradbench
