// Each factorisation against the identities that define it, at sizes that reach each of its forms:
// unrolled, a library's, blocked, and on a GPU or with COTAN_LAPACK=none, generated loops.
#include "linalg/checks.hpp"

namespace cotan::test {
namespace {

using namespace linalg;

struct Size {
  Shape shape;
  DType dtype;
  Mode mode;
};
void PrintTo(const Size& size, std::ostream* out) { *out << Spec{size.dtype, size.shape}; }

class Sized : public testing::TestWithParam<Size> {
 protected:
  void SetUp() override {
    const bool is_slow = is_on_gpu() || std::getenv("COTAN_LAPACK") != nullptr;
    if (is_slow && rows > 100 && !is_thorough()) GTEST_SKIP() << "only LAPACK's path is new here";
  }

  static Arrays run(const Function& f, const Arrays& inputs) {
    return GetParam().mode.run(f, inputs);
  }
  [[nodiscard]] testing::AssertionResult near(const Array& actual, const Array& expected) const {
    return is_near(actual, expected, dtype, 20 + 4.0 * static_cast<double>(rows + columns));
  }
  [[nodiscard]] testing::AssertionResult is_orthonormal(const Array& q) const {
    return near(times(T(q), q), unit(q.shape(-1)));
  }
  static Array depth(const Array& a) {
    return exact(arange(a.shape(-2))(all, none) - arange(a.shape(-1)));
  }

  const Shape shape = GetParam().shape;
  const DType dtype = GetParam().dtype;
  const std::int64_t rows = shape[shape.size() - 2], columns = shape.back();
};
class Square : public Sized {};
class AnyShape : public Sized {};

TEST_P(Square, CholeskyAndSolves) {
  const Array a = positive_definite(shape, dtype),
              b = gaussian({rows, rows > 100 ? 150 : 2}, dtype, 1);
  const Arrays out = run(
      [](const Arrays& in) {
        const Array l = cholesky(in[0]);
        return Arrays{l, cho_solve(l, in[1]), solve_triangular(in[0], in[1]),
                      solve_triangular(in[0], in[1], {.trans = true, .unit_diagonal = true})};
      },
      {a, b});
  EXPECT_TRUE(near(times(out[0], T(out[0])), a));
  EXPECT_TRUE(holds((exact(out[0]) == 0) | (depth(a) >= 0)));
  EXPECT_TRUE(near(times(a, out[1]), b));
  EXPECT_TRUE(near(times(where(depth(a) <= 0, exact(a), 0), out[2]), b));
  EXPECT_TRUE(near(times(T(where(depth(a) < 0, exact(a), unit(rows))), out[3]), b));
}

TEST_P(Square, SolveHasASmallResidual) {
  const Array a = gaussian(shape, dtype), b = gaussian({rows}, dtype, 1);
  const Arrays out = run(
      [](const Arrays& in) {
        return Arrays{solve(in[0], in[1]), lu_solve(lu_factor(in[0]), in[1], {.trans = true})};
      },
      {a, b});
  for (const int i : {0, 1}) {
    const Array x = exact(out[i]), size = norm(x, {.axis = -1, .keepdims = true});
    const Array image = squeeze(times(i == 0 ? a : T(a), expand_dims(x, -1)), -1);
    EXPECT_TRUE(near(image / size, exact(b) / size));
  }
}

TEST_P(Square, Eigh) {
  const Array noise = gaussian(shape, dtype), a = noise + T(noise);
  const Arrays out = run(
      [](const Arrays& in) {
        const auto [values, vectors] = eigh(in[0]);
        return Arrays{values, vectors, eigvalsh(in[0])};
      },
      {a});
  EXPECT_TRUE(is_orthonormal(out[1]));
  EXPECT_TRUE(near(times(a, out[1]), exact(out[1]) * expand_dims(exact(out[0]), -2)));
  EXPECT_TRUE(near(out[2], out[0]));
  EXPECT_TRUE(holds(out[0](ellipsis, slice(1, none)) >= out[0](ellipsis, slice(0, -1))));
}

TEST_P(AnyShape, Lu) {
  const Array a = gaussian(shape, dtype);
  const Arrays out = run(
      [](const Arrays& in) {
        const auto [p, l, u] = lu(in[0]);
        return Arrays{p, l, u};
      },
      {a});
  EXPECT_TRUE(is_orthonormal(out[0]));
  EXPECT_TRUE(holds(abs(out[1]) <= 1));
  EXPECT_TRUE(near(times(out[0], times(out[1], out[2])), a));
}

TEST_P(AnyShape, Qr) {
  const Array a = gaussian(shape, dtype);
  const QrMode mode = dtype == f32 ? QrMode::complete : QrMode::reduced;
  const Arrays out = run(
      [&](const Arrays& in) {
        const auto [q, r] = qr(in[0], {.mode = mode});
        return Arrays{q, r};
      },
      {a});
  EXPECT_EQ(out[0].shape(-1), mode == QrMode::complete ? rows : std::min(rows, columns));
  EXPECT_TRUE(is_orthonormal(out[0]));
  EXPECT_TRUE(holds((exact(out[1]) == 0) | (depth(out[1]) <= 0)));
  EXPECT_TRUE(near(times(out[0], out[1]), a));
}

// The last column repeats the first, so a tall matrix has a singular value of zero.
TEST_P(AnyShape, Svd) {
  const Array noise = gaussian(shape, dtype), a = noise.at(ellipsis, -1).set(noise(ellipsis, 0));
  const Arrays out = run(
      [&](const Arrays& in) {
        const auto [u, s, vh] = svd(in[0], {.full_matrices = dtype == f32});
        return Arrays{u, s, vh, svdvals(in[0])};
      },
      {a});
  const Slice first = slice(0, std::min(rows, columns));
  EXPECT_EQ(out[0].shape(-1), dtype == f32 ? rows : std::min(rows, columns));
  EXPECT_TRUE(is_orthonormal(out[0]));
  EXPECT_TRUE(is_orthonormal(T(out[2])));
  EXPECT_TRUE(near(
      times(out[0](ellipsis, first) * expand_dims(out[1], -2), out[2](ellipsis, first, all)), a));
  EXPECT_TRUE(near(out[3], out[1]));
  EXPECT_TRUE(holds(out[1](ellipsis, slice(1, none)) <= out[1](ellipsis, slice(0, -1))));
}

INSTANTIATE_TEST_SUITE_P(Tiny, Square,
                         testing::Values(Size{{1, 1}, f64, jit_interpreted},
                                         Size{{37, 4, 4}, f32, jit_native},
                                         Size{{2, 3, 8, 8}, f64, jit_interpreted}));
INSTANTIATE_TEST_SUITE_P(Large, Square,
                         testing::Values(Size{{2, 9, 9}, f64, eager_interpreted},
                                         Size{{33, 33}, f32, jit_native},
                                         Size{{301, 301}, f64, jit_native},
                                         Size{{2, 101, 101}, f32, jit_interpreted}));
INSTANTIATE_TEST_SUITE_P(Tiny, AnyShape,
                         testing::Values(Size{{19, 4, 3}, f32, jit_native},
                                         Size{{2, 3}, f64, jit_interpreted},
                                         Size{{3, 1}, f64, eager_interpreted}));
INSTANTIATE_TEST_SUITE_P(Large, AnyShape,
                         testing::Values(Size{{2, 5, 11}, f64, eager_interpreted},
                                         Size{{40, 33}, f32, jit_native},
                                         Size{{270, 130}, f64, jit_interpreted},
                                         Size{{101, 280}, f32, jit_interpreted}));

}  // namespace
}  // namespace cotan::test
