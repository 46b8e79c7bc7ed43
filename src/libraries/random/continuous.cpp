// Draws of real numbers. Those without a loop are the same functions of uniform draws as in JAX.
#include "libraries/random/draws.hpp"

#include <cotan/activations.hpp>
#include <cotan/detail/draws.hpp>
#include <cotan/linalg.hpp>
#include <cotan/products.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/samplers.hpp>
#include <cotan/special.hpp>

#include <numbers>

namespace cotan::random {
namespace {

using detail::CallSite;

// One call of a sampler.
class Call {
 public:
  Call(const std::string& op, Location location, std::optional<DType> dtype, const Key& key,
       const Shape& shape, std::initializer_list<Array> parameters = {})
      : site_(location),
        asked_(dtype),
        result_(float_dtype(op, dtype)),
        key_(beside(key, parameters)) {
    for (const Array& x : parameters) shape_ = broadcast_shapes(shape_, x.shape());
    shape_ = shape_of_draws(op, shape, shape_);
  }

  [[nodiscard]] DType dtype() const { return working_dtype(result_); }
  [[nodiscard]] const Key& key() const { return key_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

  Array uniform_from(double low) const {
    return uniform(key_, shape_, {.dtype = dtype(), .minval = low});
  }
  Array seeds(const Key& key) const { return bits(key, shape_, u64); }
  Array log_gamma(const Key& key, const Array& a) const {
    return detail::draw_log_gamma(seeds(key), a.astype(dtype()));
  }
  Array give(const Array& draws) const {
    return detail::noting_default(draws.astype(result_), asked_);
  }

 private:
  CallSite site_;
  std::optional<DType> asked_;
  DType result_;
  Key key_;
  Shape shape_;
};

// The shape of draws that are vectors like the last axis of `x`, or still none if none is given.
Shape with_last(Shape shape, const Array& x) {
  if (!shape.empty()) shape.push_back(x.shape(-1));
  return shape;
}

// The point a share `u` of the way through the mass between the bounds. Logarithms keep the digits
// of the lower tail, to which the upper is mirrored, and erf keeps those near 0.
Array truncated_quantile(const Array& u, const Array& lower, const Array& upper) {
  const Array is_mirrored = lower > -upper;
  const Array far = where(is_mirrored, -upper, lower), near = where(is_mirrored, -lower, upper);
  const Array share = where(is_mirrored, 1 - u, u), log_most = log_ndtr(near);
  const Array log_p = log_most + log(share + (1 - share) * exp(log_ndtr(far) - log_most));
  const Array outer = where(isinf(log_most), near, ndtri_exp(log_p));

  using std::numbers::sqrt2;
  const Array from = erf(lower / sqrt2), to = erf(upper / sqrt2);
  return where(far > -1, sqrt2 * erfinv(from + u * (to - from)), where(is_mirrored, -outer, outer));
}

}  // namespace

Array exponential(const Key& key, const Shape& shape, std::optional<DType> dtype,
                  Location location) {
  const Call call("exponential", location, dtype, key, shape);
  return call.give(-log1p(-call.uniform_from(0)));
}

Array gumbel(const Key& key, const Shape& shape, std::optional<DType> dtype, Location location) {
  const Call call("gumbel", location, dtype, key, shape);
  return call.give(-log(-log(call.uniform_from(tiny_of(call.dtype())))));
}

Array laplace(const Key& key, const Shape& shape, std::optional<DType> dtype, Location location) {
  const Call call("laplace", location, dtype, key, shape);
  const Array u = call.uniform_from(epsilon_of(call.dtype()) / 2 - 1);
  return call.give(sign(u) * log1p(-abs(u)));
}

Array cauchy(const Key& key, const Shape& shape, std::optional<DType> dtype, Location location) {
  const Call call("cauchy", location, dtype, key, shape);
  return call.give(tan(std::numbers::pi * (call.uniform_from(epsilon_of(call.dtype())) - 0.5)));
}

Array truncated_normal(const Key& key, Operand lower, Operand upper, const Shape& shape,
                       std::optional<DType> dtype) {
  const Call call("truncated_normal", lower.location, dtype, key, shape,
                  {lower.array, upper.array});
  const Array low = lower.array.astype(call.dtype()), high = upper.array.astype(call.dtype());
  const double epsilon = epsilon_of(call.dtype());
  const Array x = truncated_quantile(call.uniform_from(0) + epsilon / 2, low, high);

  // Rounding may reach a bound, so the draw moves a float or two inside where there is room.
  const auto margin = [&](const Array& bound) {
    const Array step = maximum(abs(bound) * epsilon, tiny_of(call.dtype()));
    return stop_gradient(where(isinf(bound), 0, minimum(step, high / 2 - low / 2)));
  };
  const Array least = low + margin(low), most = high - margin(high);
  const Array inside = where(x < least, least, where(x > most, most, x));
  return call.give(where(low <= high, inside, std::numeric_limits<double>::quiet_NaN()));
}

Array multivariate_normal(const Key& key, Operand mean, Operand cov, const Shape& shape,
                          std::optional<DType> dtype) {
  const CallSite site(mean.location);
  const Array &centre = mean.array, &spread = cov.array;
  if (centre.ndim() < 1 || spread.ndim() < 2 ||
      known_to_differ(spread.shape(-1), centre.shape(-1)) ||
      known_to_differ(spread.shape(-2), centre.shape(-1)))
    throw Error("multivariate_normal needs a mean of {..., n} and a cov of {..., n, n}, not " +
                describe(centre) + " and " + describe(spread));
  Shape rows = spread.shape();
  rows.pop_back();
  const Shape whole = shape_of_draws("multivariate_normal", with_last(shape, centre),
                                     broadcast_shapes(centre.shape(), rows));
  const DType result = float_dtype("multivariate_normal", dtype), working = working_dtype(result);
  const Array z = normal(beside(key, {centre, spread}), whole, working);
  // Narrowing the covariance first could make it indefinite.
  const Array factor =
      linalg::cholesky(spread.dtype() == f64 ? spread : spread.astype(working)).astype(working);
  const Array offsets = spread.ndim() == 2 ? matmul(z, matrix_transpose(factor))
                                           : squeeze(matmul(factor, expand_dims(z, -1)), -1);
  return detail::noting_default((centre.astype(working) + offsets).astype(result), dtype);
}

Array gamma(const Key& key, Operand a, const Shape& shape, std::optional<DType> dtype) {
  const Call call("gamma", a.location, dtype, key, shape, {a.array});
  return call.give(detail::draw_gamma(call.seeds(call.key()), a.array.astype(call.dtype())));
}

Array loggamma(const Key& key, Operand a, const Shape& shape, std::optional<DType> dtype) {
  const Call call("loggamma", a.location, dtype, key, shape, {a.array});
  return call.give(call.log_gamma(call.key(), a.array));
}

Array beta(const Key& key, Operand a, Operand b, const Shape& shape, std::optional<DType> dtype) {
  const Call call("beta", a.location, dtype, key, shape, {a.array, b.array});
  const auto [for_a, for_b] = split<2>(call.key());
  return call.give(sigmoid(call.log_gamma(for_a, a.array) - call.log_gamma(for_b, b.array)));
}

Array dirichlet(const Key& key, Operand alpha, const Shape& shape, std::optional<DType> dtype) {
  const CallSite site(alpha.location);
  if (alpha.array.ndim() == 0)
    throw Error("dirichlet needs an alpha with an axis of categories, not " +
                describe(alpha.array));
  const Call call("dirichlet", alpha.location, dtype, key, with_last(shape, alpha.array),
                  {alpha.array});
  return call.give(softmax(call.log_gamma(call.key(), alpha.array), -1));
}

Array chisquare(const Key& key, Operand df, const Shape& shape, std::optional<DType> dtype) {
  const Call call("chisquare", df.location, dtype, key, shape, {df.array});
  const Array half = df.array.astype(call.dtype()) / 2;
  return call.give(2 * detail::draw_gamma(call.seeds(call.key()), half));
}

Array t(const Key& key, Operand df, const Shape& shape, std::optional<DType> dtype) {
  const Call call("t", df.location, dtype, key, shape, {df.array});
  const auto [for_normal, for_scale] = split<2>(call.key());
  const Array half = df.array.astype(call.dtype()) / 2;
  const Array log_variance = log(half) - call.log_gamma(for_scale, half);
  return call.give(
      normal(for_normal, call.shape(), call.dtype()) *
      exp(where(half == std::numeric_limits<double>::infinity(), 0, log_variance / 2)));
}

}  // namespace cotan::random
