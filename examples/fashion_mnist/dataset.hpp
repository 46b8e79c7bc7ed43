// Fashion-MNIST: grey pictures of ten kinds of clothing.
#pragma once

#include <cotan/array.hpp>

#include <filesystem>

namespace fashion_mnist {

inline constexpr int image_side = 28, pixel_count = image_side * image_side, class_count = 10;

struct Examples {
  cotan::Array images;  // u8{n, pixel_count}
  cotan::Array labels;  // i32{n}, each below class_count
};

struct Dataset {
  Examples train, test;
};

// Reads the four standard files, each plain or with .gz. A fault in any of them is a cotan::Error,
// raised before an image is loaded.
Dataset load_dataset(const std::filesystem::path& folder);

}  // namespace fashion_mnist
