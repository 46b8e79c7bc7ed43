// What the tests of networks share.
#pragma once

#include "support/inspect.hpp"
#include "transforms/checks.hpp"

#include <cotan/io.hpp>
#include <cotan/nn.hpp>
#include <cotan/optim.hpp>

#include <unistd.h>

namespace cotan::test {

/// From tools/make_nn_references.py.
inline const std::filesystem::path pytorch_file =
    COTAN_SOURCE_DIR "/tests/nn/references.safetensors";

inline Key seed(int number = 0) { return random::key(number); }
inline Array normals(const Shape& shape, int number = 0) {
  return random::normal(seed(number), shape);
}

inline testing::AssertionResult is_close(const Array& actual, const Array& expected,
                                         double tolerance = 1e-5) {
  return matches(to_host(actual), to_host(expected),
                 {.narrow = tolerance, .wide = tolerance, .floor = 1});
}

template <class Tree>
bool have_equal_bits(const Tree& a, const Tree& b) {
  return std::ranges::equal(tree_leaves(a), tree_leaves(b), [](const Array& x, const Array& y) {
    return x.dtype() == y.dtype() && array_equal(x, y);
  });
}

/// An empty folder, while it lives.
struct TemporaryFolder {
  TemporaryFolder() { create_directories(path); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { remove_all(path); }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("cotan_nn_" + std::to_string(getpid()));
};

}  // namespace cotan::test
