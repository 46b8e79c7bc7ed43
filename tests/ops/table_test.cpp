// What is checked of every row of the op table. All the cases of a row go into one jitted program,
// since compiling costs far more than running.
#include "ops/table.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

namespace cotan::test {

void PrintTo(const Row& row, std::ostream* out) { *out << row.name; }

namespace {

using Hosts = std::vector<Host>;

/// A function, with the operands to call it on.
struct Call {
  Function function;
  Hosts operands;
};

Call call_of(const Row& row, const Case& c) {
  const bool wide = itemsize(c.dtype) == 8;
  const auto function = [op = row.op, wide](const Arrays& operands) {
    const DefaultDtypes defaults(wide ? f64 : f32, wide ? i64 : i32);
    return Arrays{call(op, operands)};
  };
  return {function, c.operands};
}

/// A call, and what it must give.
struct Check {
  Call call;
  Hosts expected;
  Margin margin;
  bool scales_with_result = false;  // the margin's floor is the size of the largest element
  std::string about = {};
};
using Checks = std::vector<Check>;

std::string describe(const Mode& mode, const Hosts& operands) {
  std::string text = std::string(mode.name) + ", on";
  for (const Host& operand : operands) text += ' ' + test::describe(operand);
  return text;
}

/// The results of each call, from a single program.
std::vector<Hosts> run_together(const Mode& mode, const std::vector<Call>& calls) {
  Arrays inputs;
  for (const Call& c : calls)
    for (const Host& operand : c.operands) inputs.push_back(to_array(operand));

  std::vector<std::size_t> owners;  // the call that each output came from
  const auto program = [&](const Arrays& traced) {
    Arrays outputs;
    auto next = traced.begin();
    for (std::size_t i = 0; i < calls.size(); ++i) {
      const auto first = std::exchange(next, next + std::ssize(calls[i].operands));
      for (const Array& output : calls[i].function(Arrays(first, next))) outputs.push_back(output);
      owners.resize(outputs.size(), i);
    }
    return outputs;
  };
  const Arrays outputs = mode.run(program, inputs);

  std::vector<Hosts> results(calls.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    results[owners[i]].push_back(to_host(outputs[i]));
  return results;
}

Hosts run_plainly(const Call& c) { return run_together(eager_interpreted, {c})[0]; }

Real largest_finite(const Host& x) {
  Real largest = 0;
  for (const Real value : x.values)
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  return largest;
}

void expect_results(const Mode& mode, const Check& check, const Hosts& results) {
  const auto& [call, expected, margin, scales, about] = check;
  SCOPED_TRACE(about + ' ' + describe(mode, call.operands));
  ASSERT_EQ(results.size(), expected.size());
  for (std::size_t k = 0; k < expected.size(); ++k) {
    Margin own = margin;
    if (scales) own.floor = 1 + largest_finite(expected[k]);
    EXPECT_TRUE(matches(results[k], expected[k], own));
  }
}

void expect(const Mode& mode, const Checks& checks) {
  std::vector<Call> calls;
  for (const Check& check : checks) calls.push_back(check.call);
  const std::vector<Hosts> results = run_together(mode, calls);
  for (std::size_t i = 0; i < checks.size(); ++i) {
    SCOPED_TRACE("call " + std::to_string(i));
    expect_results(mode, checks[i], results[i]);
  }
}

// Values.

testing::AssertionResult matches_digest(const Host& actual, const Case& c) {
  if (actual.dtype != c.expected.dtype || actual.shape != c.expected.shape)
    return matches(actual, c.expected);
  // Rounding errors add up as a random walk does.
  Margin margin = c.margin;
  margin.floor = (1 + largest_finite(actual)) * std::sqrt(Real(actual.values.size()));
  const Shape shape(c.expected.values.size());
  return matches({actual.dtype, shape, digest(actual)}, {actual.dtype, shape, c.expected.values},
                 margin)
         << " (in the digest of " << test::describe(actual) << ')';
}

/// Once a result has the right digest, it shows other modes which of their elements are wrong.
void expand_digest(const Row& row, Case& c) {
  const Host result = run_plainly(call_of(row, c))[0];
  EXPECT_TRUE(matches_digest(result, c)) << describe(eager_interpreted, c.operands);
  c.expected = result;
  c.margin.floor += largest_finite(result);
  c.is_digest = false;
}

Checks value_checks(const Row& row, bool only_for_compiling) {
  Checks checks;
  for (Case& c : row.cases()) {
    if (only_for_compiling && !c.compile) continue;
    if (c.is_digest) expand_digest(row, c);
    checks.push_back({call_of(row, c), {c.expected}, c.margin});
  }
  return checks;
}

// Derivatives.

/// Uneven numbers between -1 and 1, in an array of this shape.
Host noise(DType dtype, const Shape& shape, std::size_t stream) {
  Host x = filled(shape, 0, dtype);
  for (std::size_t i = 0; i < x.values.size(); ++i)
    x.values[i] = (scattered(i, stream) - 2046.5L) / 2048;
  return x;
}

/// One number that depends on every output. It is not linear, so that the transpose of a linear op
/// is itself differentiated at the second order.
Array loss(const Arrays& outputs) {
  Array total = 0.0;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Array& y = outputs[k];
    total += sum(y * (to_array(noise(y.dtype(), y.shape(), 7 + k)) + y * 0.125));
  }
  return total;
}

/// The call that gives the gradient of `loss` in each float operand.
Call differentiated(const Call& c, Array (*objective)(const Arrays&) = loss) {
  const auto gradient = [f = c.function, objective](const Arrays& operands) {
    Arrays floats;
    for (const Array& x : operands)
      if (is_floating(x.dtype())) floats.push_back(x);
    const auto of_floats = [&](const Arrays& traced) {
      Arrays merged = operands;
      auto next = traced.begin();
      for (Array& x : merged)
        if (is_floating(x.dtype())) x = *next++;
      return objective(f(merged));
    };
    return gradients(of_floats, floats);
  };
  return {gradient, c.operands};
}

Real loss_after_step(Call c, std::size_t operand, const Host& direction, Real step) {
  for (std::size_t i = 0; i < direction.values.size(); ++i)
    c.operands[operand].values[i] += step * direction.values[i];
  const auto total = [&](const Arrays& operands) { return Arrays{loss(c.function(operands))}; };
  return run_plainly({total, c.operands})[0].values[0];
}

/// Holds the gradient of an f64 call against central differences, along a direction per operand.
void expect_finite_differences(const Call& c, const Hosts& gradient) {
  constexpr Real step = 0x1p-20;
  auto slope = gradient.begin();
  for (std::size_t k = 0; k < c.operands.size(); ++k) {
    if (!is_floating(c.operands[k].dtype)) continue;
    SCOPED_TRACE(describe(eager_interpreted, c.operands) + ", in operand " + std::to_string(k));
    ASSERT_EQ(test::describe(*slope), test::describe(c.operands[k]));
    const Host direction = noise(f64, slope->shape, 11 + k);
    Real along = 0, scale = 1;
    for (std::size_t i = 0; i < direction.values.size(); ++i) {
      along += slope->values[i] * direction.values[i];
      scale += std::abs(slope->values[i] * direction.values[i]);
    }
    const Real ahead = loss_after_step(c, k, direction, step);
    const Real behind = loss_after_step(c, k, direction, -step);
    EXPECT_NEAR(along, (ahead - behind) / (2 * step), 1e-6 * scale + 1e-8 * std::abs(ahead));
    ++slope;
  }
}

Case widened(Case c) {
  c.dtype = f64;
  for (Host& operand : c.operands)
    if (is_floating(operand.dtype)) operand.dtype = f64;
  return c;
}

/// Finite differences vouch for the eager f64 derivative, and that for the other modes and for f32.
Checks derivative_checks(const Row& row, const std::vector<Case>& cases, int order) {
  const auto derivative = [&](const Case& c, int times) {
    Call result = call_of(row, c);
    while (times-- > 0) result = differentiated(result);
    return result;
  };
  Checks checks;
  for (const Case& c : cases) {
    const Call below = derivative(widened(c), order - 1);
    Hosts expected = run_plainly(differentiated(below));
    expect_finite_differences(below, expected);
    for (Host& slope : expected) slope.dtype = c.dtype;
    checks.push_back({derivative(c, order), expected, {.narrow = 1e-4, .wide = 1e-10}, true});
  }
  return checks;
}

/// The cases that have a derivative: both dtypes of the first shape, and one of each other.
std::vector<Case> smooth_cases(const Row& row) {
  std::vector<Case> chosen;
  if (row.derivatives == Derivatives::unchecked) return chosen;
  for (const Case& c : row.cases()) {
    if (!c.is_smooth || !is_floating(c.expected.dtype)) continue;
    if (c.operands.empty() || !is_floating(c.operands[0].dtype)) continue;
    const auto same_shape = [](const Host& a, const Host& b) { return a.shape == b.shape; };
    if (chosen.size() < 2 || !std::ranges::equal(c.operands, chosen.back().operands, same_shape))
      chosen.push_back(c);
  }
  return chosen;
}

// Forward mode, batches and loops, each held against what the checks above vouch for.

/// A direction for each float operand.
Arrays directions_for(const Arrays& operands) {
  Arrays directions;
  for (const Array& x : operands)
    if (is_floating(x.dtype()))
      directions.push_back(to_array(noise(x.dtype(), x.shape(), 21 + directions.size())));
  return directions;
}

/// The slope of `loss` along those directions, in forward mode.
Call pushed_forward(const Call& c) {
  const auto slope = [f = c.function](const Arrays& operands) {
    const auto moved = [&](const Array& t) {
      const Arrays directions = directions_for(operands);
      Arrays shifted = operands;
      auto next = directions.begin();
      for (Array& x : shifted)
        if (is_floating(x.dtype())) x += t * *next++;
      return loss(f(shifted));
    };
    return Arrays{jvp(moved, 0.0, 1.0).second};
  };
  return {slope, c.operands};
}

/// The same slope, from the gradient.
Call pulled_back(const Call& c) {
  const auto slope = [gradient = differentiated(c).function](const Arrays& operands) {
    const Arrays slopes = gradient(operands), directions = directions_for(operands);
    Array total = 0.0;
    for (std::size_t k = 0; k < slopes.size(); ++k) total += sum(slopes[k] * directions[k]);
    return Arrays{total};
  };
  return {slope, c.operands};
}

/// The op as the only step of a loop of unknown length, inside a branch.
Call inside_control_flow(const Call& c) {
  const auto wrapped = [f = c.function](const Arrays& operands) {
    const Arrays zeros = tree_map([](const Array& y) { return zeros_like(y); }, f(operands));
    const auto step = [&](const std::pair<Array, Arrays>& state) {
      // Through the carry, so that the op cannot be hoisted out of the loop.
      const Arrays own = tree_map(
          [&](const Array& x) { return where(state.first < 5, x, zeros_like(x)); }, operands);
      return std::pair{state.first + 1,
                       cond(state.first < 5, [&] { return f(own); }, [&] { return zeros; })};
    };
    const auto is_first = [](const std::pair<Array, Arrays>& state) { return state.first < 1; };
    return while_loop(is_first, step, std::pair{Array(0), zeros}).second;
  };
  return {wrapped, c.operands};
}

Check agreement(Call call, Hosts expected) {
  return {std::move(call), std::move(expected), {.narrow = 1e-4, .wide = 1e-9}, true};
}

/// Maps `c` over two lanes of the operands in `batched`, a bit for each, and expects what the lanes
/// give one at a time. The second lane has the elements in reverse.
Check mapped(const Call& c, unsigned batched) {
  Call second = c, both = c;
  for (std::size_t k = 0; k < c.operands.size(); ++k) {
    if ((batched >> k) % 2 == 0) continue;
    std::vector<Real>& values = second.operands[k].values;
    std::ranges::reverse(values);
    both.operands[k].shape.insert(0, 2);
    both.operands[k].values.insert(both.operands[k].values.end(), values.begin(), values.end());
  }
  both.function = [f = c.function, batched](const Arrays& operands) {
    Arrays lanes;
    for (std::size_t k = 0; k < operands.size(); ++k)
      if ((batched >> k) % 2 == 1) lanes.push_back(operands[k]);
    return vmap([&](const Arrays& lane) {
      Arrays merged = operands;
      for (std::size_t k = 0, next = 0; k < merged.size(); ++k)
        if ((batched >> k) % 2 == 1) merged[k] = lane[next++];
      return f(merged);
    })(lanes);
  };

  Hosts lanes = run_plainly(c);
  const Hosts others = run_plainly(second);
  for (std::size_t k = 0; k < lanes.size(); ++k) {
    lanes[k].shape.insert(0, 2);
    lanes[k].values.insert(lanes[k].values.end(), others[k].values.begin(), others[k].values.end());
  }
  return agreement(both, lanes);
}

Checks batch_checks(const Row& row) {
  const std::vector<Case> cases = row.cases();
  const auto smooth = std::ranges::find_if(cases, &Case::is_smooth);
  const Call c = call_of(row, smooth != cases.end() ? *smooth : cases.front());
  Checks checks{agreement(inside_control_flow(c), run_plainly(c))};
  for (unsigned batched = 1; batched < 1U << c.operands.size(); ++batched)
    checks.push_back(mapped(c, batched));
  return checks;
}

Checks mixed_checks(const Row& row) {
  const Call c = call_of(row, widened(smooth_cases(row).front()));
  const Call first = differentiated(c), looped = inside_control_flow(c);
  const Hosts slope = run_plainly(pulled_back(c)), curvature = run_plainly(pulled_back(first));
  return {agreement(pushed_forward(c), slope),
          agreement(pushed_forward(first), curvature),
          agreement(differentiated(pushed_forward(c)), run_plainly(differentiated(pulled_back(c)))),
          agreement(pushed_forward(pushed_forward(c)), run_plainly(pulled_back(pulled_back(c)))),
          agreement(pushed_forward(looped), slope),
          agreement(pulled_back(differentiated(looped)), curvature),
          mapped(first, (1U << c.operands.size()) - 1)};
}

// Named sizes.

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

// Halves.

/// The first f32 case in a half, against f32 on the same rounded operands.
Checks half_checks(const Row& row, DType half) {
  const std::vector<Case> cases = row.cases();
  const auto narrow = std::ranges::find_if(cases, [](const Case& c) {
    return c.is_smooth && !c.operands.empty() && c.operands[0].dtype == f32;
  });
  if (narrow == cases.end()) return {};
  Call wide = call_of(row, *narrow), in_halves = wide;
  for (Host& x : wide.operands)
    if (x.dtype == f32) x = to_host(to_array(x).astype(half).astype(f32));
  in_halves.function = [f = wide.function, half](Arrays operands) {
    for (Array& x : operands)
      if (x.dtype() == f32) x = x.astype(half);
    const Array y = f(operands)[0];
    return Arrays{y.dtype() == half ? y.astype(f32) : y};
  };
  return {{in_halves, run_plainly(wide), {.narrow = half == f16 ? 0x1p-7 : 0x1p-4}, true}};
}

std::vector<std::pair<Made, std::vector<Row> (*)()>>& sources() {
  static std::vector<std::pair<Made, std::vector<Row> (*)()>> all;
  return all;
}

std::vector<Row> rows_made(Made wanted) {
  std::vector<Row> all;
  for (const auto& [made, rows] : sources())
    if (made == wanted) std::ranges::move(rows(), std::back_inserter(all));
  return all;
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

// A GPU's compiler takes long to start, so there several rows share a program.

constexpr std::size_t rows_together = 8;

struct Group {
  Made made;
  std::size_t first;
};
void PrintTo(const Group& group, std::ostream* out) { *out << "rows from " << group.first; }

std::vector<Group> groups_made(Made made) {
  std::vector<Group> groups;
  for (std::size_t first = 0, count = rows_made(made).size(); first < count; first += rows_together)
    groups.push_back({made, first});
  return groups;
}

class OnGpu : public testing::TestWithParam<Group> {
 protected:
  void SetUp() override {
    if (!is_on_gpu()) GTEST_SKIP() << "COTAN_TEST_DEVICE names no GPU";
  }

  static Checks of_each_row(const std::function<Checks(const Row&)>& checks_of) {
    const auto [made, first] = GetParam();
    const std::vector<Row> rows = rows_made(made);
    Checks all;
    for (std::size_t i = first; i < std::min(first + rows_together, rows.size()); ++i)
      for (Check& check : checks_of(rows[i]))
        all.emplace_back(std::move(check)).about = rows[i].name;
    return all;
  }
};

TEST_P(OnGpu, Values) {
  expect(jit_native, of_each_row([](const Row& row) {
           Checks checks = value_checks(row, true);
           if (GetParam().made == Made::by_composition && !is_thorough()) checks.resize(1);
           return checks;
         }));
}

TEST_P(OnGpu, GradAndVmap) {
  expect(jit_native, of_each_row([](const Row& row) {
           Checks checks = batch_checks(row);
           std::vector<Case> smooth = smooth_cases(row);
           if (!is_thorough()) {
             checks = {checks.back()};
             smooth.resize(std::min<std::size_t>(smooth.size(), 1));
           }
           for (Check& check : derivative_checks(row, smooth, 1))
             checks.push_back(std::move(check));
           return checks;
         }));
}

TEST_P(OnGpu, EveryMixOfTransforms) {
  if (!is_thorough()) GTEST_SKIP() << "COTAN_TEST_THOROUGH is not set";
  expect(jit_native, of_each_row([](const Row& row) {
           return smooth_cases(row).empty() ? Checks() : mixed_checks(row);
         }));
}

// Only the operands say where these are to run.
TEST_P(OnGpu, EagerOpsStayOnTheirOperandsDevice) {
  expect(eager_native,
         of_each_row([](const Row& row) { return Checks{value_checks(row, true).front()}; }));
}

#define INSTANTIATE_TABLE(prefix, made)                                                        \
  INSTANTIATE_TEST_SUITE_P(prefix, OnGpu, testing::ValuesIn(groups_made(made)));               \
  INSTANTIATE_TEST_SUITE_P(prefix, Values, testing::ValuesIn(rows_made(made)),                 \
                           testing::PrintToStringParamName());                                 \
  INSTANTIATE_TEST_SUITE_P(prefix, Slopes, testing::ValuesIn(differentiable(rows_made(made))), \
                           testing::PrintToStringParamName())

INSTANTIATE_TABLE(Ops, Made::with_primitives);
INSTANTIATE_TABLE(Compositions, Made::by_composition);

}  // namespace

Rows::Rows(Made made, std::vector<Row> (*rows)()) { sources().emplace_back(made, rows); }

}  // namespace cotan::test
