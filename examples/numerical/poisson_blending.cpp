// Pastes a disc of one image into another with no seam: inside the disc, the result keeps the
// source's Laplacian, and at the rim it meets the target. That is a sparse linear system.
//
// Usage: example_poisson_blending [FILE.ppm]
#include <cotan/cotan.hpp>
#include <cotan/solvers.hpp>
#include <cotan/sparse_matrix.hpp>

#include <cmath>
#include <fstream>
#include <iostream>

namespace {

namespace ct = cotan;
using ct::Array;

constexpr int side = 128, pixels = side * side;

// Images have a row for each pixel, and a column for each colour.
struct Scene {
  Array target, source;
  Array ideal;  // the target with the source's ripples, and none of its lighting
};

Scene make_scene() {
  const Array pixel = ct::arange(pixels)(ct::all, ct::none);
  const Array x = pixel % side * 2.0 / side - 1, y = ct::floor_divide(pixel, side) * 2.0 / side - 1;
  const Array radius = ct::hypot(x, y), fade = ct::square(ct::maximum(1 - radius / 0.7, 0));
  const Array ripples = fade * ct::cos(40 * radius) * ct::array({0.3, 0.25, 0.1});
  const Array sky = ct::array({0.4, 0.55, 0.75}) + y * ct::array({0.25, 0.15, 0.1});
  const Array sand = ct::array({0.65, 0.45, 0.25}) + 0.1 * x + 0.1 * x * y;
  return {sky, sand + ripples, sky + ripples};
}

// The pixels of the disc are the unknowns.
struct Region {
  Array inside;                // their positions in an image
  ct::SparseMatrix selection;  // from an image to them
  ct::SparseMatrix laplacian;  // from an image to its negative Laplacian at them
};

Region make_disc() {
  std::vector<int> inside, rows, columns;
  std::vector<double> weights;
  for (int pixel = 0; pixel < pixels; ++pixel) {
    const int down = pixel / side - side / 2, across = pixel % side - side / 2;
    if (std::hypot(down, across) > 0.4 * side) continue;
    // Each edge adds to the diagonal, as repeated triplets are summed.
    for (const int neighbour : {pixel - side, pixel - 1, pixel + 1, pixel + side}) {
      rows.insert(rows.end(), 2, static_cast<int>(inside.size()));
      columns.insert(columns.end(), {pixel, neighbour});
      weights.insert(weights.end(), {1, -1});
    }
    inside.push_back(pixel);
  }
  const ct::Shape shape{inside.size(), pixels};
  return {ct::array(inside),
          ct::SparseMatrix::from_triplets(ct::arange(inside.size()), ct::array(inside), 1.0, shape),
          ct::SparseMatrix::from_triplets(ct::array(rows), ct::array(columns), ct::array(weights),
                                          shape)};
}

Array blend(const Region& region, const Array& target, const Array& source) {
  const auto as_image = [&](const Array& x) { return ct::matmul(region.selection.T(), x); };
  const auto laplacian = [&](const Array& x) { return ct::matmul(region.laplacian, as_image(x)); };
  const Array outside = target.at(region.inside).set(0);
  return outside +
         as_image(ct::cg(laplacian, ct::matmul(region.laplacian, source - outside)).checked());
}

bool write_ppm(const char* path, const Array& image) {
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << image.shape(1) << ' ' << image.shape(0) << "\n255\n";
  for (const int level : ct::round(255 * ct::clip(image, 0, 1)).to_vector<int>())
    file.put(static_cast<char>(level));
  return file.flush().good();
}

}  // namespace

int main(int argc, char** argv) {
  ct::set_default_dtypes(ct::f64);
  const Scene scene = make_scene();
  const Region disc = make_disc();
  const Array pasted = scene.target.at(disc.inside).set(scene.source(disc.inside));
  const Array blended = ct::jit(blend)(disc, scene.target, scene.source);

  // Both backgrounds have a Laplacian of zero, so the exact answer is the ideal image.
  const auto error_of = [&](const Array& image) {
    return ct::max(ct::abs(image - scene.ideal)).item<double>();
  };
  std::cout << disc.inside.size() << " unknown pixels, " << disc.laplacian.pattern().size()
            << " entries\nlargest error: pasted " << error_of(pasted) << ", blended "
            << error_of(blended) << '\n';

  const Array both =
      ct::stack({pasted.reshape({side, side, 3}), blended.reshape({side, side, 3})}, 1);
  if (argc > 1 && !write_ppm(argv[1], both.reshape({side, 2 * side, 3}))) {
    std::cerr << "cannot write " << argv[1] << '\n';
    return 1;
  }
  return error_of(pasted) > 0.1 && error_of(blended) < 1e-6 ? 0 : 1;
}
