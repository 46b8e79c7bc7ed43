// What the op table cannot show of src/ops/composed: extreme values, results whose length depends
// on the data, and errors. Expected values are NumPy's, or come from <cmath> and plain loops.
#include "support/modes.hpp"

#include <cotan/aliases.hpp>
#include <cotan/assemble.hpp>
#include <cotan/dtype_info.hpp>
#include <cotan/einsum.hpp>
#include <cotan/matrices.hpp>
#include <cotan/numeric.hpp>
#include <cotan/ravel_pytree.hpp>
#include <cotan/sampled.hpp>
#include <cotan/search.hpp>
#include <cotan/statistics.hpp>

#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

namespace cotan::test {
namespace {

using Reals = std::vector<Real>;

/// Expects these elements and this type, which is written as in "f32{2,3}".
void expect_array(const Array& x, const char* type, const Reals& values,
                  Location location = Location::current()) {
  const testing::ScopedTrace line(location.file_name(), static_cast<int>(location.line()), "");
  const Host actual = to_host(x);
  EXPECT_EQ(describe(actual), type);
  EXPECT_TRUE(matches(actual, {actual.dtype, actual.shape, values}));
}

void expect_refusal(const Op& op, const Arrays& operands, const char* part,
                    Location location = Location::current()) {
  expect_error(eager_interpreted, op, operands, {part}, location);
}

void expect_refusal_under_jit(const Op& op, const Arrays& operands, const char* part,
                              Location location = Location::current()) {
  expect_error(jit_interpreted, op, operands, {part}, location);
}

Array counting(const Shape& shape) { return arange(shape.count()).reshape(shape); }

template <class T>
void expect_cmath() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  for (const T x : {T(0), Limits::denorm_min(), 3 * Limits::denorm_min(), Limits::min(), T(0.3),
                    T(1), T(2), T(3), T(5), T(7), T(1e9), Limits::max(), Limits::infinity()})
    values.insert(values.end(), {x, -x});
  const std::vector<int> powers{INT32_MIN, -2098, -1075, -277, -150, -1, 0, 3, 128, 276, 2097};

  Reals remainders, neighbours, scaled, mantissas, exponents, fractions;
  for (const T x : values) {
    for (const T y : values) {
      remainders.push_back(std::remainder(x, y));
      neighbours.push_back(std::nextafter(x, y));
    }
    for (const int power : powers) scaled.push_back(std::ldexp(x, power));
    int exponent = 0;
    T whole = 0;
    mantissas.push_back(std::frexp(x, &exponent));
    exponents.push_back(std::isfinite(x) ? exponent : 0);
    fractions.push_back(std::modf(x, &whole));
  }

  const auto expect = [&](const Op& op, const Array& other, const Reals& expected, DType dtype) {
    const Arrays operands{array(values, {-1, 1}), other};
    for (const Mode& mode : {eager_interpreted, jit_native})
      EXPECT_TRUE(matches(to_host(ravel(mode.run(as_function(op), operands)[0])),
                          list(expected, dtype), {.narrow = 0, .wide = 0, .signed_zeros = true}));
  };
  expect(OP(remainder(a, b)), array(values), remainders, dtype_of<T>);
  expect(OP(nextafter(a, b)), array(values), neighbours, dtype_of<T>);
  expect(OP(ldexp(a, b)), array(powers), scaled, dtype_of<T>);
  expect(OP(frexp(a).first), 0, mantissas, dtype_of<T>);
  expect(OP(frexp(a).second), 0, exponents, i32);
  expect(OP(modf(a).first), 0, fractions, dtype_of<T>);
}

TEST(Numeric, PartsOfFloatsAreThoseOfCmath) {
  expect_cmath<float>();
  expect_cmath<double>();
  expect_array(nextafter(scalar(1, f16), 2).astype(f32), "f32{}", {1 + 0x1p-10});
  expect_array(nextafter(scalar(1, bf16), 0).astype(f32), "f32{}", {1 - 0x1p-8});
}

TEST(Numeric, BitCountsAndDivisorsInEveryWidth) {
  for (const DType dtype : {i8, u8, i16, u16, i32, u32, i64, u64}) {
    const Host x = list({0, 1, 6, -6, 90, lowest(dtype), highest(dtype), 0x12345678ABCD}, dtype);
    const int unused = 64 - bit_width(dtype);
    Reals ones, zeros, magnitudes, divisors;
    for (const Real value : x.values) {
      ones.push_back(std::popcount(bits(value) << unused));
      zeros.push_back(std::countl_zero(bits(value) << unused >> unused) - unused);
      magnitudes.push_back(std::popcount(bits(std::abs(value))));
      divisors.push_back(std::gcd(bits(std::abs(value)), std::uint64_t{60}));
    }
    EXPECT_TRUE(matches(to_host(population_count(to_array(x))), list(ones, dtype)));
    EXPECT_TRUE(matches(to_host(clz(to_array(x))), list(zeros, dtype)));
    EXPECT_TRUE(matches(to_host(bitwise_count(to_array(x))), list(magnitudes, u8)));
    EXPECT_TRUE(matches(to_host(gcd(to_array(x), 60)), list(divisors, dtype)));
  }
  expect_array(lcm(array({4, -4, 0}), array({6, 10, 0})), "i32{3}", {12, 20, 0});
  const Array flags = array({1, 0, 5, 0, 0, 0, 0, 0, 1, 1});
  expect_array(packbits(flags), "u8{2}", {160, 192});
  expect_array(packbits(flags, {.bitorder = BitOrder::little}), "u8{2}", {5, 3});
}

TEST(Numeric, ExtremesAndTies) {
  const Array x = array({nan, inf, -inf, 2.0});
  expect_array(nan_to_num(x, {.neginf = -1}), "f32{4}", {0, 0x1.fffffep127, -1, 2});
  expect_array(heaviside(array({nan, -1.0, 0.0, 3.0}), 0.5), "f32{4}", {nan, 0, 0.5, 1});
  expect_array(lerp(1, inf, array({0.0, 0.5})), "f32{2}", {1, inf});
  expect_array(around(array({0.125, 0.375, 1e30, nan}), 2), "f32{4}", {0.12, 0.38, 1e30, nan});
  expect_array(around(array({250.0, 351.0}), -2), "f32{2}", {200, 400});
  expect_array(rad2deg(array({M_PI})), "f32{1}", {180});
  expect_array(select({x > 0, x > -inf, x < 0}, {1, 2, 3}, 4), "i32{4}", {4, 1, 3, 1});
  expect_array(divmod(array({-7}), 2).second, "i32{1}", {1});

  const Op curvature = OP(gradients([](const Arrays& y) { return grad(sinc)(y[0]); }, {a})[0]);
  expect_array(call(curvature, {scalar(0, f64)}), "f64{}", {-M_PI * M_PI / 3});
}

TEST(DTypes, LimitsAndRelations) {
  EXPECT_EQ(finfo(f32).eps, std::numeric_limits<float>::epsilon());
  EXPECT_EQ(finfo(f64).min, std::numeric_limits<double>::lowest());
  EXPECT_EQ(finfo(f64).smallest_subnormal, std::numeric_limits<double>::denorm_min());
  EXPECT_EQ(finfo(f16).max, 65504);
  EXPECT_EQ(finfo(bf16).smallest_normal, std::numeric_limits<float>::min());
  EXPECT_EQ(iinfo(i8).min.item<int>(), -128);
  EXPECT_EQ(iinfo(u64).max.item<std::uint64_t>(), UINT64_MAX);

  // From np.can_cast, in the order of `every_dtype`.
  const char* const safe[] = {"11111111111", "01111000011", "00111000011", "00011000001",
                              "00001000001", "00111111111", "00011011111", "00001001101",
                              "00000000101", "00000000011", "00000000001"};
  for (std::size_t from = 0; from < std::size(safe); ++from) {
    std::string row;
    for (const DType to : every_dtype) row += can_cast(every_dtype[from], to) ? '1' : '0';
    EXPECT_EQ(row, safe[from]) << every_dtype[from];
  }
  EXPECT_TRUE(can_cast(i8, f16) && !can_cast(f16, bf16) && !can_cast(f16, i64));
  EXPECT_TRUE(isdtype(u8, DTypeKind::integral) && !isdtype(bool_, DTypeKind::numeric));
  EXPECT_EQ(result_type(i8, zeros({2}, u8), 1), i16);
  EXPECT_EQ(result_type(f16, 1.0), f16);
  EXPECT_EQ(result_type(i8, 1.0), f32);
}

TEST(Aliases, TakeEachKindOfArgument) {
  expect_array(asarray({{1, 2}}, f64), "f64{1,2}", {1, 2});
  expect_array(asarray(std::vector<double>{1.5}), "f64{1}", {1.5});
  expect_array(asarray(2) * ones({1}, i8), "i8{1}", {2});
  expect_array(concat({fliplr(identity(2)), imag(empty({1, 2}))}), "f32{3,2}", {0, 1, 1, 0, 0, 0});
}

TEST(Assemble, SplitsAndWidths) {
  const Arrays uneven = array_split(arange(5), 3), cut = split(arange(5), {3});
  expect_array(uneven.at(1), "i32{2}", {2, 3});
  expect_array(uneven.at(2), "i32{1}", {4});
  expect_array(cut.at(1), "i32{2}", {3, 4});
  const auto [left, right] = split<2>(counting({2, 2}), -1);
  expect_array(left - right * 10, "i32{2,1}", {-10, -28});
  expect_array(meshgrid({arange(2), arange(3), arange(1)}, {.indexing = Indexing::ij}).at(0),
               "i32{2,3,1}", {0, 0, 0, 1, 1, 1});
  expect_array(pad(array({true}), 1), "bool{3}", {0, 1, 0});
  expect_array(pad(array({{7}}), {{0, 1}}), "i32{2,2}", {7, 0, 0, 0});
  expect_array(roll(arange(3), -6), "i32{3}", {0, 1, 2});
  expect_array(hstack({1, array({2}, i8)}), "i8{2}", {1, 2});
  expect_array(roll(counting({2, 2}), array({1, 1}), {0, 1}), "i32{2,2}", {3, 2, 1, 0});
}

TEST(Assemble, TreesBecomeVectorsAndBack) {
  struct Layer {
    Array weights, steps;
    int tag;
  };
  const std::vector<Layer> layers{{array({{1.0, 2.0}}), scalar(3), 7}, {zeros({0}), scalar(4), 8}};
  const auto raveled = ravel_pytree(layers);
  const auto& unravel = raveled.second;
  expect_array(raveled.first, "f32{4}", {1, 2, 3, 4});
  const std::vector<Layer> doubled = unravel(raveled.first * 2);
  expect_array(doubled[0].weights, "f32{1,2}", {2, 4});
  expect_array(doubled[1].steps, "i32{}", {8});
  EXPECT_EQ(doubled[1].tag, 8);

  const auto loss = [&](const Arrays& flat) { return sum(square(unravel(flat[0])[0].weights)); };
  const Op slope = [&](const Array& a, const Array&, const Array&) {
    return gradients(loss, {a})[0];
  };
  expect_result(slope, {raveled.first}, list({2, 4, 0, 0}, f32));
  EXPECT_THROW((void)unravel(ones({5})), Error);
}

TEST(Matrices, RectanglesAndFarDiagonals) {
  const Array m = counting({2, 4});
  expect_array(diag(m, 1), "i32{2}", {1, 6});
  expect_array(diag(m, -1), "i32{1}", {4});
  expect_array(trace(m, {.offset = 9}), "i32{}", {0});
  expect_array(triu(m, INT64_MAX), "i32{2,4}", Reals(8));
  expect_array(tri(2, 3, 0, bool_), "bool{2,3}", {1, 0, 0, 1, 1, 0});
  expect_array(tril(full({2, 2}, nan)), "f32{2,2}", {nan, 0, nan, nan});
  expect_array(vdot(m, m), "i32{}", {140});
  expect_result(OP(a(triu_indices(2, 2, 4).first, triu_indices(2, 2, 4).second)), {m},
                list({2, 3, 7}, i32));
}

/// Sums over every assignment of the letters.
Host einsum_by_loops(const std::vector<std::string>& inputs, const std::string& output,
                     const std::vector<Host>& operands) {
  std::map<char, std::int64_t> sizes, at;
  for (std::size_t k = 0; k < inputs.size(); ++k)
    for (std::size_t axis = 0; axis < inputs[k].size(); ++axis)
      sizes[inputs[k][axis]] = std::max(sizes[inputs[k][axis]], operands[k].shape[axis].value());
  const auto offset = [&](const std::string& letters, const Shape& shape) {
    std::int64_t flat = 0;
    for (std::size_t axis = 0; axis < letters.size(); ++axis)
      flat = flat * shape[axis].value() + at[letters[axis]] % shape[axis].value();
    return flat;
  };
  Shape shape;
  for (const char letter : output) shape.push_back(sizes[letter]);
  Host result = filled(shape, 0, i64);
  for (bool wrapped = false; !wrapped;) {
    Real term = 1;
    for (std::size_t k = 0; k < inputs.size(); ++k)
      term *= operands[k].values[offset(inputs[k], operands[k].shape)];
    result.values[offset(output, shape)] += term;
    wrapped = true;
    for (auto next = sizes.begin(); wrapped && next != sizes.end(); ++next)
      wrapped = (at[next->first] = (at[next->first] + 1) % next->second) == 0;
  }
  return result;
}

TEST(Einsum, RandomEquationsMatchPlainLoops) {
  std::mt19937 random(1);
  const std::string letters = "abcXY";
  for (int trial = 0; trial < 150; ++trial) {
    std::vector<std::string> inputs(1 + random() % 13);
    std::vector<Host> operands;
    std::string text, output;
    for (std::string& input : inputs) {
      const std::size_t broadcast = random() % 15;
      Shape shape;
      for (std::size_t rank = random() % 4; rank > 0; --rank) {
        const std::size_t letter = random() % letters.size();
        input += letters[letter];
        shape.push_back(letter == broadcast ? 1 : 2 + letter % 2);
        if (random() % 6 == 0 && output.find(input.back()) == std::string::npos)
          output.insert(random() % (output.size() + 1), 1, input.back());
      }
      operands.push_back(filled(shape, 0, i64));
      for (Real& value : operands.back().values) value = 2 * static_cast<int>(random() % 4) - 3;
      text += input + (&input == &inputs.back() ? "->" : ", ");
    }
    EXPECT_TRUE(matches(to_host(einsum(text + output, to_arrays(operands))),
                        einsum_by_loops(inputs, output, operands)))
        << text << output;
  }
}

TEST(Einsum, ImplicitOutputsEllipsesAndEmptyAxes) {
  const Array m = counting({2, 3});
  expect_array(einsum("aB", m), "i32{3,2}", {0, 3, 1, 4, 2, 5});
  expect_array(einsum("ii", counting({3, 3})), "i32{}", {12});
  expect_array(einsum("i...,...", m, counting({2, 1})), "i32{2,3,2}",
               {0, 0, 0, 0, 0, 0, 0, 3, 1, 4, 2, 5});
  expect_array(einsum("...i->i", m), "i32{3}", {3, 5, 7});
  expect_array(einsum("ij,jk", ones({2, 0}), ones({0, 1})), "f32{2,1}", {0, 0});
  expect_array(einsum("ij,j", m > 2, array({true, true, false})), "bool{2}", {0, 1});
  expect_array(einsum(",i", 2, array({1, 2}, i8)), "i8{2}", {2, 4});
}

TEST(Einsum, FindsTheCheapestOrder) {
  // The matrix chain of Cormen and others, whose best order costs 15,125.
  EXPECT_EQ(
      einsum_path("ab,bc,cd,de,ef,fg", {{30, 35}, {35, 15}, {15, 5}, {5, 10}, {10, 20}, {20, 25}})
          .multiplies,
      15125);

  // Too many to search: 20 matrices and a vector, which must never become a product of matrices.
  std::string chain;
  std::vector<Shape> shapes(20, {100, 100});
  for (char letter = 'a'; letter < 'u'; ++letter)
    chain += {letter, static_cast<char>(letter + 1), ','};
  shapes.push_back({100});
  EXPECT_EQ(einsum_path(chain + 'u', shapes).multiplies, 20 * 100 * 100);
}

TEST(Einsum, ABadStringSaysWhere) {
  const Arrays m{ones({2, 3})};
  expect_refusal(OP(einsum("i2", a)), m, "or '->', at position 1 of\n    i2\n     ^");
  expect_refusal(OP(einsum("i..j", a)), m, "position 1");
  expect_refusal(OP(einsum("...i...", a)), m, "second '...' in one subscript, at position 4");
  expect_refusal(OP(einsum("ij,ijk", a, a)), m, "operand 1, whose shape is {2,3}, at position 3");
  expect_refusal(OP(einsum("ij,jk", a, a)), m, "where it had 3 before, at position 3");
  expect_refusal(OP(einsum("ii", a)), m, "where it had 2 before, at position 1");
  expect_refusal(OP(einsum("...,...", a, a.T())), m, "position 4");
  expect_refusal(OP(einsum("ij->k", a)), m, "'k' in its output but in no operand, at position 4");
  expect_refusal(OP(einsum("ij->ii", a)), m, "'i' twice in its output, at position 5");
  expect_refusal(OP(einsum("ij->i,j", a)), m, "more than one output, at position 5");
  expect_refusal(OP(einsum("ij->i", a, a)), m, "1 of its 2 operands, at position 2");
  expect_refusal(OP(einsum("ij,j", a)), m, "more than its 1 operands, at position 2");
  expect_refusal(OP(einsum("")), m, "1 to 256 operands");
}

TEST(Search, NansTiesAndEmptyArrays) {
  const Array sorted = array({1.0, 2.0, 2.0, inf, nan}), x = array({2.0, nan, inf, -inf});
  expect_array(searchsorted(sorted, x), "i32{4}", {1, 4, 3, 0});
  expect_array(searchsorted(sorted, x, {.side = Side::right}), "i32{4}", {3, 5, 4, 0});
  expect_array(searchsorted(array({3, 1}), 2, {.sorter = array({1, 0})}), "i32{}", {1});
  expect_array(searchsorted(zeros({0}), x), "i32{4}", {0, 0, 0, 0});
  expect_array(isin(x, sorted), "bool{4}", {1, 0, 1, 0});
  expect_array(digitize(array({0, 1, 2, 3}), array({1, 3})), "i32{4}", {0, 1, 1, 2});
  expect_array(digitize(array({0, 1, 2, 3}), array({3, 1}), {.right = true}), "i32{4}",
               {2, 2, 1, 1});
  expect_array(stack(unravel_index(array({5, -2}), {2, 3})), "i32{2,2}", {1, 1, 2, 1});
  expect_array(ravel_multi_index({array({1, 0}), 2}, {2, 3}), "i32{2}", {5, 2});
}

TEST(Search, LengthsComeFromTheDataOutsideJit) {
  const Array m = array({{0, 5, 0}, {7, 5, 0}}), x = array({3.0, nan, 1.0, 3.0, nan});
  expect_array(argwhere(m), "i32{3,2}", {0, 1, 1, 0, 1, 1});
  expect_array(flatnonzero(m > 9), "i32{0}", {});
  expect_array(nonzero(zeros({0, 2}), {.size = 1}).at(1), "i32{1}", {0});
  expect_array(extract(m > 0, m), "i32{3}", {5, 7, 5});
  expect_array(count_nonzero(m, 0), "i32{3}", {1, 2, 0});
  expect_array(repeat(array({4, 5, 6}), array({2, 0, 1})), "i32{3}", {4, 4, 6});
  expect_array(bincount(array({1, 3, 1})), "i32{4}", {0, 2, 0, 1});
  expect_array(bincount(zeros({0}, i32), {.minlength = 2}), "i32{2}", {0, 0});

  expect_array(unique(x), "f32{3}", {1, 3, nan});
  expect_array(unique_values(x), "f32{4}", {1, 3, nan, nan});
  expect_array(unique_counts(x, {.size = 2}).counts, "i32{2}", {1, 2});
  expect_array(unique_inverse(m).inverse_indices, "i32{2,3}", {0, 1, 0, 2, 1, 0});
  expect_array(unique(m, {.size = 4, .fill_value = -1}), "i32{4}", {0, 5, 7, -1});
  expect_array(unique(array({{1, 0, 1, 1}, {2, 9, 0, 2}}), {.axis = 1}), "i32{2,3}",
               {0, 1, 1, 9, 0, 2});
  expect_array(unique(zeros({0})), "f32{0}", {});
}

TEST(Search, MasksAreIndices) {
  const Array m = counting({2, 3}), ends = array({true, false, true});
  expect_array(m(m > 3), "i32{2}", {4, 5});
  expect_array(m(ellipsis, ends), "i32{2,2}", {0, 2, 3, 5});
  expect_array(counting({2, 3, 1})(m > 3, 0), "i32{2}", {4, 5});
  expect_array(m.at(m > 3).set(array({8, 9})), "i32{2,3}", {0, 1, 2, 3, 8, 9});
  expect_result(OP(a(1, arange(3) != 1)), {m}, list({3, 5}, i32));
  const auto total = [](const Arrays& x) { return sum(square(x[0](x[0] > 0))); };
  expect_array(gradients(total, {array({-1.0, 2.0})})[0], "f32{2}", {0, 4});
}

TEST(Search, TracedLengthsAreRefused) {
  const Arrays x{arange(3)};
  expect_refusal_under_jit(OP(nonzero(a)[0]), x, "nonzero depends on values");
  expect_refusal_under_jit(OP(unique(a)), x, "{.size = n}");
  expect_refusal_under_jit(OP(compress(a, a)), x, "{.size = n}");
  expect_refusal_under_jit(OP(repeat(a, a)), x, "{.total_repeat_length = n}");
  expect_refusal_under_jit(OP(bincount(a)), x, "{.length = n}");
  expect_refusal_under_jit(OP(a(a > 0)), x, "Use where");
}

TEST(Statistics, QuantilesAtTheEdges) {
  const Array tenths = array({0.1, 0.7}), x = array({{1.0, nan, 4.0}, {nan, nan, nan}});
  for (const QuantileMethod method : {QuantileMethod::lower, QuantileMethod::higher})
    expect_array(quantile(arange(11), tenths, none, {.method = method}), "f32{2}", {1, 7});
  expect_array(
      percentile(arange(4), array({0, 50, 51}), 0, {.method = QuantileMethod::inverted_cdf}),
      "f32{3}", {0, 1, 2});
  expect_array(quantile(array({-inf, 1.0, inf}), array({0.0, 0.5, 0.75})), "f32{3}",
               {-inf, 1, inf});
  expect_array(median(array({3e38, 3e38})), "f32{}", {3e38});
  expect_array(median(counting({1, 4}), 1, keepdims), "f32{1,1}", {1.5});
  expect_array(median(x, 1), "f32{2}", {nan, nan});
  expect_array(median(zeros({0, 1}), 0), "f32{1}", {nan});
  expect_array(nanpercentile(x, 25, 1, {.keepdims = true}), "f32{2,1}", {1.75, nan});
  expect_array(jit_interpreted.run(as_function(OP(quantile(a, b))), {tenths, 2.0})[0], "f32{}",
               {nan});
}

TEST(Statistics, NothingButNan) {
  const Array x = array({{nan, -inf, -inf}, {nan, nan, nan}, {1.0, nan, 4.0}});
  expect_array(nansum(x, 1), "f32{3}", {-inf, 0, 5});
  expect_array(nanprod(x, 1), "f32{3}", {inf, 1, 4});
  expect_array(nanmean(x, 1), "f32{3}", {-inf, nan, 2.5});
  expect_array(nanvar(x, 1), "f32{3}", {nan, nan, 2.25});
  expect_array(nanmin(x, 1), "f32{3}", {-inf, nan, 1});
  expect_array(nanargmax(x, 1), "i32{3}", {1, -1, 2});
  expect_array(nanargmin(x, {}, keepdims), "i32{1,1}", {1});
  expect_array(nancumsum(x(2)), "f32{3}", {1, 1, 5});
  expect_array(nancumprod(x(2)), "f32{3}", {1, 1, 4});
  expect_array(nanmax(array({1, 3}, u8)), "u8{}", {3});
}

TEST(Statistics, HistogramsAndCovariance) {
  const Histogram equal = histogram(array({0.0, 1.0, 2.0, nan, inf, 4.0}), 2);
  expect_array(equal.counts, "f32{2}", {2, 2});
  expect_array(equal.edges, "f32{3}", {0, 2, 4});
  expect_array(histogram(array({-1, 0, 3, 9}), array({0, 1, 3})).counts, "f32{2}", {1, 1});
  expect_array(histogram(array({5.0}), 2).edges, "f32{3}", {4.5, 5, 5.5});
  expect_array(histogram(zeros({0}), 1).edges, "f32{2}", {0, 1});
  expect_array(cov(array({1, 4}), {.fweights = array({2, 1})}), "f32{}", {3});
  expect_array(cov(array({{0, 2}, {2, 0}}), {.rowvar = false, .ddof = 0}), "f32{2,2}",
               {1, -1, -1, 1});
  expect_array(corrcoef(array({1, 2, 3}), array({1, 3, 2})), "f32{2,2}", {1, 0.5, 0.5, 1});
  expect_array(average(array({{1, 4}}), 1, {.weights = array({2, 1})}), "f32{1}", {2});
  expect_array(ptp(array({3, -1, 2})), "i32{}", {4});
}

TEST(Sampled, EndsAndShortAxes) {
  const Array knots = array({1.0, 3.0}), values = array({10.0, 20.0});
  expect_array(interp(array({0.0, 1.0, 3.0, 4.0, nan}), knots, values), "f32{5}",
               {10, 10, 20, 20, nan});
  expect_array(interp(array({0.0, 6.0}), flip(knots), values, {.period = 4}), "f32{2}", {15, 15});
  expect_array(interp(knots, array({1.0}), array({5.0})), "f32{2}", {5, 5});
  expect_array(diff(array({true, true, false})), "bool{2}", {0, 1});
  expect_array(diff(knots, {.n = 1000000000000}), "f32{0}", {});
  expect_array(trapezoid(zeros({0})), "f32{}", {0});
  expect_array(gradient(values), "f32{2}", {10, 10});
  expect_array(unwrap(array({0.0, 2.0, 5.0, -3.0}), {.period = 4}), "f32{4}", {0, 2, 1, 1});
  expect_array(polyval(array({nan, 1.0}), 0), "f32{}", {nan});
  expect_array(gradient(array({0, 1, 4}), {.dx = 0.5}), "f32{3}", {2, 4, 6});
  expect_array(polyval(ones({100}, i32), -1), "i32{}", {0});
  expect_array(geomspace(-1, -100, 3), "f32{3}", {-1, -10, -100});
}

TEST(NamedSizes, MayBeWidthsCountsAndLengths) {
  const auto run = [](const Op& op, const Shape& named, const Array& x) {
    const auto f = [&](const Arrays& traced) { return Arrays{call(op, traced)}; };
    const Arrays example{detail::placeholder({x.dtype(), named})};
    return Executable(make_graph(f, example), {.budget_seconds = 0}).evaluate(Arrays{x})[0];
  };
  const Dim n = "n";
  const Array x = array({4, 5});
  expect_array(run(OP(pad(a, {a.size(), 0})), {n}, x), "i32{4}", {0, 0, 4, 5});
  expect_array(run(OP(repeat(a, a.size())), {n}, x), "i32{4}", {4, 4, 5, 5});
  expect_array(run(OP(split<2>(a)[1]), {2 * n}, x), "i32{1}", {5});
  expect_array(run(OP(flatnonzero(a - 4, {.size = a.size()})), {n}, x), "i32{2}", {1, 0});
  EXPECT_THROW((void)run(OP(split<2>(a)[1]), {n}, x), Error);
  EXPECT_THROW((void)run(OP(diagonal(a)), {n, "m"}, counting({2, 3})), Error);
  EXPECT_THROW((void)run(OP(gradient(a)), {n}, ones({1})), Error);
}

TEST(BadInput, IsRefusedByName) {
  const Arrays m{ones({2, 3}), ones({4}), array({1, -1})};
  expect_refusal(OP(split(a, 2, 1)[0]), m, "axis 1 of f32{2,3} into 2 equal parts");
  expect_refusal(OP(array_split(a, 0)[0]), m, "parts, not 0");
  expect_refusal(OP(broadcast_arrays({a, b})[0]), m, "f32{2,3} with f32{4}");
  expect_refusal(OP(tile(a, {-1})), m, "at least 0, not -1");
  expect_refusal(OP(repeat(a, c, 0)), m, "negative count");
  expect_refusal(OP(repeat(a, abs(c), 1)), m, "size 3 along axis 0 of the counts, not i32{2}");
  expect_refusal(OP(roll(a, 0.5)), m, "integers for the shift");
  expect_refusal(OP(roll(a, {1, 2, 3}, {0, 1})), m, "each of its 2 axes, not 3");
  expect_refusal(OP(pad(a, -1)), m, "at least 0, not -1");
  expect_refusal(OP(pad(b, {{1, 1}, {1, 1}})), m, "each axis of f32{4}, not 2");
  expect_refusal(OP(pad(c, 1, {.constant_values = 0.5})), m, "cannot store the float");
  expect_refusal(OP(pad(zeros({0}), 1, {.mode = PadMode::wrap})), m, "at least 1, not 0");
  expect_refusal(OP(tril(b)), m, "two axes, not f32{4}");
  expect_refusal(OP(tensordot(a, b, 1)), m, "axis 1 of f32{2,3} and axis 0 of f32{4}");
  expect_refusal(OP(vecdot(a, ones({1}))), m, "f32{2,3} and f32{1}");
  expect_refusal(OP(cross(a, b)), m, "size 3 along axis -1 of f32{4}");
  expect_refusal(OP(searchsorted(a, b)), m, "vector for the sorted array, not f32{2,3}");
  expect_refusal(OP(nonzero(a, {.size = -1})[0]), m, "size to be at least 0");
  expect_refusal(OP(a(b > 0)), m, "mask bool{4} does not match f32{2,3}");
  expect_refusal(OP(take(b, b > 0)), m, "use compress");
  expect_refusal(OP(unravel_index(6, {2, 3})[0]), m, "index 6 is out of range");
  expect_refusal(OP(quantile(a, 1.5)), m, "from 0 to 1");
  expect_refusal(OP(average(a, none, {.weights = b})), m, "rank of f32{2,3}");
  expect_refusal(OP(bincount(array({INT64_MAX}, i64))), m, "size");
  expect_refusal(OP(bincount(c)), m, "negative");
  expect_refusal(OP(histogram(a, c).counts), m, "ascend");
  expect_refusal(OP(interp(a, b, c)), m, "size 4 along axis 0 of the values, not i32{2}");
  expect_refusal(OP(trapezoid(a, {.x = b})), m, "size 3");
  expect_refusal(OP(geomspace(-1, 1)), m, "one sign");
  expect_refusal(OP(clz(a)), m, "clz needs integers");
  expect_refusal(OP(finfo(i32).eps), m, "Use iinfo");
}

}  // namespace
}  // namespace cotan::test
