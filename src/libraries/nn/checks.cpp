#include "libraries/nn/checks.hpp"

#include <cotan/nn/model.hpp>

#include <algorithm>
#include <cmath>

namespace cotan::detail {
namespace layers {

void require_positive(std::string_view layer, std::span<const std::int64_t> sizes) {
  for (const std::int64_t size : sizes)
    if (size < 1) reject("the sizes of {} must be at least 1, not {}", layer, size);
}

void require_ready(std::string_view layer, bool has_weights) {
  if (!has_weights)
    reject("this {} has no weights yet. Make its model with nn::init, or give it a key", layer);
}

// A named size is compared when the program is entered.
void require_size(std::string_view layer, In x, int rank, std::int64_t axis, Dim size) {
  if (x.ndim() < rank) reject("{} needs at least {} axes, not {}", layer, rank, type_of(x));
  if (x.shape(axis).is_constant() && x.shape(axis) != size)
    reject("{} needs a size of {} along axis {}, not {}", layer, to_string(size), axis, type_of(x));
}

void require_integers(std::string_view op, In x) {
  if (!is_integer(x.dtype())) reject("{} needs integers, not {}", op, type_of(x));
}

Array usual_weights(const Key& key, const Shape& shape, std::int64_t fan) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan));
  return random::uniform(key, shape, {.minval = -bound, .maxval = bound});
}

Array along_channels(In vector, In x) {
  Shape shape(std::vector<Dim>(x.ndim() - 1, 1));
  shape[0] = vector.size();
  return vector.reshape(shape);
}

Shape with_last(Shape shape, std::size_t dropped, const Shape& added) {
  shape.resize(shape.size() - dropped);
  shape.append(added);
  return shape;
}

}  // namespace layers

bool has_weights(const NamedLeaves& layer) {
  return !layer.arrays.empty() && std::ranges::all_of(layer.arrays, [](const auto& entry) {
    return entry.second.has_value();
  });
}

void require_initialized(const NamedLeaves& leaves) {
  for (const auto& [path, array] : leaves.arrays)
    if (!array.has_value())
      layers::reject(
          "init found nothing to make {} with. Give its layer sizes, give it a value, or make it "
          "in "
          "a member `void initialize(const Key&)`",
          path);
}

Array without_gradient(const Array& leaf) {
  return is_floating(leaf.dtype()) ? stop_gradient(leaf) : leaf;
}

}  // namespace cotan::detail
