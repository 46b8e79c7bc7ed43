// Bundle adjustment: where cameras would see points, less where they were seen, and the Jacobian of
// that as a CSR matrix.
#include "rotation.hpp"

namespace gradbench {
namespace {

struct Scene {
  Array cameras;  // {n, 11}: rotation, position, focal length, image centre, two distortions
  Array points;   // {m, 3}
  Array camera_of, point_of, weights, pixels;  // for each of the p observations
};

Array pixel_error(const Array& camera, const Array& point, const Array& weight,
                  const Array& pixel) {
  const auto [x, y, z] = rotate({camera(0), camera(1), camera(2)},
                                {point(0) - camera(3), point(1) - camera(4), point(2) - camera(5)});
  const Array u = x / z, v = y / z, squared = u * u + v * v;
  const Array zoom = camera(6) * (1 + squared * (camera(9) + squared * camera(10)));
  return ct::stack(
      {weight * (zoom * u + camera(7) - pixel(0)), weight * (zoom * v + camera(8) - pixel(1))});
}

Array weight_error(const Array& weight) { return 1 - weight * weight; }

template <class F>
auto for_each_observation(const F& f, const Scene& scene) {
  return ct::vmap(f)(scene.cameras(scene.camera_of), scene.points(scene.point_of), scene.weights,
                     scene.pixels);
}

Results scene_errors(const Scene& scene) {
  return {for_each_observation(pixel_error, scene), weight_error(scene.weights)};
}

/// Two rows of 15 entries for each pixel, and then a row of one for each weight.
Results scene_jacobian(const Scene& scene) {
  const auto [by_camera, by_point, by_weight] =
      for_each_observation(ct::jacrev<0, 1, 2>(pixel_error), scene);
  const Array blocks = ct::concatenate({by_camera, by_point, by_weight(all, all, none)}, 2);
  const Array values = ct::append(blocks, ct::vmap(ct::grad(weight_error))(scene.weights));

  const std::int64_t p = scene.weights.size(), first_point = scene.cameras.size();
  const Array weight_columns = first_point + scene.points.size().value() + ct::arange(p);
  const Array block_columns = ct::concatenate(
      {11 * scene.camera_of(all, none) + ct::arange(11),
       first_point + 3 * scene.point_of(all, none) + ct::arange(3), weight_columns(all, none)},
      1);
  const Array columns =
      ct::append(ct::broadcast_to(block_columns(all, none), blocks.shape()), weight_columns);
  return {ct::append(15 * ct::arange(2 * p), 30 * p + ct::arange(p + 1)), columns, values};
}

/// The input has one of everything, to be repeated, and the answer is cut down to match.
Scene repeated_scene(const Input& input) {
  const int n = input.count("n"), m = input.count("m"), p = input.count("p");
  return {ct::tile(input["cam"], {n, 1}),
          ct::tile(input["x"], {m, 1}),
          ct::arange(p) % n,
          ct::arange(p) % m,
          ct::full({p}, input["w"]),
          ct::tile(input["feat"], {p, 1})};
}

std::string brief_errors(const Results& errors) {
  const std::string count = std::to_string(errors[1].size().value());
  return json_object(
      {{"reproj_error", json_object({{"elements", to_json(errors[0](0))}, {"repeated", count}})},
       {"w_err", json_object({{"element", to_json(errors[1](0))}, {"repeated", count}})}});
}

std::string brief_jacobian(const Results& csr) {
  const auto ends = [](const Array& x) { return to_json(ct::append(x(slice(0, 30)), x(-1))); };
  return json_object({{"rows", ends(csr[0])}, {"cols", ends(csr[1])}, {"vals", ends(csr[2])}});
}

}  // namespace

Task ba(std::string_view function, const Input& input) {
  if (function != "objective" && function != "jacobian") unknown_function(function);
  Task task(function == "objective" ? scene_errors : scene_jacobian, repeated_scene(input));
  task.answer = function == "objective" ? brief_errors : brief_jacobian;
  return task;
}

}  // namespace gradbench
