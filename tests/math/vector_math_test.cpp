// The inline vector functions, as machine code, against libm in long double.
// COTAN_MATH_SWEEP=1 takes many more samples, and prints the worst error of each function.
#include "compile/vector_math.hpp"
#include "backends/native.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <list>
#include <numbers>
#include <random>

namespace cotan::detail {
namespace {

using loops::Math;
using loops::Value;
using Exact = long double;

constexpr double allowed_ulps = 3;
constexpr int most_lanes = 64;
constexpr float inf = std::numeric_limits<float>::infinity();

// One Newton step from the scalar definition doubles its digits.
Exact erfinvl(Exact x) {
  const Exact size = std::abs(x);
  const Exact y = definition_of(Math::erfinv).evaluate(static_cast<double>(size), 0);
  if (!std::isfinite(y)) return std::copysign(y, x);
  const Exact error = size < 0.5 ? erfl(y) - size : (1 - size) - erfcl(y);
  return std::copysign(y - error * expl(y * y) / (2 * std::numbers::inv_sqrtpi_v<Exact>), x);
}

struct Case {
  Math function;
  Exact (*unary)(Exact);
  double low, high;  // where its approximations meet, and errors are largest

  [[nodiscard]] std::string_view name() const { return definition_of(function).name; }
  [[nodiscard]] Exact exact(Exact x, Exact y) const { return unary ? unary(x) : powl(x, y); }
  friend void PrintTo(const Case& c, std::ostream* out) { *out << c.name(); }
};

const Case cases[] = {
    {Math::exp, expl, -3, 3},       {Math::exp2, exp2l, -3, 3},  {Math::expm1, expm1l, -1, 2},
    {Math::log, logl, 0.3, 3},      {Math::log2, log2l, 0.3, 3}, {Math::log10, log10l, 0.3, 3},
    {Math::log1p, log1pl, -1, 2},   {Math::sin, sinl, -7, 7},    {Math::cos, cosl, -7, 7},
    {Math::atan, atanl, -2, 2},     {Math::sinh, sinhl, -2, 2},  {Math::cosh, coshl, -2, 2},
    {Math::tanh, tanhl, -2, 2},     {Math::erf, erfl, -2, 2},    {Math::erfc, erfcl, -1, 10},
    {Math::erfinv, erfinvl, -1, 1}, {Math::pow, nullptr, 0.5, 2}};

enum class Operand : std::uint8_t { varying, scalar, splat };

struct Layout {
  Isa isa = host_isa();
  int lanes = 0;  // the target's own, if 0
  Operand x = Operand::varying, y = Operand::varying;
};

// `function` of two arrays. An operand that does not vary is the first element of its array.
template <class T>
class Kernel {
 public:
  Kernel(Math function, Layout layout = {}) {
    const Target target{layout.isa};
    const DType dtype = dtype_of<T>;
    const int lanes = layout.lanes != 0 ? layout.lanes : target.lanes(dtype);
    loops::Builder out;
    const Value count = out.parameter({i64, loops::Form::read_only_buffer}, 1);
    const Value xs = out.parameter({dtype, loops::Form::read_only_buffer});
    const Value ys = out.parameter({dtype, loops::Form::read_only_buffer});
    const Value results = out.parameter({dtype, loops::Form::buffer});
    out.loop(loops::LoopKind::serial, out.size(0), out.load({count}), lanes, [&](Value i) {
      const loops::Affine index = affine(i) + affine(out.lane_index(lanes));
      const auto read = [&](Value buffer, Operand kind) {
        if (kind == Operand::varying) return out.load({buffer, index});
        return out.splat(out.load({buffer}), kind == Operand::splat ? lanes : 1);
      };
      loops::Values operands{read(xs, layout.x)};
      if (function >= Math::pow) operands.push_back(read(ys, layout.y));
      out.store({results, index}, emit_vector_math(function, operands, target));
    });
    program_ = {.host = out.finish(), .inputs = 3, .outputs = 1};
    verify(program_.host, "vector maths");
    code_ = compile_native(program_, target);
  }

  std::vector<T> operator()(std::vector<T> x, std::vector<T> y = {}) const {
    auto count = static_cast<std::int64_t>(x.size());
    std::vector<T> results(x.size() + most_lanes);
    x.resize(results.size());
    y.resize(results.size());
    void* const buffers[] = {&count, x.data(), y.data(), results.data()};
    loops::CallFrame frame;
    frame.buffers = buffers;
    code_->run(frame);
    results.resize(count);
    return results;
  }

 private:
  loops::Program program_;
  std::unique_ptr<loops::Runnable> code_;
};

// A wrong NaN or sign is infinitely far off. Infinity counts as the float after the largest.
template <class T>
double ulps_between(T result, Exact exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(result) || std::isnan(exact))
    return std::isnan(result) && std::isnan(exact) ? 0 : inf;
  if (std::signbit(result) != std::signbit(exact)) return inf;
  if (exact == 0 || std::isinf(static_cast<T>(exact / 1.0001L)))
    return result == T(exact) ? 0 : inf;
  if (std::isinf(result) && std::isinf(static_cast<T>(exact))) return 0;
  const Exact size = std::isinf(result) ? ldexpl(1, Limits::max_exponent) : std::abs(result);
  const int exponent = std::max(ilogbl(exact) + 1, Limits::min_exponent);
  return static_cast<double>(ldexpl(std::abs(size - std::abs(exact)), Limits::digits - exponent));
}

template <class T>
bool is_same_float(T a, T b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

template <class T>
struct Inputs {
  using Limits = std::numeric_limits<T>;
  using Word = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

  std::vector<T> x, y;

  void add(double first, double second = 0) {
    x.push_back(static_cast<T>(first));
    y.push_back(static_cast<T>(second));
  }

  // Where a function has a limit, overflows, underflows or changes its formula.
  void add_edges(const Case& c) {
    const double max = Limits::max(), min = Limits::min(), least = Limits::denorm_min();
    const double all_integers = 1 / Limits::epsilon();
    std::vector<double> sizes{0,   least, min, 0.5, 1, 2, 3, all_integers, 2 * all_integers,
                              max, inf};
    if (c.unary) {
      for (const double limit : {max, min, least})
        for (const double edge : {std::log(limit), std::log2(limit), std::sqrt(limit)})
          sizes.insert(sizes.end(), {edge, edge + std::numbers::ln2, edge - std::numbers::ln2});
      sizes.insert(sizes.end(), {std::sqrt(0.5), std::sqrt(2), 0.9966253, 4, 6, 10, 10.1, 20, 27.3,
                                 40, 0x1p17, 0x1p20, 0x1p-54});
    }
    const T nan_with_payload = std::bit_cast<T>(static_cast<Word>(~Word{0x123}));
    std::vector<T> edges{Limits::quiet_NaN(), nan_with_payload};
    for (const double size : sizes)
      for (const T edge : {T(size), std::nextafter(T(size), T(0)), std::nextafter(T(size), T(inf))})
        edges.insert(edges.end(), {edge, -edge});
    for (const T first : edges)
      for (std::size_t i = 0; i < (c.unary ? 1 : edges.size()); ++i) add(first, edges[i]);
  }

  void add_random(const Case& c, int count, std::mt19937_64& random) {
    const auto uniform = [&](double low, double high) {
      return low + (high - low) * (static_cast<double>(random()) * 0x1p-64);
    };
    const auto any_float = [&] { return std::bit_cast<T>(static_cast<Word>(random())); };
    const auto any_sign = [&](double size) { return random() % 2 == 0 ? size : -size; };
    const double range = Limits::digits - Limits::min_exponent + 2;  // of exponents
    const bool is_periodic = c.function == Math::sin || c.function == Math::cos;
    const auto draw = [&](int kind) -> double {
      switch (kind) {
        case 0: return any_float();
        case 1: return any_sign(std::exp2(uniform(-Limits::digits - 2, 22)));
        case 2: return any_sign(1 + any_sign(std::exp2(uniform(-Limits::digits, 0))));
        case 3: return uniform(-range, range);
        case 4:
          if (is_periodic) return std::rint(std::exp2(uniform(0, 21))) * (std::numbers::pi / 2);
          return uniform(-30, 30);
        default: return uniform(c.low, c.high);
      }
    };
    for (int i = 0; i < count; ++i) {
      const T first = static_cast<T>(draw(i % 8));
      if (c.unary) {
        add(first);
      } else {  // exponents that spread the results over every size, and some that do not
        const double second = uniform(-range, range) / std::log2(std::abs(first));
        add(first, i % 7 == 0 ? draw(i % 5) : first < 0 ? std::rint(second) : second);
      }
    }
  }
};

struct Worst {
  double ulps = 0, x = 0, y = 0;
};

bool host_runs(Isa isa) { return !Target{isa}.has_fma() || Target{host_isa()}.has_fma(); }

// The worst error on each target. They share a run because the exact values are the slow part.
template <class T>
std::vector<Worst> worst_errors(const Case& c, const std::vector<Isa>& isas, int batches) {
  constexpr int batch_size = 1 << 14;
  std::list<Kernel<T>> kernels;
  for (const Isa isa : isas) kernels.emplace_back(c.function, Layout{isa});
  std::vector<Worst> worst(isas.size());
  std::mt19937_64 random(1);
  for (int batch = 0; batch < batches; ++batch) {
    Inputs<T> in;
    if (batch == 0) in.add_edges(c);
    in.add_random(c, batch_size, random);
    std::vector<std::vector<T>> results;
    for (const Kernel<T>& kernel : kernels) results.push_back(kernel(in.x, in.y));
    for (std::size_t i = 0; i < in.x.size(); ++i) {
      const Exact exact = c.exact(in.x[i], in.y[i]);
      for (std::size_t k = 0; k < isas.size(); ++k)
        if (const double ulps = ulps_between(results[k][i], exact); ulps > worst[k].ulps)
          worst[k] = {ulps, in.x[i], in.y[i]};
    }
  }
  return worst;
}

void expect_accurate(const Case& c, const std::vector<Isa>& isas, int batches) {
  std::string row = fmt::format("| `{}` |", c.name());
  for (const DType dtype : {f32, f64}) {
    const auto worst =
        (dtype == f32 ? worst_errors<float> : worst_errors<double>)(c, isas, batches);
    for (std::size_t k = 0; k < isas.size(); ++k) {
      EXPECT_LE(worst[k].ulps, allowed_ulps)
          << fmt::format("f{} in vectors of {} bytes, at x = {}, y = {}", 8 * itemsize(dtype),
                         Target{isas[k]}.vector_bytes(), worst[k].x, worst[k].y);
      row += fmt::format(" {:.2f} |", worst[k].ulps);
    }
  }
  if (batches > 1) fmt::print("{}\n", row);
}

// Results are the same to the bit in any company: in another order, at another width, or alone.
template <class T>
void expect_independent_lanes(const Case& c, int lanes) {
  Inputs<T> in;
  std::mt19937_64 random(2);
  in.add_random(c, 1001, random);
  const std::vector<T> expected = Kernel<T>(c.function)(in.x, in.y);
  const std::vector<T> reversed = Kernel<T>(c.function, {.lanes = lanes})(
      {in.x.rbegin(), in.x.rend()}, {in.y.rbegin(), in.y.rend()});
  EXPECT_TRUE(std::equal(expected.begin(), expected.end(), reversed.rbegin(), is_same_float<T>))
      << lanes << " lanes";
}

class VectorMath : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_native_backend()) GTEST_SKIP() << "this build has no LLVM";
  }
};

class EachFunction : public VectorMath, public testing::WithParamInterface<Case> {};

INSTANTIATE_TEST_SUITE_P(VectorMath, EachFunction, testing::ValuesIn(cases),
                         testing::PrintToStringParamName());

TEST_P(EachFunction, IsAccurateOnTheBaseline) { expect_accurate(GetParam(), {Isa::baseline}, 1); }

TEST_P(EachFunction, IsAccurateWithFma) {
  if (!host_runs(Isa::avx2)) GTEST_SKIP() << "this processor has no FMA";
  expect_accurate(GetParam(), {Isa::avx2, Isa::avx512}, 1);
}

TEST_P(EachFunction, KeepsLanesApart) {
  expect_independent_lanes<float>(GetParam(), 2);
  expect_independent_lanes<double>(GetParam(), 8);
}

TEST_F(VectorMath, DenseSweep) {
  if (std::getenv("COTAN_MATH_SWEEP") == nullptr) GTEST_SKIP() << "set COTAN_MATH_SWEEP=1";
  if (!host_runs(Isa::avx2)) GTEST_SKIP() << "this processor has no FMA";
  fmt::print("| function | f32, FMA | f32, no FMA | f64, FMA | f64, no FMA |\n");
  for (const Case& c : cases) expect_accurate(c, {Isa::avx2, Isa::baseline}, 128);
}

TEST_F(VectorMath, WorksAtEveryWidth) {
  for (int lanes = 2; lanes <= most_lanes; lanes *= 2)
    expect_independent_lanes<float>({Math::sin, sinl, -7, 7}, lanes);
  expect_independent_lanes<double>({Math::erfinv, erfinvl, -1, 1}, most_lanes);
}

TEST_F(VectorMath, TakesOperandsThatDoNotVary) {
  using Numbers = std::vector<double>;
  for (const Operand uniform : {Operand::scalar, Operand::splat}) {
    EXPECT_EQ(Kernel<double>(Math::pow, {.x = uniform})({-2, 0, 0}, {3, -2, 0}),
              (Numbers{-8, 0.25, 1}));
    EXPECT_EQ(Kernel<double>(Math::pow, {.y = uniform})({-2, 0, 5}, {3}), (Numbers{-8, 0, 125}));
    const Kernel<double> sin(Math::sin, {.x = uniform});
    EXPECT_DOUBLE_EQ(sin({1, 0})[1], std::sin(1));
    EXPECT_DOUBLE_EQ(sin({1e30, 0})[1], std::sin(1e30));
  }
}

TEST_F(VectorMath, LeavesTheRestToLibm) {
  EXPECT_FLOAT_EQ(Kernel<float>(Math::cbrt)({1, -27})[1], -3);
  EXPECT_DOUBLE_EQ(Kernel<double>(Math::hypot)({1, 3}, {1, 4})[1], 5);
}

TEST_F(VectorMath, ReducesHugeAngles) {
  EXPECT_FLOAT_EQ(Kernel<float>(Math::sin)({1, 0x1p35})[1], -0.64443035F);
  EXPECT_FLOAT_EQ(Kernel<float>(Math::cos)({1, 0x1p35})[1], -0.76466301F);
  EXPECT_DOUBLE_EQ(Kernel<double>(Math::sin)({1, 0x1p80})[1], -0.8582954304350271);
}

// These values owe nothing to the scalar definition, which the reference above starts from.
TEST_F(VectorMath, InvertsErfAtItsExtremes) {
  const std::vector<double> y = Kernel<double>(Math::erfinv)({1 - 0x1p-50, 1e-20, 1, 1.5});
  EXPECT_DOUBLE_EQ(y[0], 5.686128441310391);
  EXPECT_DOUBLE_EQ(y[1], 8.86226925452758e-21);
  EXPECT_EQ(y[2], inf);
  EXPECT_TRUE(std::isnan(y[3]));
  EXPECT_FLOAT_EQ(Kernel<float>(Math::erfinv)({1 - 0x1p-23})[0], 3.7439212F);
}

// An error of one ulp is allowed elsewhere, but here it would surprise.
template <class T>
void expect_exact_values(Isa isa) {
  using Numbers = std::vector<T>;
  const auto run = [&](Math function, const Numbers& x, const Numbers& y = {}) {
    return Kernel<T>(function, {isa})(x, y);
  };
  EXPECT_EQ(run(Math::exp, {0, -1e9, 1e9}), (Numbers{1, 0, inf}));
  EXPECT_EQ(run(Math::exp2, {-140, -1, 10}), (Numbers{0x1p-140, 0.5, 1024}));
  EXPECT_EQ(run(Math::expm1, {-200, -inf}), (Numbers{-1, -1}));
  EXPECT_EQ(run(Math::log2, {0x1p-140, 0.5, 1024}), (Numbers{-140, -1, 10}));
  EXPECT_EQ(run(Math::log10, {1, 10, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10}),
            (Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}));
  EXPECT_EQ(run(Math::cos, {0, std::numbers::pi}), (Numbers{1, -1}));
  EXPECT_EQ(run(Math::cosh, {0}), Numbers{1});
  EXPECT_EQ(run(Math::tanh, {-200, 200, inf}), (Numbers{-1, 1, 1}));
  EXPECT_EQ(run(Math::erf, {-200, 200, inf}), (Numbers{-1, 1, 1}));
  EXPECT_EQ(run(Math::erfc, {-inf, 0, 200}), (Numbers{2, 1, 0}));

  Inputs<T> in;
  Numbers powers;
  for (int base = 2; base <= 300; ++base) {
    Exact power = 1;
    for (int exponent = 0; power * std::numeric_limits<T>::epsilon() < 2; ++exponent) {
      in.add(-base, exponent);
      powers.push_back(static_cast<T>(exponent % 2 == 0 ? power : -power));
      power *= base;
    }
    in.add(base * base, 0.5);
    powers.push_back(static_cast<T>(base));
  }
  EXPECT_EQ(run(Math::pow, in.x, in.y), powers);
}

TEST_F(VectorMath, GivesRoundNumbersExactly) {
  for (const Isa isa : {Isa::baseline, host_isa()}) {
    expect_exact_values<float>(isa);
    expect_exact_values<double>(isa);
  }
}

// 1 - tanh(x)^2 and the like must not change sign.
template <class T>
void expect_at_most_one(Math function, double from, double to, Isa isa) {
  constexpr int count = 20000;
  std::vector<T> x;
  for (int i = 0; i < count; ++i) x.push_back(static_cast<T>(from + (to - from) * i / count));
  for (const T y : Kernel<T>(function, {isa})(x)) ASSERT_LE(std::abs(y), 1);
}

TEST_F(VectorMath, NeverOvershootsOne) {
  for (const Isa isa : {Isa::baseline, host_isa()}) {
    expect_at_most_one<float>(Math::tanh, -11, 11, isa);
    expect_at_most_one<double>(Math::tanh, -21, 21, isa);
  }
}

}  // namespace
}  // namespace cotan::detail
