// Arrays and programs that are made before main, are used after it, or outlive their thread. The
// exit status of this executable is part of the test.
#include "support/modes.hpp"

#include <cotan/linalg.hpp>

#include <thread>

namespace cotan::test {
namespace {

Array doubled_total(Array x) { return sum(matmul(x, x)) * 2; }

const Array early_array = ones({200, 200});
const auto early_function = jit(doubled_total);
const Executable early_program = early_function.compile(early_array);
const double early_total = early_function(early_array).item<double>();
Array late_array;

// Made before most of the statics of cotan and LLVM, and so destroyed after them.
const struct ComputesAfterMain {
  ~ComputesAfterMain() {
    const auto fresh = jit(grad([](Array x) { return sum(exp(linalg::solve(x, x))); }));
    const bool is_right = early_function(early_array).item<double>() == early_total &&
                          amax(abs(fresh(2 * eye(40)))).item<double>() < 1e-4;
    if (!is_right) std::abort();
  }
} computes_after_main;

TEST(Globals, WorkBeforeMain) {
  EXPECT_EQ(early_total, 16e6);
  EXPECT_EQ(early_program.evaluate(Arrays{early_array})[0].item<double>(), 16e6);
  EXPECT_NEAR(linalg::det(eye(40)).item<double>(), 1, 1e-6);
}

TEST(Globals, OutliveTheThreadThatMadeThem) {
  static std::optional<Executable> program;
  static std::function<Array(Array)> pullback;
  std::thread([] {
    late_array = early_array * 2;
    program = jit(doubled_total).compile(Spec{f32, {"n", "n"}});
    const auto halve_to_one = [](Array x) {
      return while_loop([](Array y) { return y > 1; }, [](Array y) { return y / 2; }, x);
    };
    pullback = vjp(halve_to_one, scalar(8.0)).second;
  }).join();
  EXPECT_EQ(program->evaluate(Arrays{late_array})[0].item<double>(), 64e6);
  std::thread([] { EXPECT_EQ(pullback(scalar(1.0)).item<double>(), 0.125); }).join();
}

}  // namespace
}  // namespace cotan::test
