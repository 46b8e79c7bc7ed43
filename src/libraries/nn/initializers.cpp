#include "libraries/nn/checks.hpp"

#include <cotan/linalg.hpp>
#include <cotan/nn/initializers.hpp>

#include <cmath>

namespace cotan::nn {

using namespace detail::layers;

namespace {

struct Fans {
  Fans(const Shape& shape, Location location) : site(location) {
    if (shape.size() < 2 || shape.count() < 1)
      reject("an initialiser needs a shape of outputs and inputs, not {}", to_string(shape));
    in = static_cast<double>((shape.count() / shape[0]).value());
    out = static_cast<double>((shape.count() / shape[1]).value());
  }

  detail::CallSite site;
  double in, out;
};

Array uniform_with(double variance, const Key& key, const Shape& shape,
                   const InitializerOptions& options) {
  const double bound = std::abs(options.gain) * std::sqrt(3 * variance);
  return random::uniform(key, shape, {.dtype = options.dtype, .minval = -bound, .maxval = bound});
}

Array normal_with(double variance, const Key& key, const Shape& shape,
                  const InitializerOptions& options) {
  return options.gain * std::sqrt(variance) * random::normal(key, shape, options.dtype);
}

}  // namespace

Array xavier_uniform(const Key& key, const Shape& shape, const InitializerOptions& options,
                     Location location) {
  const Fans fans(shape, location);
  return uniform_with(2 / (fans.in + fans.out), key, shape, options);
}
Array xavier_normal(const Key& key, const Shape& shape, const InitializerOptions& options,
                    Location location) {
  const Fans fans(shape, location);
  return normal_with(2 / (fans.in + fans.out), key, shape, options);
}
Array kaiming_uniform(const Key& key, const Shape& shape, const InitializerOptions& options,
                      Location location) {
  const Fans fans(shape, location);
  return uniform_with(2 / fans.in, key, shape, options);
}
Array kaiming_normal(const Key& key, const Shape& shape, const InitializerOptions& options,
                     Location location) {
  const Fans fans(shape, location);
  return normal_with(2 / fans.in, key, shape, options);
}
Array lecun_normal(const Key& key, const Shape& shape, const InitializerOptions& options,
                   Location location) {
  const Fans fans(shape, location);
  return normal_with(1 / fans.in, key, shape, options);
}

// The signs make every orthogonal matrix equally likely.
Array orthogonal(const Key& key, const Shape& shape, const InitializerOptions& options,
                 Location location) {
  const Fans fans(shape, location);
  const Array noise = random::normal(key, {shape[0], shape.count() / shape[0]}, options.dtype);
  const bool is_wide = noise.shape(0) < noise.shape(1);
  const auto [q, r] = linalg::qr(is_wide ? noise.T() : noise);
  const Array tall = q * copysign(options.gain, diagonal(r));
  return (is_wide ? tall.T() : tall).reshape(shape);
}

}  // namespace cotan::nn
