// Sparse matrices: their structure, as trees, and on bad input. The op table has their products.
#include "transforms/checks.hpp"

#include <cotan/solvers.hpp>
#include <cotan/sparse_matrix.hpp>

namespace {

using namespace cotan;
using Positions = std::vector<std::int64_t>;

// 0 2 0 1
// 0 0 0 0
// 7 0 5 0
SparseMatrix example() {
  return SparseMatrix::from_triplets(array({2, 0, 2, 0, 2}), array({2, 3, 0, 1, 0}),
                                     array({5.0, 1.0, 3.0, 2.0, 4.0}), {3, 4});
}

TEST(SparseMatrix, SortsTripletsAndSumsRepeats) {
  const SparseMatrix a = example();
  EXPECT_EQ(a.shape(), Shape({3, 4}));
  EXPECT_EQ(a.pattern().row_starts, Positions({0, 2, 2, 4}));
  EXPECT_EQ(a.pattern().column_indices, Positions({1, 3, 0, 2}));
  EXPECT_EQ(values(a.values()), Values({2, 1, 7, 5}));
  EXPECT_EQ(values(a.to_dense()), Values({0, 2, 0, 1, 0, 0, 0, 0, 7, 0, 5, 0}));

  const SparseMatrix again = SparseMatrix::from_dense(a.to_dense());
  EXPECT_EQ(again.pattern(), a.pattern());
  EXPECT_EQ(values((again + a / 2).values()), Values({3, 1.5, 10.5, 7.5}));
  EXPECT_EQ(transpose(a).pattern().column_indices, Positions({2, 0, 2, 0}));
  EXPECT_EQ(values((-a).T().values()), Values({-7, -2, -5, -1}));
}

TEST(SparseMatrix, SumsAndDiagonals) {
  const SparseMatrix a = example();
  EXPECT_EQ(value(sum(a)), 15);
  EXPECT_EQ(values(sum(a, 0)), Values({7, 2, 5, 1}));
  EXPECT_EQ(values(sum(a, -1)), Values({3, 0, 12}));
  EXPECT_EQ(values(a.diagonal()), Values({0, 0, 5}));
  EXPECT_EQ(values(a.T().diagonal()), Values({0, 0, 5}));
  EXPECT_EQ(type_of(sum(a.with_values(true), 1)), "i32{3}");
  EXPECT_EQ(values(matmul(a.with_values(1), arange(4))), Values({4, 0, 2}));

  for (const Shape& shape : {Shape{0, 3}, Shape{3, 0}, Shape{3, 3}}) {
    const SparseMatrix empty = SparseMatrix::from_dense(zeros(shape));
    EXPECT_EQ(values(matmul(empty, ones({shape[1]}))), Values(shape[0]));
    EXPECT_EQ(values(sum(empty.T() + empty.T(), 1)), Values(shape[1]));
    EXPECT_EQ(empty.to_dense().shape(), shape);
  }
}

TEST(SparseMatrix, IsATreeWhoseOnlyArrayIsItsValues) {
  const SparseMatrix a = example();
  const Array x = array({1.0, 2.0, 3.0, 4.0});
  int traces = 0;
  const auto slope = jit(grad([&](const SparseMatrix& m, const Array& v) {
    ++traces;
    return sum(matmul(m, v));
  }));
  const SparseMatrix gradient = slope(a, x);
  EXPECT_EQ(gradient.pattern(), a.pattern());
  EXPECT_EQ(values(gradient.values()), Values({2, 4, 1, 3}));
  EXPECT_EQ(values(tree_map(add, a, slope(example(), x)).values()), Values({4, 5, 8, 8}));
  EXPECT_EQ(traces, 1);

  const SparseMatrix other = SparseMatrix::from_dense(flip(a.to_dense(), 1));
  EXPECT_EQ(values(slope(other, x).values()), Values({1, 3, 2, 4}));
  EXPECT_ERROR(tree_map(add, a, other), "pattern");

  const SparseMatrix batch = vmap([&](const Array& scale) { return scale * a; })(x);
  EXPECT_EQ(values(vmap([](const SparseMatrix& m) { return sum(m); })(batch)),
            Values({15, 30, 45, 60}));
  EXPECT_ERROR_HERE(matmul(batch, x), "inside vmap");
}

// As a dense matrix this would take 80 GB.
TEST(SparseMatrix, HoldsALargeJacobianAndIsSolvedWith) {
  constexpr int size = 100'000;
  const auto energy = [](const Array& x) {
    return sum(x * x) + sum(square(x(slice(1, none)) - x(slice(0, -1)))) / 2;
  };
  const Array x = ones({size}, f64);
  const SparseDerivative hessian = sparse_hessian(energy, x);
  const SparseMatrix a(hessian.pattern(), hessian(x));
  const auto total = [&](const SparseMatrix& m) { return sum(cg(m, x).checked()); };
  const auto [found, gradient] = jit(value_and_grad(total))(a);
  EXPECT_NEAR(value(found), size / 2.0, 1e-6);
  EXPECT_TRUE(allclose(gradient.values(), -0.25));
}

TEST(SparseMatrix, BadInput) {
  const SparseMatrix a = example();
  const Array i = array({0, 2}), v = ones({2});
  const Shape square{3, 3};
  const auto jitted = jit([&](Array k) { return SparseMatrix::from_triplets(k, k, v, square); });
  EXPECT_ERROR_HERE(SparseMatrix::from_triplets(i, i + 1, v, square), "row 2 and column 3");
  EXPECT_ERROR_HERE(SparseMatrix::from_triplets(-i, i, v, square), "triplet 1 is at row -2");
  EXPECT_ERROR_HERE(SparseMatrix::from_triplets(i, v, v, square), "integers as the columns");
  EXPECT_ERROR_HERE(SparseMatrix::from_triplets(i, arange(3), v, square), "not 2 and 3");
  EXPECT_ERROR_HERE(SparseMatrix::from_triplets(i, i, ones({3}), square), "its 2 triplets");
  EXPECT_ERROR_HERE(SparseMatrix::from_triplets(i, i, v, {3}), "a shape of two numbers");
  EXPECT_ERROR(jitted(i), "a pattern is fixed");
  EXPECT_ERROR_HERE(SparseMatrix({2, 2, {1, 0}, {0, 0}, {0, 1, 2}}, v), "in order of row");
  EXPECT_ERROR_HERE(SparseMatrix::from_dense(v), "needs a matrix");
  EXPECT_ERROR_HERE(matmul(a, ones({3})), "{3,4} to equal the first size of f32{3}");
  EXPECT_ERROR_HERE(matmul(ones({4}), a), "the last size of f32{4}");
  EXPECT_ERROR_HERE(sum(a, 2), "axis 2");
  EXPECT_ERROR_HERE(a * v, "scaled by a scalar");
  EXPECT_ERROR(a + a.T(), "{3,4} and {4,3}");
  EXPECT_ERROR_HERE(SparseMatrix().to_dense(), "default-constructed");
}

}  // namespace
