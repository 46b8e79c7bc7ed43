// Products through jit, against cuBLAS called directly on the same operands.
#include "core/buffer.hpp"
#include "core/gpu.hpp"
#include "gpu_limits/matrix.hpp"
#include "gpu_limits/suites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gpu_limits {
namespace {

namespace ct = cotan;
using ct::Array;
using std::int64_t;

constexpr double share_of_cublas = 0.95;

// `batch` products of square matrices.
struct Product {
  const int64_t batch, side;
  const Matrix a{batch * side, side, 1}, b{batch * side, side, 2};

  [[nodiscard]] double operations() const {
    return 2.0 * static_cast<double>(batch * side * side * side);
  }
  [[nodiscard]] ct::Shape shape() const {
    return batch == 1 ? ct::Shape{side, side} : ct::Shape{batch, side, side};
  }
  [[nodiscard]] double element(int64_t k) const {
    const int64_t row = k / side, first = row - row % side;
    return sum_of(side, [&](int64_t i) { return a(row, i) * b(first + i, k % side); });
  }

  [[nodiscard]] double cublas_time() const {
    ct::detail::Gpu* gpu = ct::detail::DeviceAccess::gpu(ct::default_device());
    const int64_t size = side * side;
    const ct::detail::Buffer c(batch * size * sizeof(float), gpu);
    const ct::detail::MatrixProduct product{.dtype = ct::f32,
                                            .batch = batch,
                                            .rows = side,
                                            .columns = side,
                                            .depth = side,
                                            .a = {a.address(), size, side, 1},
                                            .b = {b.address(), size, side, 1},
                                            .c = c.data(),
                                            .c_batch = size};
    return queued_time([&] { gpu->multiply(product); });
  }
};

Kernel plain(const Product& p) {
  const auto multiply = ct::jit([](Array a, Array b) { return ct::matmul(a, b); });
  const Array a = p.a.array.reshape(p.shape()), b = p.b.array.reshape(p.shape());
  return {"  matmul", p.operations(), [=] { return std::vector{multiply(a, b)}; }, {[&](int64_t k) {
            return p.element(k);
          }}};
}

Kernel with_bias_and_relu(const Product& p) {
  const auto layer =
      ct::jit([](Array a, Array b, Array bias) { return ct::relu(ct::matmul(a, b) + bias); });
  // This cancels the mean of the product, so that relu clears about half of it.
  const double offset = -0.25 * static_cast<double>(p.side);
  const Matrix noise(1, p.side, 3);
  const Array bias = noise.array + offset;
  return {"  relu(matmul + bias)",
          p.operations(),
          [&p, layer, bias] { return std::vector{layer(p.a.array, p.b.array, bias)}; },
          {[&p, noise, offset](int64_t k) {
            return std::max(0.0, p.element(k) + noise[k % p.side] + offset);
          }}};
}

void compare(const Product& p, std::initializer_list<Kernel (*)(const Product&)> kernels,
             Report& report) {
  const double seconds = p.cublas_time();
  report.add_yardstick("cuBLAS, f32" + to_string(p.shape()), p.operations(), seconds);
  for (const auto kernel : kernels) report.add(kernel(p), p.operations() / seconds);
}

}  // namespace

void measure_products(int64_t mebibytes, Report& report) {
  const double scale = std::min(1.0, std::sqrt(static_cast<double>(mebibytes) / full_mebibytes));
  const auto side = [&](int full) { return static_cast<int64_t>(scale * full); };
  report.start("products", "GFLOP/s", share_of_cublas);
  compare({1, side(1024)}, {plain}, report);
  compare({1, side(4096)}, {plain, with_bias_and_relu}, report);
  compare({64, side(512)}, {plain}, report);
}

}  // namespace gpu_limits
