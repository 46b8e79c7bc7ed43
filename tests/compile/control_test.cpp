// Loops and branches must agree with plain C++ ones, and must not copy what they can update. For a
// longer run, or to repeat one program:
//   COTAN_TEST_PROGRAMS=5000 COTAN_TEST_SEED=1000 compile_tests --gtest_filter='RandomControl.*'
#include "compile/random_control.hpp"
#include "support/inspect.hpp"
#include "support/setting.hpp"

#include <set>

namespace cotan::test {
namespace {

using detail::EngineChoice;

void expect_close(const Arrays& actual, const Arrays& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    EXPECT_TRUE(matches(to_host(actual[i]), to_host(expected[i]), {.wide = 1e-9, .floor = 1}))
        << "array " << i;
}

Arrays copies_of(const Arrays& arrays) {
  Arrays copies;
  for (const Array& x : arrays) copies.push_back(to_array(to_host(x)));
  return copies;
}

// The functions below take a state and then a count.
Arrays state_of(const Arrays& inputs) { return {inputs.begin(), inputs.end() - 1}; }
Arrays with_count(Arrays state, const Array& count) {
  state.push_back(count);
  return state;
}

// It ignores one result, whose cotangent is then a symbolic zero.
Function gradient_of(const Function& f, std::uint64_t seed) {
  return [=](const Arrays& inputs) {
    const auto loss = [&](const Arrays& state) {
      const Arrays results = f(with_count(state, inputs.back()));
      Array total = 0.0;
      for (std::size_t i = 0; i < results.size(); ++i)
        if (i != seed % 7) total = total + sum(sin(results[i] + wave(results[i].shape(), 2, f64)));
      return total;
    };
    return gradients(loss, state_of(inputs));
  };
}

Function tangent_of(const Function& f) {
  return [=](const Arrays& inputs) {
    const Function of_state = [&](const Arrays& x) { return f(with_count(x, inputs.back())); };
    Arrays direction;
    for (const Array& x : state_of(inputs)) direction.push_back(wave(x.shape(), 5, f64));
    return jvp(of_state, state_of(inputs), direction).second;
  };
}

constexpr int lanes = 3;

// The lanes share the inputs that `seed` picks, for which each takes the first lane's.
Function lanes_of(const Function& f, std::uint64_t seed, ControlStyle style) {
  return [=](const Arrays& inputs) {
    const Function lane = [&](Arrays own) {
      for (std::size_t i = 0; i < own.size(); ++i)
        if ((seed * 0x9e3779b97f4a7c15 >> (60 - 2 * i)) % 4 < (i + 1 < own.size() ? 2 : 1))
          own[i] = inputs[i](0);
      return f(own);
    };
    if (style == ControlStyle::recorded) return vmap(lane)(inputs);
    std::vector<Arrays> columns(inputs.size() - 1);
    for (int k = 0; k < lanes; ++k) {
      Arrays own;
      for (const Array& x : inputs) own.push_back(x(k));
      const Arrays results = lane(own);
      for (std::size_t i = 0; i < results.size(); ++i) columns[i].push_back(results[i]);
    }
    Arrays stacked;
    for (const Arrays& column : columns) stacked.push_back(stack(column));
    return stacked;
  };
}

// Innermost first: g is grad, j is jvp and v is vmap.
constexpr std::string_view stacks[] = {"",   "g",  "j",  "v",  "",    "g",  "gv",
                                       "vg", "gj", "gg", "jg", "gvg", "ggv"};

Function transformed(std::uint64_t seed, std::string_view transforms, ControlStyle style) {
  Function f = [=](const Arrays& inputs) {
    return run_control_program(seed, style, state_of(inputs), inputs.back());
  };
  for (const char transform : transforms)
    f = transform == 'g'   ? gradient_of(f, seed)
        : transform == 'j' ? tangent_of(f)
                           : lanes_of(f, seed, style);
  return f;
}

Arrays inputs_for(std::string_view transforms, int count) {
  if (transforms.find('v') == std::string_view::npos)
    return with_count(control_state(count), scalar(count));
  Arrays state;
  for (const Array& x : control_state(0))
    state.push_back(stack(Arrays{x, sin(3 * x + count), cos(5 * x)}));
  return with_count(state, arange(lanes) + count);
}

void check_control(std::uint64_t seed) {
  const std::string_view transforms = stacks[seed % std::size(stacks)];
  SCOPED_TRACE("transforms: " + std::string(transforms));
  const Function plain = transformed(seed, transforms, ControlStyle::plain);
  const Function recorded = transformed(seed, transforms, ControlStyle::recorded);
  const Arrays inputs[] = {inputs_for(transforms, 1), inputs_for(transforms, 2 + seed % 3)};
  const Arrays expected[] = {eager_interpreted.run(plain, inputs[0]),
                             eager_interpreted.run(plain, inputs[1])};
  {
    SCOPED_TRACE("eager");
    expect_close(eager_interpreted.run(recorded, inputs[0]), expected[0]);
  }
  for (const EngineChoice engine : {EngineChoice::interpreter, EngineChoice::native}) {
    SCOPED_TRACE(engine == EngineChoice::native ? "jit, native" : "jit, interpreted");
    const detail::OptionsScope scope({engine});
    const auto jitted = jit(recorded);
    for (int i = 0; i < 2; ++i) {
      Arrays arguments = copies_of(inputs[i]);
      expect_close(jitted(arguments), expected[i]);
      SCOPED_TRACE("with its arguments used again, and moved in");
      expect_close(arguments, inputs[i]);
      expect_close(jitted(std::move(arguments)), expected[i]);
    }
  }
}

TEST(RandomControl, AgreesWithPlainLoopsAndIfs) {
  const std::uint64_t first = setting("COTAN_TEST_SEED", 0);
  const std::uint64_t count = setting("COTAN_TEST_PROGRAMS", 39);
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("COTAN_TEST_SEED=" + std::to_string(seed));
    EXPECT_NO_THROW(check_control(seed));
  }
}

TEST(OnGpu, RandomControlAgreesWithPlainLoopsAndIfs) {
  if (!is_on_gpu()) GTEST_SKIP() << "COTAN_TEST_DEVICE names no GPU";
  const DefaultDevice on_cpu(cpu());
  const std::uint64_t first = setting("COTAN_TEST_SEED", 0);
  for (std::uint64_t seed = first; seed < first + setting("COTAN_TEST_PROGRAMS", 8); ++seed) {
    const std::string_view transforms = stacks[seed % std::size(stacks)];
    SCOPED_TRACE("COTAN_TEST_SEED=" + std::to_string(seed) +
                 ", transforms: " + std::string(transforms));
    const Arrays inputs = inputs_for(transforms, 2 + seed % 3);
    expect_close(jit_native.run(transformed(seed, transforms, ControlStyle::recorded), inputs),
                 eager_interpreted.run(transformed(seed, transforms, ControlStyle::plain), inputs));
  }
}

// The copies and launches that stand inside a loop.
std::size_t array_work_in_loops(const Function& f, const Arrays& inputs) {
  const detail::loops::Program program = program_of(f, inputs);
  std::set<detail::loops::Id> found;
  program.host.walk(detail::loops::entry_block, [&](auto, const auto& outer) {
    if (outer.op != detail::loops::Op::loop) return;
    program.host.walk(outer.body, [&](auto id, const auto& instr) {
      if (instr.op == detail::loops::Op::copy || instr.op == detail::loops::Op::launch)
        found.insert(id);
    });
  });
  return found.size();
}

using Step = std::function<Array(const Array& i, const Array& x)>;

Array relax(const Array& i, const Array& x) { return x.at(i).set(sin(x(i - 1)) * x(i)); }

Function sweep(const Step& step, const Array& length = {}) {
  return [=](const Arrays& in) {
    return Arrays{fori_loop(1, length.has_value() ? length : in.back(), step, in[0])};
  };
}

void expect_constant_work_per_step(const Step& step) {
  const Arrays inputs{wave({100}, 0, f64), scalar(50)};
  for (const Function& f : {sweep(step), sweep(step, 50)}) {
    EXPECT_EQ(array_work_in_loops(f, inputs), 0U);
    EXPECT_EQ(array_work_in_loops(tangent_of(f), inputs), 0U) << "in its jvp";
    EXPECT_EQ(array_work_in_loops(gradient_of(f, 1), inputs), 0U) << "in its gradient";
  }
}

TEST(IndexedSteps, TouchOnlyTheirElements) { expect_constant_work_per_step(relax); }

TEST(IndexedSteps, TouchOnlyTheirElementsInABranch) {
  expect_constant_work_per_step([](const Array& i, const Array& x) {
    return cond(x(i) > 0, [&] { return relax(i, x); }, [&] { return x; });
  });
}

TEST(IndexedSteps, TouchOnlyTheirElementsInEitherBranch) {
  expect_constant_work_per_step([](const Array& i, const Array& x) {
    return cond(x(i) > 0, [&] { return relax(i, x); }, [&] { return x.at(i - 1).add(x(i)); });
  });
}

TEST(IndexedSteps, TouchOnlyTheirElementsWhenABranchReadsThem) {
  expect_constant_work_per_step([](const Array& i, const Array& x) {
    return x.at(i).set(cond(x(i) > 0, [&] { return sin(x(i - 1)); }, [&] { return x(i) * x(0); }));
  });
}

TEST(IndexedSteps, TouchOnlyTheirElementsInAnInnerLoop) {
  expect_constant_work_per_step(
      [](const Array& i, const Array& x) { return fori_loop(1, i, relax, x); });
}

TEST(IndexedSteps, TouchOnlyTheirElementsWhenAnInnerLoopReadsThem) {
  expect_constant_work_per_step([](const Array& i, const Array& x) {
    const auto add = [&](const Array& j, const Array& total) { return sin(total) * x(j); };
    return x.at(i).set(fori_loop(0, i, add, x(i)));
  });
}

TEST(IndexedSteps, TouchOnlyTheirElementsWhenTheyReadAnOldOneLate) {
  expect_constant_work_per_step([](const Array& i, const Array& x) {
    const Array half_swapped = x.at(i).set(x(i - 1));
    return half_swapped.at(i - 1).set(x(i));
  });
}

TEST(IndexedSteps, TouchOnlyTheirElementsWhenABranchOrALoopReadsOldOnesLate) {
  expect_constant_work_per_step([](const Array& i, const Array& x) {
    const Array next = cond(x(i) > 0, [&] { return relax(i, x); }, [&] { return x; });
    const Array chosen = cond(x(0) > 0, [&] { return x(1) * x(2); }, [&] { return x(3); });
    const auto scale = [&](const Array& j, const Array& product) { return product * x(j); };
    return next.at(0).add(fori_loop(0, 3, scale, chosen));
  });
}

TEST(LoopPrograms, DoNotGrowWithTheTripCount) {
  const auto size = [](int steps) {
    const Arrays inputs{wave({5000}, 0, f64), scalar(0)};
    return program_of(gradient_of(sweep(relax, steps), 1), inputs).host.instrs.size();
  };
  EXPECT_EQ(size(40), size(4000));
}

TEST(LoopPrograms, AWarmGradientOfFixedLengthTakesABufferOnlyForItsResult) {
  const ThreadCount one_thread(1);  // the counters are this thread's
  const auto slope = jit(grad([](const Array& x) { return sum(fori_loop(1, 500, relax, x)); }));
  const Array x = wave({500}, 0, f64), first = slope(x);
  Array second;
  const auto used = counted([&] { second = slope(x); });
  EXPECT_EQ(used.buffers, 1);
  EXPECT_EQ(used.compiles, 0);
  EXPECT_TRUE(array_equal(first, second));
}

// What follows the failure must not trust the tapes and the counts that were never written.
TEST(FailedLoops, ReportTheFirstErrorUnderEveryTransform) {
  const Function nested = sweep([](const Array& i, const Array& x) {
    using Carry = std::pair<Array, Array>;
    const auto step = [](const Carry& c) { return Carry{c.first + 1, relax(c.first, c.second)}; };
    return while_loop([&](const Carry& c) { return c.first < i; }, step, Carry{1, x}).second;
  });
  const Function slope = gradient_of(nested, 1);
  for (const Function& f : {nested, slope, tangent_of(slope), gradient_of(slope, 1)})
    for (const Mode& mode : {eager_interpreted, jit_interpreted, jit_native}) {
      std::string message;
      try {
        mode.run(f, {wave({12}, 0, f64), scalar(40)});
      } catch (const Error& error) {
        message = error.what();
      }
      EXPECT_PRED_FORMAT2(testing::IsSubstring, "index 12", message) << mode.name;
    }
}

// The lanes check their indices in a loop that fails at once, and the gradient adds at all of them.
TEST(FailedLoops, LeaveNoWildIndexBehind) {
  const auto pick = [](const Array& x, const Array& order, const Array& i) {
    return cond(i > 0, [&] { return 2 * x(order(i)); }, [&] { return x(0); });
  };
  const Function slopes = as_function(vmap(grad(pick)));
  const Function dirty_workspace = as_function(OP(matmul(matmul(a, a), a)));
  const Arrays inputs{wave({64, 20}), zeros({64, 20}, i32), arange(64) + 100};
  for (const Mode& mode : {jit_interpreted, jit_native}) {
    mode.run(dirty_workspace, {wave({50, 50}, 0, f64)});
    EXPECT_THROW(mode.run(slopes, inputs), Error) << mode.name;
  }
}

}  // namespace
}  // namespace cotan::test
