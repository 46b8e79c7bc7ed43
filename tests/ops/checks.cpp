#include "ops/checks.hpp"

#include <algorithm>
#include <cmath>

namespace cotan::test {
namespace {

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

Real largest_finite(const Host& x) {
  Real largest = 0;
  for (const Real value : x.values)
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  return largest;
}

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

/// Uneven numbers between -1 and 1, in an array of this shape.
Host noise(DType dtype, const Shape& shape, std::size_t stream) {
  Host x = filled(shape, 0, dtype);
  for (std::size_t i = 0; i < x.values.size(); ++i)
    x.values[i] = (scattered(i, stream) - 2046.5L) / 2048;
  return x;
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

}  // namespace

Call call_of(const Row& row, const Case& c) {
  const bool wide = itemsize(c.dtype) == 8;
  const auto function = [op = row.op, wide](const Arrays& operands) {
    const DefaultDtypes defaults(wide ? f64 : f32, wide ? i64 : i32);
    return Arrays{call(op, operands)};
  };
  return {function, c.operands};
}

Array loss(const Arrays& outputs) {
  Array total = 0.0;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const Array& y = outputs[k];
    total += sum(y * (to_array(noise(y.dtype(), y.shape(), 7 + k)) + y * 0.125));
  }
  return total;
}

Hosts run_plainly(const Call& c) { return run_together(eager_interpreted, {c})[0]; }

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

Checks value_checks(const Row& row, bool only_for_compiling) {
  Checks checks;
  for (Case& c : row.cases()) {
    if (only_for_compiling && !c.compile) continue;
    if (c.is_digest) expand_digest(row, c);
    checks.push_back({call_of(row, c), {c.expected}, c.margin});
  }
  return checks;
}

Call differentiated(const Call& c, Array (*objective)(const Arrays&)) {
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

Case widened(Case c) {
  c.dtype = f64;
  for (Host& operand : c.operands)
    if (is_floating(operand.dtype)) operand.dtype = f64;
  return c;
}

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

Check agreement(Call call, Hosts expected) {
  return {std::move(call), std::move(expected), {.narrow = 1e-4, .wide = 1e-9}, true};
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

Rows::Rows(Made made, std::vector<Row> (*rows)()) { sources().emplace_back(made, rows); }

std::vector<Group> groups_made(Made made) {
  std::vector<Group> groups;
  for (std::size_t first = 0, count = rows_made(made).size(); first < count; first += Group::size)
    groups.push_back({made, first});
  return groups;
}

Checks Group::of_each_row(const std::function<Checks(const Row&)>& checks_of) const {
  const std::vector<Row> rows = rows_made(made);
  Checks all;
  for (std::size_t i = first; i < std::min(first + size, rows.size()); ++i)
    for (Check& check : checks_of(rows[i])) all.emplace_back(std::move(check)).about = rows[i].name;
  return all;
}

Checks transform_checks(const Row& row) {
  Checks checks = batch_checks(row);
  std::vector<Case> smooth = smooth_cases(row);
  if (!is_thorough()) {
    checks = {checks.back()};
    smooth.resize(std::min<std::size_t>(smooth.size(), 1));
  }
  for (Check& check : derivative_checks(row, smooth, 1)) checks.push_back(std::move(check));
  return checks;
}

}  // namespace cotan::test
