// Running out of memory is an exception, after which everything works as before.
#include "io/scratch.hpp"
#include "reliability/child.hpp"
#include "support/mallocs.hpp"

#include <cotan/export.hpp>

#include <set>

namespace cotan::test {
namespace {

enum Outcome : std::uint8_t { finished, threw, wrong_at_first, wrong_afterwards };

// `task` says whether its result was right. It is tried while hindered, and then freely.
int outcome_of(const std::function<bool()>& task, const std::function<void(bool)>& hinder) {
  Outcome outcome = finished;
  try {
    hinder(true);
    if (!task()) return wrong_at_first;
  } catch (const Error&) {
    outcome = threw;
  } catch (const std::bad_alloc&) {
    outcome = threw;
  }
  hinder(false);
  return task() ? outcome : wrong_afterwards;
}

class OutOfMemory : public InScratchFolder {
 protected:
  void SetUp() override {
    if (!can_count_mallocs()) GTEST_SKIP() << "a sanitizer has its own malloc";
  }

  // Each try has a process of its own, so that it finds every cache as cold as the first did.
  static void fail_each_allocation(const std::function<bool()>& task) {
    const auto fail_at = [&](std::int64_t number) {
      return in_child([&] {
        return outcome_of(task, [&](bool is_on) { fail_malloc_after(is_on ? number : -1); });
      });
    };
    constexpr std::int64_t unit = 256;  // as the count comes back in an exit status
    const std::int64_t count =
        unit * in_child([&] { return int(std::min(mallocs_in(task) / unit + 1, unit - 1)); });
    int throws = 0;
    for (std::int64_t number = 0; number < count; number += is_thorough() ? 1 : count / 200 + 1) {
      const int outcome = fail_at(number);
      ASSERT_TRUE(outcome == finished || outcome == threw)
          << "allocation " << number << " gave " << outcome;
      throws += outcome == threw ? 1 : 0;
    }
    EXPECT_GT(throws, 0);
  }
};

// x + 2x + 3x, summed.
Array loop_total(Array x) {
  const auto add = [&](Array i, Array total) { return total + x * (i + 1); };
  return sum(fori_loop(0, (x(0) * 3).astype(i32), add, zeros_like(x)));
}

TEST_F(OutOfMemory, WhileTracingAndLowering) {
  const detail::OptionsScope interpreted({detail::EngineChoice::interpreter});
  const Array x = array(std::vector<float>(20, 1));
  const auto slope = jit(grad(loop_total));
  fail_each_allocation([&] { return sum(slope(x)).item<int>() == 120 && x(3).item<int>() == 1; });
}

TEST_F(OutOfMemory, WithNamedSizesAndSavedPrograms) {
  const detail::OptionsScope interpreted({detail::EngineChoice::interpreter});
  fail_each_allocation([] {
    const auto steps = [](Array x) { return sum(x(slice(1, none)) - x(slice(0, -1))); };
    const Executable program(deserialize(serialize(make_graph(steps, Spec{f32, {"length"}}))));
    return program.evaluate(Arrays{array({1.0, 2.0, 7.0})})[0].item<int>() == 6;
  });
}

TEST_F(OutOfMemory, InMachineCode) {
  const auto both = [](Array x) { return sum(grad(loop_total)(matmul(x, x)(0) / 100)); };
  const auto program = jit(both).compile(Spec{f32, {100, 100}});
  const std::vector<float> x(10'000, 1);
  fail_each_allocation([&] {
    float total = 0;
    program.run({std::span(x)}, {std::span(&total, 1)});
    return total == 600;
  });
}

TEST_F(OutOfMemory, WhileSavingAndLoading) {
  const Array kept = array(std::vector{1, 2, 3});
  for (const char* name : {"a.npy", "a.npz", "a.safetensors"}) {
    io::save(folder / name, kept);
    fail_each_allocation([&] {
      if (io::load(folder / name).to_vector<int>()[2] != 3) return false;
      io::save(folder / name, kept, {.compress = name == std::string_view("a.npz")});
      return true;
    });
  }
  EXPECT_EQ(count_files(), 3);
  const fs::path table = file_of("a;b\n1,5;caf\xe9\n", "a.csv"),
                 object = file_of(R"({"a": [1.5]})", "a.json");
  fail_each_allocation(
      [&] { return io::load(table, "a").item<double>() == io::load(object).item<double>(); });
}

// LLVM would abort, so a single allocation cannot be made to fail there. A cap is what users meet.
TEST_F(OutOfMemory, UnderACapWhileCompiling) {
  const auto task = [] {
    const auto f = jit([](Array x) { return sum(softmax(matmul(x, x))); });
    return std::abs(f(ones({300, 300})).item<double>() - 300) < 1e-2;
  };
  std::set<int> outcomes;
  for (std::size_t mebibytes = 0; mebibytes < 200;
       mebibytes += is_thorough() ? 1 : 1 + mebibytes / 2)
    outcomes.insert(in_child([&] {
      return outcome_of(task, [&](bool is_on) {
        cap_memory(is_on ? std::optional(mebibytes << 20) : std::nullopt);
      });
    }));
  EXPECT_EQ(outcomes, (std::set<int>{finished, threw}));
}

}  // namespace
}  // namespace cotan::test
