// A chain's own random numbers. The engine is fixed by the C++ standard, and the rest is here, so a
// seed means the same everywhere.
#pragma once

#include "libraries/prob/common.hpp"

#include <random>

namespace cotan::prob::impl {

class Generator {
 public:
  Generator(std::int64_t seed, std::int64_t stream) {
    std::seed_seq words{seed, seed >> 32, stream};
    engine_.seed(words);
  }

  /// From 0 up to 1.
  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  std::size_t below(std::size_t count) {
    return static_cast<std::size_t>(uniform() * static_cast<double>(count));
  }
  /// True with this log probability. False for NaN.
  bool accepts(double log_chance) { return uniform() < std::exp(log_chance); }

  /// By Marsaglia's polar method.
  void fill_normal(Vector& values) {
    for (std::size_t i = 0; i < values.size();) {
      const double x = 2 * uniform() - 1, y = 2 * uniform() - 1, size = x * x + y * y;
      if (size >= 1 || size == 0) continue;
      const double scale = std::sqrt(-2 * std::log(size) / size);
      values[i++] = x * scale;
      if (i < values.size()) values[i++] = y * scale;
    }
  }

  /// A whole number that a double holds exactly, as an input for `key_from`.
  double seed() { return static_cast<double>(engine_() >> 11); }
  Key key() { return random::key(static_cast<std::int64_t>(seed())); }

 private:
  std::mt19937_64 engine_;
};

inline Key key_from(const Array& seed) { return random::key(seed.reshape({}).astype(i64)); }

}  // namespace cotan::prob::impl
