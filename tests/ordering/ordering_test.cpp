// Sorts, running totals and scatters, where the op table cannot go: long arrays, ties, zeros and
// bad input. Expected values come from plain C++, or are worked out by hand.
#include "backends/native.hpp"
#include "core/machine.hpp"
#include "support/inspect.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace cotan::test {
namespace {

using Reals = std::vector<double>;

const Margin exactly{.narrow = 0, .wide = 0, .signed_zeros = true};
const SortOptions downwards{.descending = true};
const IndexOptions dropped{.mode = OutOfRange::drop};

Array vector_of(std::vector<Real> values, DType dtype = f64) {
  return to_array(list(std::move(values), dtype));
}

/// The gradient of the sum of `op`, in one of its operands.
Op slope(const Op& op, std::size_t operand = 0) {
  return [=](const Array& a, const Array& b, const Array& c) {
    const auto total = [&](const Arrays& varied) {
      Arrays in{a, b, c};
      in[operand] = varied[0];
      return sum(call(op, in));
    };
    return gradients(total, {Arrays{a, b, c}[operand]})[0];
  };
}

// Sorting.

/// Numbers of every size, with many ties, and among floats with NaN, infinities and both zeros.
Array jumble(const Shape& shape, DType dtype) {
  std::mt19937_64 random(1);
  const double special[] = {0.0, -0.0, inf, -inf, nan, -nan, 1, -1};
  Reals values(shape.count());
  for (double& x : values)
    x = random() % 4 == 0 ? special[random() % 8]
                          : std::ldexp(static_cast<double>(static_cast<std::int64_t>(random())),
                                       -static_cast<int>(random() % 70));
  return array(values, shape).astype(dtype);
}

void expect_stable_sort(const Shape& shape, DType dtype, bool descending) {
  SCOPED_TRACE(describe({dtype, shape, {}}) + (descending ? ", descending" : ""));
  const Array x = jumble(shape, dtype);
  const Reals given = x.to_vector<double>();
  const auto rises = [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const std::int64_t length = shape.back(), k = length / 100;
  std::vector<int> order, first, row(length);
  Reals sorted;
  for (const double* start = given.data(); start != given.data() + given.size(); start += length) {
    std::iota(row.begin(), row.end(), 0);
    std::sort(row.begin(), row.end(), [&](int i, int j) {
      const bool up = rises(start[i], start[j]), down = rises(start[j], start[i]);
      return up == down ? i < j : descending ? down : up;
    });
    order.insert(order.end(), row.begin(), row.end());
    first.insert(first.end(), row.begin(), row.begin() + k);
    for (const int i : row) sorted.push_back(start[i]);
  }

  const SortOptions options{.descending = descending};
  EXPECT_TRUE(argsort(x, -1, options).to_vector<int>() == order);
  EXPECT_TRUE(!descending || top_k(x, k).indices.to_vector<int>() == first);
  const auto is_same = [](double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  EXPECT_TRUE(std::ranges::equal(sort(x, -1, options).to_vector<double>(), sorted, is_same));
}

TEST(Sort, MatchesAStableSortAtEveryLength) {
  const ThreadCount threads(3);
  for (const DType dtype : {f32, f64})
    for (const Shape& shape : {Shape{2000, 9}, {5, 61}, {3, 250}, {40, 700}, {100'003}})
      expect_stable_sort(shape, dtype, dtype == f32);
  for (const DType dtype : {bool_, i8, u16, i32, i64, u64, f16, f32})
    expect_stable_sort({2, 500}, dtype, dtype == i8 || dtype == u64);
}

TEST(Sort, KeepsEachZeroAndPutsNanAboveAll) {
  const Array x = vector_of({0.0, nan, -0.0, -inf, inf, 0.0, -1}, f32);
  expect_result(OP(sort(a)), {x}, list({-inf, -1, 0.0, -0.0, 0.0, inf, nan}, f32), exactly);
  expect_result(OP(argsort(a, 0, downwards)), {x}, list({1, 4, 0, 2, 5, 6, 3}, i32));
  expect_result(OP(top_k(a, 0).values), {x}, list({}, f32));
}

TEST(Sort, RefusesBadInput) {
  const Array x = zeros({2, 3});
  expect_error(OP(top_k(a, 4).values), {x}, {"top_k of 4", "{2,3}", "from 0 to 3"});
  expect_error(OP(top_k(a, -1).values), {x}, {"top_k of -1", "from 0 to 3"});
  expect_error(OP(lexsort({})), {x}, {"at least one key"});
  expect_error(OP(lexsort({a, a.T()})), {x}, {"lexsort", "{2,3}", "{3,2}"});
}

// Running totals.

TEST(RunningTotals, LongOnesKeepTheirDigitsOnAnyNumberOfThreads) {
  const Array x = wave({140'001, 2}) + 1;
  const Function totals = [](const Arrays& in) {
    return Arrays{cumsum(in[0]), cumsum(in[0], 0, {.reverse = true}),
                  cummax(in[0] * arange(140'001)(all, none))};
  };
  const auto on_threads = [&](int count) {
    const ThreadCount threads(count);
    return jit_native.run(totals, {x});
  };
  const Arrays alone = on_threads(1), shared = on_threads(3);
  for (std::size_t i = 0; i < alone.size(); ++i) EXPECT_TRUE(array_equal(alone[i], shared[i]));

  const std::vector<float> terms = x.to_vector<float>();
  Reals sums(terms.begin(), terms.end()), tails = sums;
  std::vector<float> peaks = terms;
  peaks[0] = peaks[1] = 0;
  for (std::size_t i = 1; i < sums.size(); ++i) sums[i] += sums[i - 1];
  for (std::size_t i = tails.size() - 2; i-- > 0;) tails[i] += tails[i + 2];
  for (std::size_t i = 2, row = 1; i < peaks.size(); row = ++i / 2)
    peaks[i] = std::max(peaks[i - 2], terms[i] * static_cast<float>(row));
  const Tolerance last_place{.rtol = 1e-7, .atol = 0};
  EXPECT_TRUE(allclose(alone[0], array(sums), last_place));
  EXPECT_TRUE(allclose(cumsum(x), array(sums), last_place));
  EXPECT_TRUE(allclose(ravel(alone[1]), array(tails), last_place));
  EXPECT_TRUE(alone[2].to_vector<float>() == peaks);
}

TEST(RunningTotals, TakeExtremeValues) {
  expect_result(OP(cumsum(a)), {vector_of({-0.0, 0.0, inf, -inf})}, list({-0.0, 0.0, inf, nan}),
                exactly);
  expect_result(OP(cummax(a)), {vector_of({1, 0, nan, 2})}, list({1, 1, nan, nan}));
  expect_result(OP(cummin(a, 0, {.reverse = true, .include_initial = true})),
                {vector_of({3, 1, 2}, i8)}, list({1, 1, 2, 127}, i8));
  expect_result(OP(cumlogsumexp(a, 0, {.include_initial = true})),
                {vector_of({-inf, -2000, 2000, 2000, inf, 1})},
                list({-inf, -inf, -2000, 2000, 2000 + std::log(2.0L), inf, inf}));
  expect_result(OP(cumlogsumexp(a)), {vector_of({1, nan, 2}, f32)}, list({1, nan, nan}, f32));
  // The product of any later stretch overflows.
  const Array product = jit_native.run(as_function(OP(cumprod(a))), {arange(200'000, f32)})[0];
  EXPECT_FALSE(any(product).item<bool>());
}

TEST(RunningTotals, HaveSlopesAtZerosAndTies) {
  // The sum is a + ab + abc.
  const Op products = OP(cumprod(a));
  expect_result(slope(products), {vector_of({0, 0, 5})}, list({1, 0, 0}));
  expect_result(slope(slope(products)), {vector_of({0, 0, 5})}, list({6, 6, 0}));
  expect_result(slope(OP(cummax(a))), {vector_of({1, 1, 0, 1, 2})},
                list({7 / 3.0L, 4 / 3.0L, 0, 1 / 3.0L, 1}));
  expect_result(slope(OP(cumlogsumexp(a)(slice(1, none)))), {vector_of({-inf, 900, 900})},
                list({0, 1.5, 0.5}));
}

TEST(RunningTotals, OfAnyAssociativeFunctionMatchALoop) {
  // Each step is y -> factor y + term. They do not commute.
  using Step = std::pair<Array, Array>;
  const auto both = [](const Step& p, const Step& q) {
    return Step{p.first * q.first, q.first * p.second + q.second};
  };
  for (const bool reverse : {false, true})
    for (const int length : {0, 1, 2, 11}) {
      const Op scanned = [&](const Array& a, const Array& b, const Array&) {
        return associative_scan(both, Step{a, b}, {.reverse = reverse, .axis = -1}).second;
      };
      const Arrays steps{wave({1, length}, 0, f64), wave({1, length}, 1, f64)};
      const Host factors = to_host(steps[0]);
      Host totals = to_host(steps[1]), slopes = filled({1, length}, 1);
      const auto place = [&](int turn) { return reverse ? length - 1 - turn : turn; };
      for (int i = 1; i < length; ++i)
        totals.values[place(i)] += factors.values[place(i)] * totals.values[place(i - 1)];
      for (int i = length - 1; i > 0; --i)
        slopes.values[place(i - 1)] += factors.values[place(i)] * slopes.values[place(i)];
      expect_result(scanned, steps, totals, {.floor = 1});
      EXPECT_TRUE(matches(to_host(call(slope(scanned, 1), steps)), slopes, {.floor = 1}));
    }
}

TEST(RunningTotals, RefuseBadInput) {
  const Array x = zeros({4, 3});
  const auto first = [](const Arrays& p, const Arrays&) { return Arrays{p[0](0)}; };
  const auto error_of = [&](const Arrays& leaves) -> std::string {
    try {
      return to_string(associative_scan(first, leaves)[0].shape());
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "two of f32{2,3} into f32{3}", error_of({x}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "one size along axis 0", error_of({x, x.T()}));
  expect_error(OP(cumulative_sum(a)), {x}, {"cumulative_sum needs an axis", "{4,3}"});
  expect_error(OP(cumlogsumexp(a, 2)), {x}, {"cumlogsumexp", "2", "{4,3}"});
}

// Scatters.

TEST(Scatter, MultiplyHasSlopesAtZerosToAnyOrder) {
  // The sum is a0 c0 c2 c3 + a1 c1 c4 + a2.
  const Op op = OP(a.at(b).multiply(c));
  const Arrays in{vector_of({2, 3, 4}), vector_of({0, 1, 0, 0, 1}, i32),
                  vector_of({0, 0, 0, 5, 7})};
  expect_result(op, in, list({0, 0, 4}));
  expect_result(slope(op), in, list({0, 0, 1}));
  expect_result(slope(op, 2), in, list({0, 21, 0, 0, 0}));
  expect_result(slope(slope(op, 2), 2), in, list({10, 3, 10, 0, 3}));
  EXPECT_TRUE(matches(to_host(call(slope(slope(slope(op, 2), 2), 2), in)), list({4, 0, 4, 4, 0})));
}

TEST(Scatter, ExtremesShareTheirSlopeAmongTies) {
  const Op op = OP(a.at(b).min(c, dropped));
  const Arrays in{vector_of({1, 5, nan}), vector_of({0, 0, 1, 1, 9}, i32),
                  vector_of({1, 1, 2, 3, 0})};
  expect_result(op, in, list({1, 2, nan}));
  expect_result(slope(op), in, list({1 / 3.0L, 0, 1}));
  expect_result(slope(op, 2), in, list({1 / 3.0L, 1 / 3.0L, 1, 0, 0}));
  expect_result(OP(a.at({0, 0}).max(b)), {vector_of({1, 2}), vector_of({nan, 3})}, list({nan, 2}));
}

TEST(Scatter, DividingIntegersGivesFloats) {
  expect_result(OP(a.at({1, 1}).divide(2)), {vector_of({3, 3}, i32)}, list({3, 0.75}, f32));
}

TEST(Segments, CountThemselvesAndMayBeEmpty) {
  const Arrays in{vector_of({1, 2, 3}), vector_of({2, 0, 2}, u8)};
  EXPECT_TRUE(matches(to_host(segment_sum(in[0], in[1])), list({2, 0, 4})));
  expect_result(OP(segment_prod(a, b, 3)), in, list({2, 1, 3}));
  expect_result(OP(segment_max(a, b, 3)), in, list({2, -inf, 3}));
  expect_result(OP(segment_min(a.astype(i8), b, 3)), in, list({2, 127, 1}, i8));
  expect_result(OP(segment_sum(a, b, 0, dropped)), in, list({}));
}

TEST(Segments, RefuseBadInput) {
  const Arrays in{zeros({3}), vector_of({1, -1, 0}, i32)};
  expect_error(OP(segment_sum(a, b, 2)), in, {"id -1", "2 segments", "drop"});
  expect_error(OP(segment_sum(a, b, 0)), in, {"every id is out of range"});
  expect_error(OP(segment_sum(a, b, -2)), in, {"-2 segments"});
  expect_error(OP(segment_max(a, a, 2)), in, {"segment_max needs integer ids", "f32{3}"});
  expect_error(OP(segment_sum(a(none), b, 2)), in, {"each row of f32{1,3}", "i32{3}"});
  expect_error(jit_native, OP(segment_sum(a, b)), in, {"needs num_segments"});
}

// Edge case I3. It is here, and not with the others, so that it runs once and on the CPU alone.
TEST(HugeArrays, HaveMoreElementsThanAnI32Counts) {
  constexpr std::int64_t side = std::int64_t{1} << 40, length = (std::int64_t{1} << 31) + 5;
  expect_error(OP(zeros({side, side})), {}, {"1099511627776"});
  if (detail::usable_memory() < 2 * length) GTEST_SKIP() << "it needs 4 GiB of memory";
  if (!detail::has_native_backend()) GTEST_SKIP() << "the interpreter would take minutes";

  const auto jitted = [](const Op& op, const Array& x) {
    return jit_native.run(as_function(op), {x})[0];
  };
  const Array x = jitted(OP(zeros({length}, u8).at(-1).set(a)), scalar(7, u8));
  EXPECT_EQ(x.size(), length);
  EXPECT_EQ(x(-1).item<int>(), 7);
  EXPECT_EQ(jitted(OP(a(-1)), x).item<int>(), 7);
  if (is_thorough()) {  // eagerly it makes a u32 copy, of 8 GiB
    EXPECT_EQ(sum(x).item<int>(), 7);
  }
  EXPECT_EQ(jitted(OP(sum(a)), x).item<int>(), 7);
  EXPECT_EQ(argmax(x).item<std::int64_t>(), length - 1);
  EXPECT_EQ(jitted(OP(argmax(a)), x).item<std::int64_t>(), length - 1);
}

}  // namespace
}  // namespace cotan::test
