// Rotation by an angle about an axis, for the two evals from computer vision.
#pragma once

#include "task.hpp"

namespace gradbench {

/// Coordinates, each a number or an array of them.
using Vector3 = std::array<Array, 3>;

/// Turns `v` about `axis` by the length of `axis`, with Rodrigues' formula.
inline Vector3 rotate(const Vector3& axis, const Vector3& v) {
  const auto dot = [&](const Vector3& u) {
    return axis[0] * u[0] + axis[1] * u[1] + axis[2] * u[2];
  };
  const Array squared = dot(axis), angle = ct::sqrt(squared), cosine = ct::cos(angle);
  const Array across = ct::where(squared > 0, ct::sin(angle) / angle, 1);
  const Array along = ct::where(squared > 0, (1 - cosine) / squared, 0.5) * dot(v);
  const auto coordinate = [&](std::size_t i, std::size_t j, std::size_t k) {
    return cosine * v[i] + across * (axis[j] * v[k] - axis[k] * v[j]) + along * axis[i];
  };
  return {coordinate(0, 1, 2), coordinate(1, 2, 0), coordinate(2, 0, 1)};
}

}  // namespace gradbench
