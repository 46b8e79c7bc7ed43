// Sparse derivatives against dense ones.
#include <cotan/cotan.hpp>
#include <cotan/extend.hpp>
#include <cotan/sparse.hpp>

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

namespace {

using namespace cotan;
using Function = std::function<Array(const Array&)>;
using Arrays = std::vector<Array>;

#define OF_X(...) [](const Array& x) -> Array { return __VA_ARGS__; }

class Sparse : public testing::Test {
  DefaultDtypes wide_{f64};
};

Array point(const Shape& shape, double phase = 1) {
  std::vector<double> values(shape.count().value());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = 0.9 + 0.6 * std::sin(1.7 * static_cast<double>(i) + phase);
  return array(values, shape);
}

Array head(const Array& x) { return x(slice(none, -1)); }
Array tail(const Array& x) { return x(slice(1, none)); }
Array grid(const Array& x) { return reshape(x, {3, 4}); }

enum class Fit : std::uint8_t { exact, superset };

// Entries outside the pattern count as zeros, so this also shows that the pattern misses none.
void expect_matrix(const SparsityPattern& pattern, const Array& entries, const Array& dense,
                   Fit fit = Fit::superset, double tolerance = 1e-9) {
  const std::vector<double> values = entries.to_vector<double>(),
                            expected = dense.to_vector<double>();
  ASSERT_EQ(std::ssize(values), pattern.size());
  ASSERT_EQ(std::ssize(expected), pattern.rows * pattern.columns);
  std::int64_t entry = 0;
  for (std::int64_t row = 0; row < pattern.rows; ++row) {
    ASSERT_EQ(pattern.row_starts[row], entry);
    for (std::int64_t column = 0; column < pattern.columns; ++column) {
      const bool is_listed = entry < pattern.size() && pattern.row_indices[entry] == row &&
                             pattern.column_indices[entry] == column;
      const double wanted = expected[row * pattern.columns + column];
      ASSERT_NEAR(is_listed ? values[entry++] : 0, wanted, tolerance * (1 + std::abs(wanted)))
          << "at " << row << ", " << column;
      ASSERT_FALSE(fit == Fit::exact && is_listed && wanted == 0)
          << "needless entry at " << row << ", " << column;
    }
  }
  EXPECT_EQ(entry, pattern.size());
  EXPECT_EQ(pattern.row_starts.back(), entry);
}

void expect_jacobian(const Function& f, const Array& x, Fit fit) {
  const SparseDerivative sparse = sparse_jacobian(f, x);
  expect_matrix(sparse.pattern(), sparse(x), jacfwd(f)(x), fit);
}

void expect_hessian(const Function& f, const Array& x, Fit fit) {
  const SparseDerivative sparse = sparse_hessian(f, x);
  expect_matrix(sparse.pattern(), sparse(x), hessian(f)(x), fit);
}

Function scalar_of(const Function& f) {
  return [f](const Array& x) { return sum(sin(f(x))); };
}

Array rows_scanned(const Array& x, bool is_reverse) {
  const auto step = [](Array last, Array row) { return std::pair{row, last * sin(row)}; };
  return scan(step, ones({4}), grid(x), {.reverse = is_reverse}).second;
}

Array neighbours_by_index(const Array& x) {
  return fori_loop(
      0, 11, [&](Array i, Array y) { return y.at(i).set(x(i) * x(i + 1)); }, zeros({12}));
}

Array neighbours_by_counter(const Array& x) {
  const auto step = [&](Array i) { return std::pair{i + 2, x(i) * x(i + 1)}; };
  return scan(step, scalar(0), {.length = 6}).second;
}

Array along_edges(const Array& x) {
  const Array edges = array({{0, 5}, {5, 2}, {7, 11}});
  const auto step = [&](Array i, Array y) {
    return y.at(edges(i, 0)).add(x(edges(i, 0)) * x(edges(i, 1)));
  };
  return fori_loop(0, 3, step, zeros({12}));
}

Array diffused(const Array& x, int steps) {
  const auto step = [](Array, Array y) { return y.at(slice(1, none)).add(0.1 * sin(head(y))); };
  return fori_loop(0, steps, step, x);
}

Array shrunk(const Array& x) {
  return while_loop([](Array y) { return sum(y) > 5; }, [](Array y) { return 0.8 * sin(y); }, x);
}

// Its rule mixes neighbours, though its body does not.
Array with_jvp_rule(const Array& x) {
  return custom_jvp(OF_X(x), [](Array y, Array dy) { return std::pair{y, y * flip(dy)}; })(x);
}

Array with_vjp_rule(const Array& x) {
  return custom_vjp(
      OF_X(x), [](Array y) { return std::pair{y, y}; },
      [](Array y, Array dy) { return y * flip(dy); })(x);
}

struct Case {
  const char* name;
  Function f;
  Fit fit = Fit::exact;
};

#define EXACT(...) {#__VA_ARGS__, OF_X(__VA_ARGS__)}
#define SUPERSET(...) {#__VA_ARGS__, OF_X(__VA_ARGS__), Fit::superset}

// Each takes 12 elements.
const Case cases[] = {
    EXACT(exp(x) / sigmoid(x)),
    EXACT(head(x) * tail(x)),
    EXACT(x(slice(10, 1, -3)) * x(4)),
    EXACT(grid(x).T()(1) * x(slice(0, 3))),
    EXACT(x(slice(0, 3), none) * x(none, slice(8, none))),
    EXACT(concatenate({grid(x), ones({3, 1}), grid(x* x)(all, slice(0, 2))}, 1)),
    EXACT(sum(grid(x), 0)),
    EXACT(prod(grid(x), 1)),
    EXACT(softmax(grid(x))),
    EXACT(x({3, 3, -1, 0})),
    EXACT(reshape(x, {2, 3, 2})({1, 0}, all, {0, 0})),
    EXACT(reshape(x, {2, 3, 2})(all, {2, 0}, slice(none, none, -1))),
    EXACT(take(x, arange(5) * 4, 0, {.mode = OutOfRange::fill, .fill_value = 0})),
    EXACT(x.at({1, 5, 1}).set(x(slice(7, 10)))),
    EXACT(x.at({1, 5, 1}).add(x(slice(7, 10)))),
    EXACT(grid(x).at(all, 2).set(x(0))),
    EXACT(matmul(grid(x), grid(x).T())),
    EXACT(matmul(array({{1.0, 0.0, 2.0}, {0.0, 3.0, 0.0}}), grid(x))),
    EXACT(matmul(eye(12), x)),
    EXACT(where(arange(12) % 3 == 0, x, flip(x))),
    EXACT(x* stop_gradient(flip(x)) + floor(x(0)) + (x(1) > 0)),
    EXACT(cumsum(grid(x), 1)),
    EXACT(cumprod(grid(x), 0, {.reverse = true})),
    EXACT(x.at({1, 5, 1}).multiply(x(slice(7, 10)))),
    EXACT(jit(OF_X(head(x) * tail(x)))(x)),
    EXACT(checkpoint(OF_X(head(x) * tail(x)))(x)),
    EXACT(vmap(OF_X(x(0) * x))(grid(x))),
    EXACT(rows_scanned(x, false)),
    EXACT(rows_scanned(x, true)),
    EXACT(neighbours_by_index(x)),
    EXACT(neighbours_by_counter(x)),
    EXACT(along_edges(x)),
    EXACT(x(cumsum(ones({4}, i32)))),
    EXACT(diffused(x, 3)),
    EXACT(diffused(x, 40)),
    EXACT(shrunk(x)),
    EXACT(with_jvp_rule(x)),
    EXACT(with_vjp_rule(x)),
    EXACT(ones({3}) + 0 * stop_gradient(x(0))),
    EXACT(x(slice(0, 0))),
    SUPERSET(where(x > 1, x, flip(x))),
    SUPERSET(max(grid(x), 1)),
    SUPERSET(sort(grid(x))),
    SUPERSET(x.at(argmax(x)).set(x(0))),
    SUPERSET(cond(x(0) > 1, OF_X(head(x)), OF_X(tail(x)), x)),
};

TEST_F(Sparse, JacobiansMatchDenseOnes) {
  for (const Case& row : cases) {
    SCOPED_TRACE(row.name);
    expect_jacobian(row.f, point({12}), row.fit);
  }
}

TEST_F(Sparse, HessiansMatchDenseOnes) {
  for (const Case& row : cases) {
    SCOPED_TRACE(row.name);
    expect_hessian(scalar_of(row.f), point({12}), row.fit);
  }
}

TEST_F(Sparse, ChoicesAtRunTimeGiveTheirUnionAndNoMore) {
  const auto size = [](const Function& f) {
    return sparse_jacobian(f, Spec{f64, {12}}).pattern().size();
  };
  EXPECT_EQ(size(OF_X(where(x > 1, x, flip(x)))), 24);
  EXPECT_EQ(size(OF_X(cond(x(0) > 1, OF_X(head(x)), OF_X(tail(x)), x))), 22);
  EXPECT_EQ(size(OF_X(grid(x)(argmax(x(slice(0, 3)))))), 12);
  EXPECT_EQ(size(OF_X(x.at(argmax(x)).set(x(0)))), 23);
}

TEST_F(Sparse, LargeProductsAreExact) {
  const Array band = eye(20) + eye(21)(slice(1, none), slice(0, 20));
  const auto size = [](const Function& f) {
    const SparseDerivative sparse = sparse_jacobian(f, Spec{f64, {20, 20}});
    expect_matrix(sparse.pattern(), jit(sparse)(point({20, 20})), jit(jacfwd(f))(point({20, 20})));
    return sparse.pattern().size();
  };
  EXPECT_EQ(size([&](const Array& x) { return matmul(band.T(), x); }), 39 * 20);
  EXPECT_EQ(size(OF_X(matmul(x, x.T()))), 20 * 20 + 380 * 40);
}

Function random_program(unsigned seed) {
  return [seed](const Array& x) {
    std::mt19937 random(seed);
    Arrays values{x};
    for (int i = 0; i < 4; ++i) {
      const Array a = values[random() % values.size()], b = values.back();
      const Array changed = ravel(cases[random() % std::size(cases)].f(b));
      const Array padded = concatenate({changed, zeros({12})})(slice(0, 12));
      const unsigned join = random() % 3;
      values.push_back(1 + 0.5 * sin(join == 0 ? padded : join == 1 ? padded * a : padded + a));
    }
    return values.back();
  };
}

TEST_F(Sparse, RandomProgramsMatchDenseDerivatives) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const Function f = random_program(seed);
    if (seed % 3 == 0)
      expect_hessian(scalar_of(f), point({12}, seed), Fit::superset);
    else
      expect_jacobian(f, point({12}, seed), Fit::superset);
  }
}

Array stencil(const Array& u) {
  const Slice before = slice(none, -2), inner = slice(1, -1), after = slice(2, none);
  return u(before, inner) + u(after, inner) + u(inner, before) + u(inner, after) -
         exp(u(inner, inner));
}

Array arrow(const Array& x) { return (x * x(0)).at(0).set(sum(x * x)); }

TEST_F(Sparse, MatchesFiniteDifferences) {
  const Array x = point({5, 4});
  const auto column = [&](const Array& unit) {
    const Array step = 1e-6 * reshape(unit, {5, 4});
    return (stencil(x + step) - stencil(x - step)) / 2e-6;
  };
  const SparseDerivative sparse = sparse_jacobian(stencil, x);
  expect_matrix(sparse.pattern(), sparse(x), vmap(column, {.out = 2})(eye(20)), Fit::exact, 1e-7);
}

TEST_F(Sparse, TakesFewColors) {
  const Spec x{f64, {20'000}};
  EXPECT_EQ(sparse_jacobian(OF_X(head(head(x)) * head(tail(x)) * tail(tail(x))), x).colors(), 3);
  EXPECT_EQ(sparse_jacobian(stencil, Spec{f64, {300, 300}}).colors(), 5);
  EXPECT_EQ(sparse_jacobian(OF_X(sum(x)), x).colors(), 1);
  EXPECT_EQ(sparse_jacobian(OF_X(sum(reshape(x, {100, -1}), 1)), x).colors(), 1);
  EXPECT_EQ(sparse_jacobian(OF_X(x * x(0)), x).colors(), 2);
  EXPECT_EQ(sparse_jacobian(arrow, x).colors(), 3);
  EXPECT_EQ(sparse_hessian(OF_X(sum(sin(x * x(0)))), x).colors(), 3);
}

TEST_F(Sparse, MixesModesForDenseRowsAndColumns) {
  expect_jacobian(arrow, point({40}), Fit::exact);
  expect_jacobian(OF_X(sum(reshape(x, {4, 10}), 1)(arange(44) % 4) * x(0)), point({40}),
                  Fit::exact);
  expect_jacobian(OF_X(x * sum(x)), point({70}), Fit::exact);
  expect_hessian(OF_X(sum(sin(x * x(0)))), point({40}), Fit::exact);
}

TEST_F(Sparse, RandomPatternsAreRecovered) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20; ++trial) {
    const std::size_t rows = 1 + random() % 90, columns = 1 + random() % 90;
    const std::size_t dense_rows = random() % 3, dense_columns = random() % 3;
    std::vector<double> entries(rows * columns);
    for (std::size_t i = 0; i < entries.size(); ++i)
      if (i / columns < dense_rows || i % columns < dense_columns || random() % 30 == 0)
        entries[i] = static_cast<double>(i + 1);
    const Array matrix = array(entries, {rows, columns}), x = ones({columns});
    const SparseDerivative sparse = sparse_jacobian([&](Array v) { return matmul(matrix, v); }, x);
    expect_matrix(sparse.pattern(), sparse(x), matrix, Fit::exact);
  }
}

// These would take minutes if the analysis were quadratic.
TEST_F(Sparse, LongLoopsTakeLinearTime) {
  constexpr int n = 50'000;
  const auto size = [](const Function& f) {
    return sparse_jacobian(f, Spec{f64, {n}}).pattern().size();
  };
  const auto in_place = [](const Array& x) {
    return fori_loop(0, n - 1, [&](Array i, Array y) { return y.at(i).add(x(i + 1)); }, x);
  };
  const auto running = [](const Array& x) {
    return scan([](Array s, Array v) { return std::pair{s + sin(s) * v, none}; }, x(0), x).first;
  };
  const auto settles = [](const Array& x) {
    return fori_loop(0, 1'000'000, [](Array, Array y) { return y * flip(y); }, x);
  };
  EXPECT_EQ(size(in_place), 2 * n - 1);
  EXPECT_EQ(size(running), n);
  EXPECT_EQ(size(settles), 2 * n);
}

TEST_F(Sparse, LagrangianHasALowerTriangleThatNoValueChanges) {
  const auto lagrangian = [](Array x, Array factor, Array multipliers) {
    return factor * x(0) * x(0) + sum(multipliers * head(x) * tail(x));
  };
  const SparseDerivative lower =
      sparse_hessian(lagrangian, zeros({3}), 0.0, Spec{f64, {2}}).lower_triangle();
  EXPECT_EQ(lower.pattern(), (SparsityPattern{3, 3, {0, 1, 2}, {0, 0, 1}, {0, 1, 2, 3}}));
  const std::vector<double> multipliers{5, 7}, expected{6, 5, 7};
  EXPECT_EQ(lower(point({3}), 3.0, multipliers).to_vector<double>(), expected);
  EXPECT_EQ(jit(lower)(point({3}), 3, multipliers).to_vector<double>(), expected);
}

TEST_F(Sparse, SeveralResultsAreJoinedInOrder) {
  const auto f = [](Array x, Array which) { return std::pair{x(1) * x(1), x(which)}; };
  const SparseDerivative sparse = sparse_jacobian(f, Spec{f32, {2}}, 0);
  const Array entries = sparse(array({2.0, 3.0}, f32), 1);
  EXPECT_EQ(entries.dtype(), f32);
  EXPECT_EQ(entries.to_vector<float>(), (std::vector<float>{6, 0, 1}));
}

TEST_F(Sparse, IsAnOrdinaryFunction) {
  const Array x = point({12}), y = point({12}, 2);
  const SparseDerivative sparse = sparse_jacobian(OF_X(arrow(sin(x))), x);
  EXPECT_TRUE(allclose(jit(sparse)(x), sparse(x)));
  EXPECT_TRUE(allclose(vmap(sparse)(stack({x, y}))(1), sparse(y)));
  check_grads([&](Array at) { return sparse(at); }, x);
  expect_jacobian(sparse, x, Fit::superset);
}

TEST_F(Sparse, CompilesForTheCallersMemory) {
  const DefaultDevice host(cpu());
  const Spec x{f64, {3}};
  const std::vector<double> at{2, 3, 5};
  std::vector<double> entries(4);
  jit(sparse_jacobian(OF_X(head(x) * tail(x)), x)).compile(x).run({at}, {entries});
  EXPECT_EQ(entries, (std::vector<double>{3, 2, 5, 3}));
}

TEST_F(Sparse, RunsOnTheDeviceOfItsArgument) {
  const Array x = point({12});
  const DefaultDevice host(cpu());
  const SparseDerivative sparse = sparse_jacobian(arrow, x);
  for (const Array& entries : {sparse(x), jit(sparse)(x)}) {
    EXPECT_EQ(entries.device(), x.device());
    EXPECT_TRUE(allclose(entries.to(cpu()), sparse(x.to(cpu()))));
  }
}

TEST_F(Sparse, MayBeMadeInsideATransform) {
  const Array x = point({4});
  const auto total = [&](Array weights) {
    const Array order = flip(arange(4));
    const auto sparse = sparse_jacobian([&](Array at) { return weights * at(order); }, x);
    EXPECT_EQ(sparse.pattern().size(), 4);
    return sum(sparse(x));
  };
  EXPECT_TRUE(allclose(grad(total)(zeros({4})), ones({4})));
  EXPECT_TRUE(allclose(jit(total)(x), sum(x)));
}

Array doubled_in_cpp(const Array& x, Rules rules = {}) {
  const auto function = [](const Buffers& buffers) {
    for (std::size_t i = 0; i < buffers.result<double>(0).size(); ++i)
      buffers.result<double>(0)[i] = 2 * buffers.operand<double>(0)[i];
  };
  return foreign_call("doubled", function, {x}, {{f64, x.shape()}}, std::move(rules))[0];
}

// Each rule calls C++ that has no rules, so it serves only its own mode.
TEST_F(Sparse, ForeignCallsAreDenseInWhicheverModeTheyHave) {
  const auto rule = [](const Arrays&, const Arrays&, const Arrays& given) {
    return Arrays{doubled_in_cpp(given[0])};
  };
  for (const Rules& rules : {Rules{.jvp = rule}, Rules{.vjp = rule}}) {
    const auto f = [&](const Array& x) { return doubled_in_cpp(tail(x), rules)(0); };
    const SparseDerivative sparse = sparse_jacobian(f, Spec{f64, {4}});
    EXPECT_EQ(sparse.pattern().column_indices, (std::vector<std::int64_t>{1, 2, 3}));
    EXPECT_EQ(sparse(point({4})).to_vector<double>(), (std::vector<double>{2, 0, 0}));
  }
}

void expect_error(const std::function<void()>& action, std::string_view part) {
  try {
    action();
    ADD_FAILURE() << "no error about " << part;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    EXPECT_NE(message.find(part), message.npos) << message;
    EXPECT_NE(message.find("sparse_test.cpp"), message.npos) << message;
  }
}

// Neither a few colours nor many may give each row a kernel, or all rows a huge one.
TEST_F(Sparse, OfScalarCodeStayScalarCode) {
  for (const int band : {3, 12}) {
    const Function rows = [band](const Array& x) {
      Arrays residuals;
      for (int i = 0; i < 70; ++i) {
        Array product = sin(x(i));
        for (int k = 1; k < band; ++k) product = product * x(i + k);
        residuals.push_back(product);
      }
      return stack(residuals);
    };
    const Array x = point({69 + band});
    const SparseDerivative sparse = sparse_jacobian(rows, x);
    const auto program = jit(sparse).compile(x);
    EXPECT_EQ(sparse.colors(), band);
    EXPECT_LE(program.kernel_count(), band == 3 ? 1U : 3U);
    expect_matrix(sparse.pattern(), program(x), jacfwd(rows)(x), Fit::exact);
  }
}

TEST_F(Sparse, BadInputIsAnError) {
  const Function f = OF_X(x * x);
  const Spec x{f64, {3}};
  const auto jacobian_of = [&](const Function& g) { (void)sparse_jacobian(g, x); };
  expect_error([&] { (void)sparse_jacobian(f, Spec{f64, {"n"}}); }, "argument 0 is f64{n}");
  expect_error([&] { (void)sparse_jacobian(f, arange(3)); }, "needs floats as argument 0");
  expect_error([&] { (void)sparse_jacobian(f, Array()); }, "empty");
  expect_error([&] { (void)sparse_hessian(f, x); }, "one scalar, not f64{3}");
  expect_error([&] { jacobian_of(OF_X(x > 0)); }, "returns floats");
  expect_error([&] { jacobian_of(OF_X(doubled_in_cpp(x))); }, "no rule for derivatives");
  expect_error([&] { (void)sparse_jacobian(f, Spec{f64, {1LL << 32}}); }, "too large");

  const SparseDerivative sparse = sparse_jacobian(f, x);
  expect_error([&] { (void)sparse(ones({4})); }, "made for f64{3} as argument 0");
  expect_error([&] { (void)sparse(ones({3}, f32)); }, "called with f32{3}");
  expect_error([&] { (void)sparse(ones({3}), 1.0); }, "made for 1 arguments");
}

}  // namespace
