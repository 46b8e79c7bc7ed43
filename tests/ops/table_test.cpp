// Every row of the op table, on the CPU's engines and under every transform.
#include "ops/checks.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace cotan::test {
namespace {

/// Compiles `c` with a name for each of its operands' sizes but 1, which alone broadcasts.
Hosts run_with_names(const Call& c, const CompileOptions& options) {
  Arrays examples;
  for (const Host& operand : c.operands) {
    Shape shape = operand.shape;
    for (Dim& size : shape)
      if (size != 1) size = Dim::named("n" + to_string(size));
    examples.push_back(detail::placeholder({operand.dtype, shape}));
  }
  const DefaultDevice device(cpu());
  const Executable program(
      make_graph([&](const Arrays& traced) { return c.function(traced); }, examples), options);
  Hosts results;
  for (const Array& output : program.evaluate(to_arrays(c.operands)))
    results.push_back(to_host(output));
  return results;
}

Array loss_of_any_size(const Arrays& outputs) {
  const Array& y = outputs[0];
  return sum(y * (sin(arange(y.size(), y.dtype())).reshape(y.shape()) + y * 0.125));
}

/// What named sizes cannot do: a list of named length, an inexact division, a clamped slice, a
/// wide matrix and a sparse pattern.
bool is_beyond_names(std::string_view message) {
  return std::ranges::any_of(
      std::array{"unstack cannot", "to be a multiple of", "needs a division", "cotan: slice(",
                 "a window of fixed sizes", "the window of", "lstsq of", "a pattern is fixed"},
      [&](const char* part) { return message.find(part) != std::string_view::npos; });
}

std::vector<Row> differentiable(std::vector<Row> rows) {
  std::erase_if(rows, [](const Row& row) { return smooth_cases(row).empty(); });
  return rows;
}

class Values : public testing::TestWithParam<Row> {};
class Slopes : public testing::TestWithParam<Row> {};

// What the interpreter does is the same at every vector width, so one run of the suite checks it.
void expect_in(std::initializer_list<Mode> modes, const Checks& checks) {
  const bool is_repeat =
      std::getenv("COTAN_ISA") != nullptr && detail::selected_isa() != detail::Isa::baseline;
  for (const Mode& mode : modes)
    if (mode.engine != detail::EngineChoice::interpreter || !is_repeat) expect(mode, checks);
}

TEST_P(Values, MatchTheReference) {
  const Checks checks = value_checks(GetParam(), false);
  ASSERT_FALSE(checks.empty());
  expect_in({eager_interpreted, jit_interpreted}, checks);
  // Eager kernels are compiled one by one, so one case stands for the rest.
  expect(eager_native, {checks.front()});
  expect(jit_native, value_checks(GetParam(), true));
}

TEST_P(Slopes, GradMatchesFiniteDifferences) {
  expect_in({eager_interpreted, jit_interpreted, jit_native},
            derivative_checks(GetParam(), smooth_cases(GetParam()), 1));
}

TEST_P(Slopes, GradOfGradMatchesFiniteDifferences) {
  expect_in({eager_interpreted, jit_interpreted, jit_native},
            derivative_checks(GetParam(), {widened(smooth_cases(GetParam()).front())}, 2));
}

TEST_P(Values, VmapMatchesOneLaneAtATime) {
  expect_in({eager_interpreted, jit_native}, batch_checks(GetParam()));
}

TEST_P(Slopes, EveryMixOfTransformsMatchesGrad) {
  expect_in({eager_interpreted, jit_native}, mixed_checks(GetParam()));
}

TEST_P(Values, HalvesAreCloseToF32) {
  if (GetParam().halves == Halves::unchecked) GTEST_SKIP() << "its row is marked so";
  expect_in({eager_interpreted}, half_checks(GetParam(), bf16));
  expect_in({jit_interpreted}, half_checks(GetParam(), f16));
}

TEST_P(Values, NamedSizesMatchTheReference) {
  if (std::getenv("COTAN_ISA") != nullptr && detail::selected_isa() != detail::Isa::baseline)
    GTEST_SKIP() << "one run of the suite checks this";
  Checks checks = value_checks(GetParam(), true);
  for (const Case& c : smooth_cases(GetParam())) {
    const Call slope = differentiated(call_of(GetParam(), widened(c)), loss_of_any_size);
    checks.push_back(agreement(slope, run_plainly(slope)));
  }

  std::size_t served = 0;
  std::string refusal;
  for (const Check& check : checks) try {
      // Only the first is worth machine code.
      const Mode& mode = served == 0 ? jit_native : jit_interpreted;
      const Hosts results =
          run_with_names(check.call, {.budget_seconds = served == 0 ? 10.0 : 0.0});
      expect_results(mode, check, results);
      ++served;
    } catch (const Error& error) {
      refusal = error.what();
      EXPECT_TRUE(is_beyond_names(refusal)) << refusal;
    }
  if (served == 0) GTEST_SKIP() << refusal;
}

#define INSTANTIATE_TABLE(prefix, made)                                                        \
  INSTANTIATE_TEST_SUITE_P(prefix, Values, testing::ValuesIn(rows_made(made)),                 \
                           testing::PrintToStringParamName());                                 \
  INSTANTIATE_TEST_SUITE_P(prefix, Slopes, testing::ValuesIn(differentiable(rows_made(made))), \
                           testing::PrintToStringParamName())

INSTANTIATE_TABLE(Ops, Made::with_primitives);
INSTANTIATE_TABLE(Compositions, Made::by_composition);

}  // namespace
}  // namespace cotan::test
