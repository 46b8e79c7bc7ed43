// Blocked products against a plain triple loop.
#include "support/inspect.hpp"

#include <fmt/format.h>

namespace cotan::test {
namespace {

struct Sizes {
  std::int64_t rows, depth, columns;
};

// Around the edges of a register tile, a slab of the depth, a group of columns and a block, and
// with a depth that is packed in stretches or shared among threads.
constexpr Sizes awkward_sizes[] = {{17, 19, 23},    {2, 300, 70},   {70, 300, 2},  {7, 1031, 9},
                                   {271, 5, 33},    {13, 6, 531},   {48, 256, 64}, {25, 512, 131},
                                   {1, 90, 70},     {125, 257, 15}, {3, 5003, 5},  {30, 2100, 33},
                                   {55, 1100, 140}, {200, 33, 300}};

// Small whole numbers, so that every order of summation gives the same result.
std::vector<double> whole_numbers(std::int64_t count, std::uint32_t state) {
  std::vector<double> values(count);
  for (double& value : values) {
    state = state * 1664525U + 1013904223U;
    value = static_cast<double>(state >> 28U) - 8;
  }
  return values;
}

std::vector<double> triple_loop(const double* a, const double* b, Sizes sizes) {
  std::vector<double> c(sizes.rows * sizes.columns);
  for (std::int64_t i = 0; i < sizes.rows; ++i)
    for (std::int64_t j = 0; j < sizes.columns; ++j) {
      double total = 0;
      for (std::int64_t k = 0; k < sizes.depth; ++k)
        total += a[i * sizes.depth + k] * b[k * sizes.columns + j];
      c[i * sizes.columns + j] = total;
    }
  return c;
}

// Each result is the product of `in[0]` and `in[1]`. The others are those two, stored otherwise.
Arrays in_every_layout(const Arrays& in) {
  const Array &a = in[0], &b = in[1], a_t = in[2].T(), b_t = in[3].T();
  return {matmul(a, b), matmul(a_t, b), matmul(a, b_t), -matmul(a_t, b_t) * -1,
          matmul(flip(in[4]), flip(in[5]))};
}

void expect_right_products(DType dtype, const detail::Target& target) {
  for (const Sizes sizes : awkward_sizes) {
    const auto [rows, depth, columns] = sizes;
    SCOPED_TRACE(fmt::format("{} by {} by {}", rows, depth, columns));
    const std::vector left = whole_numbers(rows * depth, 1),
                      right = whole_numbers(depth * columns, 2);
    const std::vector expected = triple_loop(left.data(), right.data(), sizes);
    const Array a = array(left, {rows, depth}).astype(dtype);
    const Array b = array(right, {depth, columns}).astype(dtype);
    const Arrays inputs{a, b, a.T(), b.T(), flip(a), flip(b)};

    const detail::OptionsScope scope({detail::EngineChoice::native, target});
    Arrays results = jit(in_every_layout)(inputs);
    results.push_back(matmul(a, b));
    for (std::size_t i = 0; i < results.size(); ++i)
      EXPECT_TRUE(results[i].to_vector<double>() == expected) << "result " << i;
  }
}

TEST(BlockedProducts, AreRightInF32) { expect_right_products(f32, {}); }
TEST(BlockedProducts, AreRightInF64) { expect_right_products(f64, {}); }

TEST(BlockedProducts, AreRightWithTheTilesOfAvx512) {
  expect_right_products(f32, {detail::Isa::avx512});
  expect_right_products(f64, {detail::Isa::avx512});
}

TEST(BlockedProducts, OneMatrixAgainstManyNarrowOnesIsOneProduct) {
  const Sizes sizes{40, 50, 3};
  const std::vector left = whole_numbers(40 * 50, 1), right = whole_numbers(6 * 50 * 3, 2);
  const Arrays inputs{array(left, {40, 50}), array(right, {2, 3, 50, 3})};
  const Function f = as_function(OP(matmul(a, b)));
  EXPECT_EQ(program_of(f, inputs).kernels.at(1).products.at(0).columns, 18);
  const Array result = jit_native.run(f, inputs)[0].reshape({6, 40, 3});
  for (int i = 0; i < 6; ++i)
    EXPECT_TRUE(result(i).to_vector<double>() ==
                triple_loop(left.data(), right.data() + i * 150, sizes));
}

}  // namespace
}  // namespace cotan::test
