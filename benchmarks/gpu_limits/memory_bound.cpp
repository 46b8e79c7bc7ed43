// A kernel's work is the least that it could move: each input read once, each result written once.
#include "core/buffer.hpp"
#include "core/gpu.hpp"
#include "gpu_limits/matrix.hpp"
#include "gpu_limits/suites.hpp"
#include "layernorm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

namespace gpu_limits {
namespace {

namespace ct = cotan;
using ct::Array;
using std::int64_t;

constexpr int64_t width = 1024;
constexpr double share_of_copying = 0.8;

// A checked index would make each call wait, and then nothing would be queued.
const ct::IndexOptions unchecked{.mode = ct::OutOfRange::clip};

struct Inputs {
  explicit Inputs(int64_t row_count) : rows(row_count), order(rows) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::mt19937());
  }

  const int64_t rows;
  const double bytes = 4.0 * static_cast<double>(rows * width);  // of a large array
  const Matrix x{rows, width, 1}, y{rows, width, 2}, gain{1, width, 3}, bias{1, width, 4};
  std::vector<int> order;  // of the rows
};

template <class F, class... Args>
auto jitted(F f, const Args&... args) {
  return [compiled = ct::jit(f), args...] { return ct::tree_leaves(compiled(args...)); };
}

double gelu(double x) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  return x * (1 + std::tanh(slope * (x + 0.044715 * x * x * x))) / 2;
}

std::vector<Kernel> elementwise(const Inputs& in) {
  const auto add = [](Array a, Array b) { return a + b; };
  return {{"add", 3 * in.bytes, jitted(add, in.x.array, in.y.array), {[&](int64_t k) {
             return in.x[k] + in.y[k];
           }}},
          {"gelu",
           2 * in.bytes,
           jitted([](Array x) { return ct::gelu(x); }, in.x.array),
           {[&](int64_t k) { return gelu(in.x[k]); }}},
          {"broadcast add", 2 * in.bytes, jitted(add, in.x.array, in.bias.array), {[&](int64_t k) {
             return in.x[k] + in.bias[k % width];
           }}}};
}

std::vector<Kernel> sums(const Inputs& in) {
  const Matrix& x = in.x;
  const auto of_all = [&](int64_t) {
    return sum_of(x.rows * width, [&](int64_t k) { return x[k]; });
  };
  const auto of_row = [&](int64_t i) { return sum_of(width, [&](int64_t j) { return x(i, j); }); };
  const auto of_column = [&](int64_t j) {
    return sum_of(x.rows, [&](int64_t i) { return x(i, j); });
  };
  return {{"sum of all", in.bytes, jitted([](Array a) { return ct::sum(a); }, x.array), {of_all}},
          {"row sums", in.bytes, jitted([](Array a) { return ct::sum(a, 1); }, x.array), {of_row}},
          {"column sums",
           in.bytes,
           jitted([](Array a) { return ct::sum(a, 0); }, x.array),
           {of_column}}};
}

Kernel softmax(const Inputs& in) {
  const auto expected = [&x = in.x](int64_t k) {
    return std::exp(x[k]) / sum_of(width, [&](int64_t j) { return std::exp(x(k / width, j)); });
  };
  return {"softmax",
          2 * in.bytes,
          jitted([](Array x) { return ct::softmax(x); }, in.x.array),
          {expected}};
}

// Layer normalisation of x, and its gradient when that of its result is y.
class LayernormOnHost {
 public:
  explicit LayernormOnHost(const Inputs& in) : in_(in) {
    for (int64_t i = 0; i < in.rows; ++i) {
      const double mean = row_mean([&](int64_t j) { return in.x(i, j); });
      const double square = row_mean([&](int64_t j) { return in.x(i, j) * in.x(i, j); });
      rows_.push_back({mean, 1 / std::sqrt(square - mean * mean + layernorm_epsilon)});
    }
  }

  [[nodiscard]] double result(int64_t i, int64_t j) const {
    return in_.gain[j] * normalised(i, j) + in_.bias[j];
  }
  [[nodiscard]] double x_slope(int64_t i, int64_t j) const {
    const auto slope = [&](int64_t c) { return in_.y(i, c) * in_.gain[c]; };
    const double along = row_mean([&](int64_t c) { return slope(c) * normalised(i, c); });
    return rows_[i].scale * (slope(j) - row_mean(slope) - along * normalised(i, j));
  }
  [[nodiscard]] double gain_slope(int64_t j) const {
    return sum_of(in_.rows, [&](int64_t i) { return in_.y(i, j) * normalised(i, j); });
  }
  [[nodiscard]] double bias_slope(int64_t j) const {
    return sum_of(in_.rows, [&](int64_t i) { return in_.y(i, j); });
  }

 private:
  struct Row {
    double mean, scale;
  };

  template <class F>
  static double row_mean(F term) {
    return sum_of(width, term) / width;
  }
  [[nodiscard]] double normalised(int64_t i, int64_t j) const {
    return (in_.x(i, j) - rows_[i].mean) * rows_[i].scale;
  }

  const Inputs& in_;
  std::vector<Row> rows_;
};

std::vector<Kernel> normalisation(const Inputs& in) {
  const auto host = std::make_shared<const LayernormOnHost>(in);
  const auto loss = [](Array x, Array gain, Array bias, Array y) {
    return ct::sum(layernorm(x, gain, bias) * y);
  };
  const Array x = in.x.array, gain = in.gain.array.reshape({width}),
              bias = in.bias.array.reshape({width});
  return {{"layernorm", 2 * in.bytes, jitted(layernorm, x, gain, bias), {[host](int64_t k) {
             return host->result(k / width, k % width);
           }}},
          {"layernorm gradient",
           3 * in.bytes,
           jitted(ct::grad<0, 1, 2>(loss), x, gain, bias, in.y.array),
           {[host](int64_t k) { return host->x_slope(k / width, k % width); },
            [host](int64_t j) { return host->gain_slope(j); },
            [host](int64_t j) { return host->bias_slope(j); }}}};
}

Kernel transpose(const Inputs& in) {
  return {"transpose",
          2 * in.bytes,
          jitted([](Array x) { return x.T(); }, in.x.array),
          {[&](int64_t k) { return in.x(k % in.rows, k / in.rows); }}};
}

Kernel gather(const Inputs& in) {
  const auto pick = [](Array x, Array order) { return x.at(order).get(unchecked); };
  return {"gather of rows",
          2 * in.bytes,
          jitted(pick, in.x.array, ct::array(in.order)),
          {[&](int64_t k) { return in.x(in.order[k / width], k % width); }}};
}

// The table is moved in, as a training step would, so it is updated in place.
Kernel scatter_add(const Inputs& in) {
  const auto add = ct::jit(
      [](Array table, Array order, Array rows) { return table.at(order).add(rows, unchecked); });
  auto run = [&in, add, table = in.x.array, order = ct::array(in.order)]() mutable {
    table = add(std::move(table), order, in.y.array);
    return std::vector{table};
  };
  const auto expected = [&](int64_t k) {
    return in.x[k] + in.y(std::ranges::find(in.order, k / width) - in.order.begin(), k % width);
  };
  return {"scatter-add of rows", 3 * in.bytes, std::move(run), {expected}};
}

double copy_time(const Inputs& in) {
  ct::detail::Gpu* gpu = ct::detail::DeviceAccess::gpu(ct::default_device());
  const auto bytes = static_cast<std::size_t>(in.bytes);
  const ct::detail::Buffer copy(bytes, gpu);
  return queued_time([&] { gpu->copy(copy.data(), in.x.address(), bytes); });
}

}  // namespace

void measure_memory_bound(int64_t mebibytes, Report& report) {
  const Inputs in((mebibytes << 20) / (4 * width));
  report.start(fmt::format("f32{{{},{}}}, {} MiB", in.rows, width, mebibytes), "GB/s",
               share_of_copying);
  const double seconds = copy_time(in);
  report.add_yardstick("the driver's copy", 2 * in.bytes, seconds);

  const auto add = [&](const Kernel& kernel) { report.add(kernel, 2 * in.bytes / seconds); };
  std::ranges::for_each(elementwise(in), add);
  std::ranges::for_each(sums(in), add);
  add(softmax(in));
  std::ranges::for_each(normalisation(in), add);
  add(transpose(in));
  add(gather(in));
  add(scatter_add(in));
}

}  // namespace gpu_limits
