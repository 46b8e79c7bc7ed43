#include "io/scratch.hpp"
#include "support/mallocs.hpp"

#include <cotan/eigen.hpp>

#include <Eigen/Geometry>

namespace cotan::test {
namespace {

using Matrix23 = Eigen::Matrix<double, 2, 3>;
template <class T>
using Vector3 = Eigen::Matrix<T, 3, 1>;

const Matrix23 counting{{1, 2, 3}, {4, 5, 6}};

TEST(Eigen, MatricesMapsAndBlocksAreBuffersOfRun) {
  const auto running = jit([](const Array& x) {
                         return cumsum(x, 1);
                       }).compile(Spec{f64, {2, 3}}, CompileOptions{.threads = 1});
  const Matrix23 expected{{1, 3, 6}, {4, 9, 15}};
  Eigen::MatrixXd by_columns(2, 3);
  running.run({counting}, {by_columns});
  EXPECT_EQ(by_columns, expected);

  const double by_rows[] = {1, 2, 3, 4, 5, 6};
  Eigen::Matrix4d large = Eigen::Matrix4d::Zero();
  running.run({Eigen::Map<const Eigen::Matrix<double, 2, 3, Eigen::RowMajor>>(by_rows)},
              {large.block(1, 1, 2, 3)});
  EXPECT_EQ(large.block(1, 1, 2, 3), expected);
  EXPECT_EQ(large.sum(), expected.sum());

  Eigen::Matrix<double, 3, 2> wrong;
  EXPECT_ERROR(running.run({counting}, {wrong}), "{3,2}");
  running.run({counting}, {wrong.transpose()});
  EXPECT_EQ(wrong, expected.transpose());
}

TEST(Eigen, ADenseMatrixIsNotCopied) {
  if (!can_count_mallocs()) GTEST_SKIP() << "a sanitizer has a malloc of its own";
  const auto same = jit([](const Array& x) {
                      return x + 1;
                    }).compile(Spec{f64, {Dim::named("n"), 300}}, CompileOptions{.threads = 1});
  Eigen::MatrixXd in = Eigen::MatrixXd::Zero(2, 300), out = in;
  same.run({in}, {out});
  in = out = Eigen::MatrixXd::Ones(300, 300);
  // Scratch memory for a copy would have to grow.
  EXPECT_EQ(mallocs_in([&] { same.run({in}, {out}); }), 0);
  EXPECT_EQ(out, 2 * in);
}

TEST(Eigen, ExpressionsAreArgumentsOfTransforms) {
  const auto product = jit([](const Array& a, const Array& v) { return matmul(a, v); });
  const Array y = product(2 * counting, Eigen::Vector3d(1, 0, -1));
  EXPECT_TRUE(matches(to_host(y), list({-4, -4})));
  EXPECT_EQ(to_eigen<Eigen::Vector2d>(y), Eigen::Vector2d(-4, -4));
  EXPECT_EQ(to_eigen<Eigen::MatrixXd>(grad([](auto a) { return sum(a * a); })(counting)),
            2 * counting);
  EXPECT_ERROR(to_eigen<Eigen::Vector3d>(y), "does not fit");
}

template <class T>
T twist(const Vector3<T>& v) {
  const Vector3<T> turned = Eigen::Vector3d(1, 2, 3).asDiagonal().toDenseMatrix() * v;
  return v.cross(turned).norm() + v.dot(turned) + (v * v.transpose()).trace();
}

TEST(Eigen, AMatrixOfArraysIsATreeAndSuitsTemplates) {
  const Eigen::Vector3d at(0.5, -1, 2);
  const Vector3<Array> slope = jit(grad(twist<Array>))(to_eigen<Vector3<Array>>(from_eigen(at)));
  for (int i = 0; i < 3; ++i) {
    const Eigen::Vector3d step = 1e-6 * Eigen::Vector3d::Unit(i);
    EXPECT_NEAR(slope(i).item<double>(),
                (twist<double>(at + step) - twist<double>(at - step)) / 2e-6, 1e-7);
  }
  const auto arrays = to_eigen<Eigen::Matrix<Array, 2, 3>>(from_eigen(counting));
  EXPECT_EQ(tree_leaves(arrays)[1].item<double>(), 2);
  EXPECT_EQ(to_eigen<Matrix23>(from_eigen(arrays)), counting);
}

}  // namespace
}  // namespace cotan::test
