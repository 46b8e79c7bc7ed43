// The cost of a clustering, and Newton's step for its centroids.
#include "task.hpp"

namespace gradbench {
namespace {

Array clustering_cost(const Array& centroids, const Array& points) {
  const Array distances = ct::vecdot(centroids, centroids)(all, none) + ct::vecdot(points, points) -
                          2 * ct::matmul(centroids, points.T());
  return ct::sum(ct::min(distances, 0));
}

/// The Hessian is diagonal, so its product with ones is all of it.
Array newton_step(const Array& centroids, const Array& points) {
  const auto slope = [&](const Array& at) { return ct::grad(clustering_cost)(at, points); };
  const auto [gradient, curvature] = ct::jvp(slope, centroids, ct::ones_like(centroids));
  return gradient / curvature;
}

}  // namespace

Task kmeans(std::string_view function, const Input& input) {
  if (function == "cost") return Task(clustering_cost, input["centroids"], input["points"]);
  if (function == "dir") return Task(newton_step, input["centroids"], input["points"]);
  unknown_function(function);
}

}  // namespace gradbench
