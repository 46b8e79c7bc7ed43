// The special functions against mpmath, and at the ends of their domains.
#include "support/modes.hpp"

#include <cotan/special.hpp>

#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

namespace cotan::test {
namespace {

const std::map<std::string, Op> functions{{"lgamma", OP(lgamma(a))},
                                          {"tgamma", OP(tgamma(a))},
                                          {"digamma", OP(digamma(a))},
                                          {"polygamma1", OP(polygamma(1, a))},
                                          {"polygamma2", OP(polygamma(2, a))},
                                          {"polygamma7", OP(polygamma(7, a))},
                                          {"polygamma50", OP(polygamma(50, a))},
                                          {"betaln", OP(betaln(a, b))},
                                          {"gammainc", OP(gammainc(a, b))},
                                          {"gammaincc", OP(gammaincc(a, b))},
                                          {"betainc", OP(betainc(a, b, c))},
                                          {"ndtr", OP(ndtr(a))},
                                          {"log_ndtr", OP(log_ndtr(a))},
                                          {"ndtri", OP(ndtri(a))},
                                          {"ndtri_exp", OP(ndtri_exp(a))},
                                          {"logit", OP(logit(a))},
                                          {"i0e", OP(i0e(a))},
                                          {"i1e", OP(i1e(a))}};

Op slope(const Op& op, std::size_t operand) {
  return [=](const Array& a, const Array& b, const Array& c) {
    Arrays operands{a, b, c};
    const auto total = [&](const Arrays& traced) {
      operands[operand] = traced[0];
      return sum(call(op, operands));
    };
    return gradients(total, {operands[operand]})[0];
  };
}

/// As tools/make_special_references.py describes.
struct Section {
  std::string title;
  Op op;
  Real floor, narrow_limit, wide_limit;
  std::vector<std::vector<Real>> points = {};  // the arguments, and then the value
};

Section section_from(const std::string& heading) {
  std::vector<std::string> fields;
  std::istringstream line(heading);
  for (std::string field; std::getline(line, field, '|');) fields.push_back(field);
  Op op = functions.at(fields.at(0));
  std::istringstream orders(fields.at(1));
  for (std::size_t operand = 0, order = 0; orders >> order; ++operand)
    while (order-- > 0) op = slope(op, operand);
  return {fields[0] + ' ' + fields[1] + ", " + fields.at(2), op, std::stold(fields.at(3)),
          std::stold(fields.at(4)), std::stold(fields.at(5))};
}

std::vector<Section> read_sections(const char* path) {
  std::ifstream file(path);
  std::vector<Section> sections;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(' ')) {
      sections.push_back(section_from(line));
      continue;
    }
    std::vector<Real>& point = sections.back().points.emplace_back();
    std::istringstream words(line);
    for (std::string word; words >> word;)
      point.push_back(words.eof() ? std::strtold(word.c_str(), nullptr)
                                  : std::strtod(word.c_str(), nullptr));
  }
  return sections;
}

/// The worst error over the points that `dtype` holds, in its epsilons.
Real worst_error(const Section& section, DType dtype, const Mode& mode) {
  std::vector<std::vector<Real>> columns(section.points.at(0).size());
  for (const std::vector<Real>& point : section.points)
    if (std::all_of(point.begin(), point.end() - 1, [&](Real x) { return stored(x, dtype) == x; }))
      for (std::size_t k = 0; k < point.size(); ++k) columns[k].push_back(point[k]);
  const std::vector<Real> expected = columns.back();
  columns.pop_back();
  Arrays operands;
  for (const std::vector<Real>& column : columns) operands.push_back(to_array(list(column, dtype)));
  const Host actual = to_host(mode.run(as_function(section.op), operands)[0]);
  EXPECT_EQ(actual.dtype, dtype);
  EXPECT_FALSE(expected.empty());

  const Real epsilon = dtype == f32 ? 0x1p-23 : 0x1p-52, tiny = dtype == f32 ? 0x1p-126 : 0x1p-1022;
  Real worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (actual.values[i] == stored(expected[i], dtype) && std::isinf(actual.values[i])) continue;
    const Real error = std::abs(actual.values[i] - expected[i]) /
                       (epsilon * std::max({std::abs(expected[i]), section.floor, tiny}));
    EXPECT_LE(error, dtype == f32 ? section.narrow_limit : section.wide_limit)
        << section.title << ", " << dtype << ", " << mode.name << ", at " << columns[0][i]
        << " ... " << columns.back()[i] << ": " << actual.values[i] << " for " << expected[i];
    worst = std::max(worst, error);
  }
  return worst;
}

// COTAN_SPECIAL_SWEEP names a denser file, whose worst errors are printed for docs/special.md.
TEST(Special, MatchesMpmath) {
  const char* sweep = std::getenv("COTAN_SPECIAL_SWEEP");
  const std::vector<Section> sections =
      read_sections(sweep != nullptr ? sweep : COTAN_SOURCE_DIR "/tests/special/references.txt");
  ASSERT_FALSE(sections.empty());
  for (const Section& section : sections) {
    Real narrow = worst_error(section, f32, jit_interpreted);
    const Real wide =
        std::max(worst_error(section, f64, jit_interpreted), worst_error(section, f64, jit_native));
    if (sweep == nullptr) continue;
    narrow = std::max(narrow, worst_error(section, f32, jit_native));
    fmt::print("| {} | {:.1f} | {:.1f} |\n", section.title, narrow, wide);
  }
}

/// Each point is the arguments and then the value, in both dtypes.
void expect_at(const Op& op, const std::vector<std::vector<Real>>& points,
               Location location = Location::current()) {
  const testing::ScopedTrace trace(location.file_name(), static_cast<int>(location.line()), "");
  for (const DType dtype : {f32, f64}) {
    std::vector<Host> columns(points[0].size(), filled(16, 0, dtype));
    for (std::size_t i = 0; i < 16; ++i)
      for (std::size_t k = 0; k < columns.size(); ++k)
        columns[k].values[i] = stored(points[i % points.size()][k], dtype);
    const Host expected = columns.back();
    columns.pop_back();
    const Mode& mode = dtype == f32 ? jit_native : eager_interpreted;
    EXPECT_TRUE(matches(to_host(mode.run(as_function(op), to_arrays(columns))[0]), expected));
  }
}

TEST(Special, GammaFamilyAtPolesAndInfinities) {
  expect_at(
      OP(lgamma(a)),
      {{0, inf}, {-0.0, inf}, {-7, inf}, {1, 0}, {2, 0}, {inf, inf}, {-inf, inf}, {nan, nan}});
  expect_at(OP(tgamma(a)), {{0, inf},
                            {-0.0, -inf},
                            {-2, nan},
                            {inf, inf},
                            {-inf, nan},
                            {nan, nan},
                            {500, inf},
                            {-500.5, 0},
                            {1e30, inf}});
  expect_at(OP(digamma(a)),
            {{0, -inf}, {-0.0, inf}, {-2, nan}, {inf, inf}, {-inf, nan}, {nan, nan}});
  expect_at(OP(polygamma(1, a)), {{0, inf}, {-2, inf}, {inf, 0}, {-inf, nan}, {nan, nan}});
  expect_at(OP(betaln(a, b)),
            {{0, 2, inf},
             {0, 0, inf},
             {inf, 2, -inf},
             {nan, 0, nan},
             {9, nan, nan},
             {-2.5, 10, std::lgamma(-2.5L) + std::lgamma(10.L) - std::lgamma(7.5L)}});
}

TEST(Special, FactorialsAreExact) {
  double factorial = 1;
  for (int n = 1; n <= 23; factorial *= n++)
    EXPECT_EQ(tgamma(scalar(n, f64)).item<double>(), factorial) << n;
}

TEST(Special, IncompleteFunctionsAtTheEndsOfTheirDomains) {
  expect_at(OP(gammainc(a, b)), {{2, 0, 0},
                                 {2, inf, 1},
                                 {0, 0.5, 1},
                                 {0, 3, 1},
                                 {inf, 3, 0},
                                 {0, 0, nan},
                                 {inf, inf, nan},
                                 {-1, 2, nan},
                                 {2, -1, nan},
                                 {nan, 1, nan},
                                 {1, nan, nan},
                                 {1e30, 1, 0},
                                 {1, 1e30, 1}});
  expect_at(OP(betainc(a, b, c)), {{2, 3, 0, 0},
                                   {2, 3, 1, 1},
                                   {0, 3, 0.5, 1},
                                   {2, 0, 0.5, 0},
                                   {inf, 3, 0.5, 0},
                                   {0, 0, 0.5, nan},
                                   {2, 3, 1.5, nan},
                                   {-2, 3, 0.5, nan},
                                   {nan, 3, 0.5, nan},
                                   {2, 3, nan, nan},
                                   {1e30, 2, 0.5, 0}});
  expect_at(slope(OP(gammainc(a, b)), 1), {{0.5, 0, inf}, {1, 0, 1}, {2, 0, 0}, {2, inf, 0}});
  expect_at(slope(OP(betainc(a, b, c)), 2), {{1, 3, 0, 3}, {2, 3, 0, 0}, {2, 0.5, 1, inf}});
}

TEST(Special, AFractionThatDoesNotSettleGivesNan) {
  EXPECT_NEAR(gammainc(1e12, 1e12).item<double>(), 0.5 + 1e-6 / (3 * std::sqrt(2 * M_PI)), 1e-9);
  EXPECT_TRUE(std::isnan(gammainc(1e30, 1e30).item<double>()));
}

TEST(Special, ProbabilitiesAtTheEndsOfTheirDomains) {
  expect_at(OP(ndtr(a)), {{-inf, 0}, {0, 0.5}, {inf, 1}, {nan, nan}});
  expect_at(OP(log_ndtr(a)), {{-inf, -inf}, {inf, 0}, {nan, nan}});
  expect_at(OP(ndtri(a)), {{0, -inf}, {0.5, 0}, {1, inf}, {-1, nan}, {2, nan}, {nan, nan}});
  expect_at(OP(ndtri_exp(a)), {{-inf, -inf}, {0, inf}, {1, nan}, {nan, nan}});
  expect_at(OP(logit(a)), {{0, -inf}, {0.5, 0}, {1, inf}, {-1, nan}, {2, nan}});
  expect_at(OP(xlogy(a, b)), {{0, 0, 0}, {0, inf, 0}, {0, nan, nan}, {2, 0, -inf}, {2, -1, nan}});
  expect_at(OP(xlog1py(a, b)), {{0, -1, 0}, {2, -1, -inf}, {2, 0x1p-80, 0x1p-79}});
  expect_at(slope(OP(xlogy(a, b)), 1), {{0, 0, 0}, {2, 0, inf}, {2, -1, nan}});
}

TEST(Special, BesselFunctionsAtZeroAndInfinity) {
  expect_at(OP(i0e(a)), {{0, 1}, {inf, 0}, {-inf, 0}, {nan, nan}});
  expect_at(OP(i1e(a)), {{0, 0}, {inf, 0}, {nan, nan}});
  expect_at(slope(OP(i1e(a)), 0), {{0, 0.5}, {inf, 0}, {nan, nan}});
}

// Vector lanes step together, so one that has converged must stay as it is.
TEST(Special, AnElementDoesNotDependOnItsNeighbours) {
  const auto first_among = [](Real others) {
    Host shapes = filled(16, others);
    shapes.values[0] = 3.5;
    return to_host(jit_native.run(as_function(OP(gammainc(a, a + 1))), {to_array(shapes)})[0]);
  };
  EXPECT_EQ(first_among(1e6).values[0], first_among(nan).values[0]);
}

TEST(Special, BadArgumentsAreErrors) {
  const Array three = zeros(3), four = zeros(4);
  expect_error(OP(polygamma(-1, a)), {three}, {"polygamma", "-1"});
  expect_error(OP(polygamma(1001, a)), {three}, {"polygamma", "1000"});
  expect_error(OP(betainc(a, a, b)), {three, four}, {"betainc", "f32{3}", "f32{4}"});
}

}  // namespace
}  // namespace cotan::test
