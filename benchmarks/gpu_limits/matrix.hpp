// Inputs on the device whose elements the host can work out again, to check a result.
#pragma once

#include <cotan/cotan.hpp>

namespace gpu_limits {

class Matrix {
 public:
  /// Pseudo-random f32 values from -0.5 to 1.5, on the default device.
  Matrix(std::int64_t row_count, std::int64_t column_count, std::uint64_t seed);

  /// Element `k` in row-major order.
  [[nodiscard]] double operator[](std::int64_t k) const {
    std::uint64_t bits = (static_cast<std::uint64_t>(k) + (seed_ << 40)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return static_cast<double>(bits >> 41) * 0x1p-22 - 0.5;  // exact in f32
  }
  [[nodiscard]] double operator()(std::int64_t row, std::int64_t column) const {
    return (*this)[row * columns + column];
  }
  /// In the device's memory.
  [[nodiscard]] void* address() const;

  const std::int64_t rows, columns;
  cotan::Array array;

 private:
  std::uint64_t seed_;
};

/// The sum of `term(i)` for each `i` below `count`.
template <class F>
double sum_of(std::int64_t count, F term) {
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

}  // namespace gpu_limits
