// Hand tracking: how far measured points are from their places on a posed and skinned mesh.
#include "rotation.hpp"

namespace gradbench {
namespace {

struct Hand {
  std::vector<int> parents;    // of each bone: an earlier bone, or -1
  Array rest, inverse_rest;    // {bones, 4, 4}: a bone in its parent, and the mesh in a bone
  Array vertices, influences;  // {vertices, 4} and {vertices, bones}
  Array triangles, is_mirrored;
};

/// A point belongs to a vertex or, if there are barycentric `places`, to a triangle.
struct Measurements {
  Array points, owners, places;
};

/// Each bone's turn about its x axis and then its z axis, as {bones, 4, 4}. After the wrist, each
/// finger has four bones: one is fixed, one turns both ways, and two only bend.
Array joint_turns(const Array& angles, ct::Dim bones) {
  const Array fingers = angles.reshape({5, 4}), knuckles = 2 + 4 * ct::arange(5);
  const Array still = ct::zeros({bones}), one = ct::ones({bones});
  const Array bend = still.at(knuckles(all, none) + ct::arange(3)).set(fingers(all, {0, 2, 3}));
  const Array spread = still.at(knuckles).set(fingers(all, 1));
  const Array cx = ct::cos(bend), sx = ct::sin(bend), cz = ct::cos(spread), sz = ct::sin(spread);
  const auto row = [](const std::vector<Array>& entries) { return ct::stack(entries, 1); };
  return row({row({cz, -sz * cx, sz * sx, still}), row({sz, cz * cx, -cz * sx, still}),
              row({still, sx, cx, still}), row({still, still, still, one})});
}

/// The pose is a rotation, a translation and 20 angles.
Array posed_vertices(const Array& pose, const Hand& hand) {
  const Array turns = joint_turns(pose(slice(6, none)), hand.rest.shape(0));
  std::vector<Array> frames = ct::unstack(ct::matmul(hand.rest, turns));
  for (std::size_t i = 0; i < frames.size(); ++i)
    if (const int parent = hand.parents.at(i); parent >= 0)
      frames[i] = ct::matmul(frames.at(static_cast<std::size_t>(parent)), frames[i]);
  const Array moves = ct::matmul(ct::stack(frames), hand.inverse_rest);

  const auto [x, y, z] = rotate(
      {pose(0), pose(1), pose(2)},
      {ct::where(hand.is_mirrored > 0, -1, 1) * moves(all, 0), moves(all, 1), moves(all, 2)});
  const Array shares = hand.influences(all, all, none) * hand.vertices(all, none);
  return ct::tensordot(ct::stack({x, y, z}), ct::moveaxis(shares, 0, 2), 2).T() + pose(slice(3, 6));
}

Array point_errors(const Array& pose, const Array& places, const Hand& hand,
                   const Measurements& measured) {
  const Array mesh = posed_vertices(pose, hand);
  if (places.size() == 0) return ct::ravel(measured.points - mesh(measured.owners));
  const auto corner = [&](int i) { return mesh(hand.triangles(measured.owners, i)); };
  const Array u = places(all, 0, none), v = places(all, 1, none);
  return ct::ravel(measured.points - (u * corner(0) + v * corner(1) + (1 - u - v) * corner(2)));
}

Array hand_errors(const Array& pose, const Hand& hand, const Measurements& measured) {
  return point_errors(pose, measured.places, hand, measured);
}

/// A point's error depends on no other point's place, so all the places share two columns.
Array hand_jacobian(const Array& pose, const Hand& hand, const Measurements& measured) {
  const std::int64_t shared = measured.places.size() == 0 ? 0 : 2;
  const auto errors = [&](const Array& change) {
    return point_errors(pose + change(slice(shared, none)),
                        measured.places + change(slice(0, shared)), hand, measured);
  };
  return ct::jacfwd(errors)(ct::zeros({shared + pose.size()}));
}

}  // namespace

Task ht(std::string_view function, const Input& input) {
  if (function != "objective" && function != "jacobian") unknown_function(function);
  const std::string model = "data.model.";
  const Hand hand{input.indices(model + "parents").to_vector<int>(),
                  input[model + "base_relatives"],
                  input[model + "inverse_base_absolutes"],
                  input[model + "base_positions"],
                  input[model + "weights"],
                  input.indices(model + "triangles"),
                  input[model + "is_mirrored"]};
  const Measurements measured{input["data.points"], input.indices("data.correspondences"),
                              input["us"]};
  return Task(function == "objective" ? hand_errors : hand_jacobian, input["theta"], hand,
              measured);
}

}  // namespace gradbench
