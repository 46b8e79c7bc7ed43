// Random weights. A shape is laid out as a layer's: outputs, inputs, and then any window.
#pragma once

#include <cotan/random.hpp>

namespace cotan::nn {

struct InitializerOptions {
  detail::NamedOnly named_only = {};
  double gain = 1;  // multiplies the draws
  std::optional<DType> dtype = {};
};

/// With a variance of `2 / (fan_in + fan_out)`.
Array xavier_uniform(const Key& key, const Shape& shape, const InitializerOptions& options = {},
                     Location location = Location::current());
Array xavier_normal(const Key& key, const Shape& shape, const InitializerOptions& options = {},
                    Location location = Location::current());
/// With a variance of `2 / fan_in`, which suits `relu`.
Array kaiming_uniform(const Key& key, const Shape& shape, const InitializerOptions& options = {},
                      Location location = Location::current());
Array kaiming_normal(const Key& key, const Shape& shape, const InitializerOptions& options = {},
                     Location location = Location::current());
/// With a variance of `1 / fan_in`.
Array lecun_normal(const Key& key, const Shape& shape, const InitializerOptions& options = {},
                   Location location = Location::current());
/// With orthonormal rows, or columns if there are fewer of those.
Array orthogonal(const Key& key, const Shape& shape, const InitializerOptions& options = {},
                 Location location = Location::current());

}  // namespace cotan::nn
