// Distributions of vectors and matrices.
#include "libraries/prob/distributions/define.hpp"

#include <cotan/linalg.hpp>

namespace cotan::prob {
namespace {

using namespace impl;

Dim vector_size(std::string_view what, In x) {
  if (x.ndim() == 0 || x.shape(-1) == 0)
    fail("{} must have a last axis that is not empty, and has the shape {}", what,
         cotan::to_string(x.shape()));
  return x.shape(-1);
}

Dim matrix_size(std::string_view what, In x) {
  if (x.ndim() < 2 || x.shape(-1) != x.shape(-2))
    fail("{} must be a square matrix, and has the shape {}", what, cotan::to_string(x.shape()));
  return x.shape(-1);
}

Array log_diagonal(In factor) { return sum(log(linalg::diagonal(factor)), -1); }

Definition multinomial(In n, In p) {
  const Dim size = vector_size("the p of Multinomial", p);
  // Each count is binomial, given those before it.
  const auto draw = [=](const Key& key, const Shape& shape) {
    const Array left = cumsum(p, -1, {.reverse = true});
    const auto next = [&](In trials, const std::pair<Array, Array>& share_and_number) {
      const auto& [share, number] = share_and_number;
      const Array count = random::binomial(random::fold_in(key, number), trials, share, shape);
      return std::pair{trials - count, count};
    };
    const Array shares = moveaxis(where(left > 0, minimum(p / left, 1), 0), -1, 0);
    return moveaxis(
        scan(next, full(shape, n, default_float()), std::pair{shares, arange(size)}).second, 0, -1);
  };
  return {.name = "Multinomial",
          .parameters = {{"trials", n, integers(0)}, {"p", p, simplex}},
          .support = Constraint(Constraint::Kind::counts, {}, n),
          .event_shape = {size},
          .log_density =
              [=](In x) { return lgamma(n + 1) - sum(lgamma(x + 1), -1) + sum(xlogy(x, p), -1); },
          .draw = draw};
}

Definition dirichlet(In alpha) {
  const Dim size = vector_size("the alpha of Dirichlet", alpha);
  return {.name = "Dirichlet",
          .parameters = {{"alpha", alpha, positive, 1}},
          .support = simplex,
          .event_shape = {size},
          .log_density =
              [=](In x) {
                return lgamma(sum(alpha, -1)) - sum(lgamma(alpha), -1) +
                       sum(xlogy(alpha - 1, x), -1);
              },
          .draw = [=](const Key& key,
                      const Shape& shape) { return random::dirichlet(key, alpha, shape); }};
}

Definition normal_vectors(In mean, In factor, Distribution::Parameter spread) {
  const Dim size = factor.shape(-1);
  if (mean.ndim() > 0 && mean.shape(-1) != size)
    fail("the mean of MultivariateNormal has the shape {}, and its {} has {}",
         cotan::to_string(mean.shape()), spread.name, cotan::to_string(factor.shape()));
  const auto squared_distance = [=](In offsets) {
    const linalg::SolveTriangularOptions lower{.lower = true};
    if (factor.ndim() > 2 || offsets.ndim() == 1)
      return sum(square(linalg::solve_triangular(factor, offsets(ellipsis, none), lower)),
                 {-2, -1});
    const Shape batch = without_last(offsets.shape(), 1);  // one solve serves them all
    const Array columns = offsets.reshape({batch.count(), size}).T();
    return sum(square(linalg::solve_triangular(factor, columns, lower)), 0).reshape(batch);
  };
  const auto draw = [=](const Key& key, const Shape& shape) {
    return mean + matvec(factor, random::normal(key, joined(shape, {size})));
  };
  return {.name = "MultivariateNormal",
          .parameters = {{"mean", mean, real, 1}, std::move(spread)},
          .event_shape = {size},
          .log_density =
              [=](In x) {
                return -0.5 * squared_distance(x - mean) -
                       (log_diagonal(factor) + size * log_root_two_pi);
              },
          .draw = draw,
          .normal_mean = mean};
}

Definition normal_covariance(In mean, In covariance) {
  matrix_size("the covariance of MultivariateNormal", covariance);
  return normal_vectors(mean, linalg::cholesky(covariance),
                        {"covariance", covariance, positive_definite});
}

Definition normal_factor(In mean, In factor) {
  matrix_size("the factor of MultivariateNormal", factor);
  return normal_vectors(mean, factor, {"factor", factor, cholesky_factor});
}

// Normal below the diagonal, and the root of a chi-squared on it.
Array draw_triangle(const Key& key, const Shape& batch, In df, Dim size) {
  const auto [first, second] = random::split(key);
  const Array diagonal = sqrt(random::chisquare(second, df, joined(batch, {size})));
  return where(eye(size, bool_), diagonal(ellipsis, none),
               tril(random::normal(first, joined(batch, {size, size}))));
}

// The rows are independent. Row i, without its diagonal, has a density like (1 - |x|^2)^(a - 1) on
// the ball of i dimensions.
Definition lkj_cholesky(Dim size, In eta) {
  if (size < 1) fail("the size of LKJCholesky must be at least 1, not {}", size.value());
  const auto exponents = [=](DType dtype) {
    return eta.astype(dtype)(ellipsis, none) + (size - 1 - arange(size, dtype)) / 2;
  };
  const auto log_density = [=](In x) {
    const Array a = exponents(x.dtype()), half = arange(size, x.dtype()) / 2;
    const Array log_volumes = half * std::log(std::numbers::pi) + lgamma(a) - lgamma(a + half);
    return sum(2 * (a - 1) * log(linalg::diagonal(x)) - log_volumes, -1);
  };
  const auto draw = [=](const Key& key, const Shape& shape) {
    const Array rows = draw_triangle(key, shape, 2 * exponents(default_float()), size);
    return rows / sqrt(sum(square(rows), -1, keepdims));
  };
  return {.name = "LKJCholesky",
          .parameters = {{"eta", eta, positive}},
          .support = cholesky_correlation,
          .event_shape = {size, size},
          .log_density = log_density,
          .draw = draw};
}

Definition wishart(In df, In scale) {
  const Dim size = matrix_size("the scale of Wishart", scale);
  const Array factor = linalg::cholesky(scale);
  const auto row_df = [=](DType dtype) {
    return df.astype(dtype)(ellipsis, none) - arange(size, dtype);
  };
  const auto log_density = [=](In x) {
    const Array root = linalg::cholesky(x);
    const Array trace =
        sum(square(linalg::solve_triangular(factor, root, {.lower = true})), {-2, -1});
    const Array log_gammas = sum(lgamma(row_df(root.dtype()) / 2), -1) +
                             size * (size - 1) * (std::log(std::numbers::pi) / 4);
    return (df - size - 1) * log_diagonal(root) - trace / 2 -
           df * (size * (std::numbers::ln2 / 2) + log_diagonal(factor)) - log_gammas;
  };
  const auto draw = [=](const Key& key, const Shape& shape) {
    const Array root = matmul(factor, draw_triangle(key, shape, row_df(default_float()), size));
    return matmul(root, matrix_transpose(root));
  };
  return {.name = "Wishart",
          .parameters = {{"df", df, greater_than(size - 1)}, {"scale", scale, positive_definite}},
          .support = positive_definite,
          .event_shape = {size, size},
          .log_density = log_density,
          .draw = draw};
}

}  // namespace

Multinomial::Multinomial(Operand trials, Operand p)
    : Distribution(define(multinomial, trials, p)) {}
Dirichlet::Dirichlet(Operand alpha) : Distribution(define(dirichlet, alpha)) {}

MultivariateNormal::MultivariateNormal(Operand mean, Operand covariance)
    : Distribution(define(normal_covariance, mean, covariance)) {}
Distribution MultivariateNormal::from_cholesky(Operand mean, Operand factor) {
  return define(normal_factor, mean, factor);
}

LKJCholesky::LKJCholesky(std::int64_t size, Operand eta)
    : Distribution(define([&](In value) { return lkj_cholesky(size, value); }, eta)) {}
Wishart::Wishart(Operand df, Operand scale) : Distribution(define(wishart, df, scale)) {}

}  // namespace cotan::prob
