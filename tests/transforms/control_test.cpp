// What is particular to branches and loops: their forms, weak types, memory and bad input.
#include "ops/tape.hpp"
#include "transforms/checks.hpp"

#include <functional>

namespace {

using Pair = std::pair<Array, Array>;
using Function = std::function<Array(const Array&)>;

struct State {
  Array position, steps;
};

Array same(Array x) { return x; }
Array twice(Array x) { return 2 * x; }
Array add_index(Array i, Array total) { return total + i; }
Pair running_sum(Array total, Array x) { return {total + x, total}; }
Array is_small(Array x) { return x < 100; }

TEST(Branches, TakeOperandsInEveryForm) {
  const auto choose = [](Array i) {
    return ct::stack({ct::cond(i, twice, same, 5), ct::switch_(i, std::make_tuple(same, twice), 5),
                      ct::switch_(i, std::vector<Function>{same, twice}, 5),
                      ct::switch_(i, [] { return 5; }, [] { return 10; })});
  };
  for (const int i : {0, 1}) {
    EXPECT_EQ(values(choose(i)), Values(4, 5 + 5 * i));
    EXPECT_EQ(values(ct::jit(choose)(i)), Values(4, 5 + 5 * i));
  }
}

TEST(Branches, WeakResultsTakeTheOthersType) {
  const auto choose = [](Array p) {
    return ct::cond(p, [] { return 1; }, [] { return ct::scalar(2.5, ct::f64); });
  };
  EXPECT_EQ(type_of(choose(true)), "f64{}");
  EXPECT_EQ(type_of(ct::jit(choose)(true)), "f64{}");
}

TEST(Loops, AWeakCarryTakesItsBodysType) {
  const Array wide = ct::scalar(0.5, ct::f64);
  const auto shift = [&](Array, Pair p) { return Pair{p.second, p.second + wide}; };
  for (const int steps : {0, 3}) {
    const Pair last = ct::fori_loop(0, steps, shift, std::pair{0, 0});
    EXPECT_EQ(type_of(last.first), "f64{}");
    EXPECT_EQ(value(last.second), 0.5 * steps);
  }
  EXPECT_EQ(type_of(ct::fori_loop(0, 3, add_index, ct::scalar(0, ct::i8))), "i8{}");
  EXPECT_EQ(type_of(ct::fori_loop(0, ct::scalar(3, ct::i16), add_index, 0)), "i16{}");
}

TEST(Loops, ForiCountsBetweenKnownOrTracedBounds) {
  for (const bool checkpoint : {false, true}) {
    const auto total = [=](Array low, Array high) {
      return ct::fori_loop(low, high, add_index, 0, {.checkpoint = checkpoint});
    };
    const auto jitted = ct::jit(total);
    for (const int high : {-5, -2, -1, 2, 9, 14}) {
      const double expected = high <= -2 ? 0 : high * (high - 1) / 2 - 3;
      EXPECT_EQ(value(total(-2, high)), expected);
      EXPECT_EQ(value(jitted(-2, high)), expected);
    }
  }
}

TEST(Loops, WhileStopsAtMaxSteps) {
  for (const bool checkpoint : {false, true}) {
    const auto run = ct::jit([=](Array limit) {
      return ct::while_loop(is_small, twice, 1, {.max_steps = limit, .checkpoint = checkpoint});
    });
    for (int limit = 0; limit < 10; ++limit) EXPECT_EQ(value(run(limit)), 1 << std::min(limit, 7));
    EXPECT_EQ(value(ct::while_loop(is_small, twice, 200, {.checkpoint = checkpoint})), 200);
  }
}

TEST(Loops, ScanInEveryForm) {
  const auto [total, before] = ct::scan(running_sum, 0, Values{1, 2, 4}, {.reverse = true});
  EXPECT_EQ(value(total), 7);
  EXPECT_EQ(values(before), Values({6, 4, 0}));
  const Array powers = ct::scan([](Array c) { return Pair{2 * c, c}; }, 1, {.length = 3}).second;
  EXPECT_EQ(type_of(powers), "i32{3}");
  EXPECT_EQ(values(powers), Values({1, 2, 4}));
  EXPECT_EQ(type_of(ct::scan(running_sum, ct::ones({2}), ct::ones({0, 2})).second), "f32{0,2}");
}

std::int64_t largest_array(const ct::detail::Graph& graph) {
  std::int64_t largest = 0;
  for (const ct::detail::Node& node : graph.nodes) {
    for (std::size_t i = 0; i < node.result_count; ++i)
      largest = std::max(largest, graph.spec(node.result_at(i)).shape.count().value());
    for (const ct::detail::Region& region : graph.params_of(node).regions)
      largest = std::max(largest, largest_array(*region));
  }
  return largest;
}

Array drift(Array, Array x) { return x + 1e-4 * ct::sin(x); }

TEST(Checkpoint, AFixedLoopKeepsTheSquareRootOfItsLength) {
  const auto largest = [](int steps, bool checkpoint) {
    const auto gradient = ct::grad([=](Array x) {
      return ct::sum(ct::fori_loop(0, steps, drift, x, {.checkpoint = checkpoint}));
    });
    const ct::Spec input{ct::f32, {8}};
    const auto traced = [&](std::span<const Array> x) {
      return ct::detail::Arrays{gradient(x[0])};
    };
    return largest_array(ct::detail::trace_function({&input, 1}, traced).graph);
  };
  EXPECT_EQ(largest(10'000, false), 8 * 10'000);
  EXPECT_EQ(largest(10'000, true), 8 * 100);
  EXPECT_EQ(largest(1'000'000, true), 8 * 1000);
}

TEST(Checkpoint, ATapeThatDoesNotFitSuggestsItAndThenFits) {
  const auto counted = [](Array x, Array steps, bool checkpoint) {
    return ct::sum(ct::fori_loop(0, steps, drift, x, {.checkpoint = checkpoint}));
  };
  const auto conditional = [](Array x, Array steps, bool checkpoint) {
    const auto step = [](State s) { return State{drift(0, s.position), s.steps + 1}; };
    return ct::sum(ct::while_loop([&](State s) { return s.steps < steps; }, step, State{x, 0},
                                  {.checkpoint = checkpoint})
                       .position);
  };
  const Array x = ct::ones({32}, ct::f64);
  for (const auto f : {+counted, +conditional}) {
    const auto gradient = ct::jit(ct::grad(f));
    const Array expected = gradient(x, 10'000, false);  // 2.5 MB of tape
    const std::size_t limit = ct::detail::tape_byte_limit().exchange(300'000);
    EXPECT_ERROR(gradient(x, 10'000, false), "checkpoint");
    EXPECT_ERROR(gradient(x, 10'000, false), "max_steps");
    EXPECT_EQ(error_of([&] { EXPECT_TRUE(ct::allclose(gradient(x, 10'000, true), expected)); }),
              "no error");
    ct::detail::tape_byte_limit() = limit;
  }
}

TEST(Control, BadInputNamesTheLeafAndTheLine) {
  const Array x = ct::ones({2});
  const auto spread = [&](Array, State s) { return State{s.position, s.steps * x}; };
  const auto append = [](Array, std::vector<Array> list) { return list.push_back(1), list; };
  const auto wide = [&] { return State{x, x}; };
  const auto narrow = [&] { return State{x, 1}; };
  EXPECT_ERROR_HERE(ct::fori_loop(0, 2, spread, State{x, 0}), "the carry.steps goes in as");
  EXPECT_ERROR_HERE(ct::fori_loop(0, 2, append, std::vector{x}), "the next carry has size 2");
  EXPECT_ERROR_HERE(ct::fori_loop(0, 2.5, add_index, 0), "integer scalar as its upper bound");
  EXPECT_ERROR_HERE(ct::scan(running_sum, ct::scalar(0), x), "i32{} and comes out as f32{}");
  EXPECT_ERROR_HERE(ct::scan(running_sum, 0, x, {.length = 3}), "2 in xs, which is f32{2}");
  EXPECT_ERROR_HERE(ct::scan(running_sum, 0, 1.0), "first axis");
  EXPECT_ERROR_HERE(ct::while_loop(is_small, twice, x), "bool scalar, not bool{2}");
  EXPECT_ERROR_HERE(ct::while_loop(is_small, twice, 1, {.max_steps = -1}), "max_steps");
  EXPECT_ERROR_HERE(ct::cond(true, wide, narrow), "the false branch's result.steps");
  EXPECT_ERROR_HERE(ct::cond(x > 0, wide, wide), "scalar predicate");
  EXPECT_ERROR_HERE(ct::switch_(2, wide, wide), "index 2 is out of range");
  EXPECT_ERROR_HERE(ct::jit([&](Array i) { return ct::switch_(i, wide, wide); })(-1), "index -1");
}

TEST(Control, AnEscapedValueIsAnError) {
  Array escaped;
  (void)ct::fori_loop(0, 2, [&](Array, Array c) { return escaped = c + 1; }, 0.0);
  EXPECT_ERROR_HERE(escaped + 1, "after its trace ended");
  EXPECT_ERROR_HERE(ct::while_loop(is_small, twice, escaped), "the initial carry, a recorded");
  EXPECT_ERROR_HERE(ct::jit(add_index)(1, escaped), "argument 1, a recorded");
  EXPECT_ERROR_HERE(ct::grad(twice)(escaped), "argument 0, a recorded");
}

TEST(Control, AnExceptionLeavesNoTracingState) {
  const Function thrower = [](Array) -> Array { throw std::out_of_range("mine"); };
  const Function nested = [&](Array x) {
    const auto step = [&](Array y) { return ct::cond(y > 0, ct::checkpoint(thrower), same, y); };
    return ct::while_loop(is_small, step, x);
  };
  const Function rule = ct::custom_jvp(same, [&](Array x, Array) { return Pair{x, thrower(x)}; });
  for (const Function& f : {nested, rule}) {
    EXPECT_THROW((void)ct::vmap(ct::hessian(f))(ct::ones({2})), std::out_of_range);
    EXPECT_FALSE(ct::detail::is_staging());
    EXPECT_EQ(error_of([] { (void)Array().ndim(); }).find("traced by"), std::string::npos);
  }
}

}  // namespace
