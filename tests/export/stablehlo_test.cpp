// What the op table does not reach of StableHLO: control flow, checks and refusals.
#include "export/programs.hpp"
#include "io/scratch.hpp"

#include <cotan/linalg.hpp>

namespace cotan::test {
namespace {

class OnXla : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_xla()) GTEST_SKIP() << "COTAN_TEST_PYTHON names no Python with JAX";
  }
};

TEST_F(OnXla, LoopsBranchesAndTheirGradientsMatchEagerOnes) {
  expect_as_eager(on_xla, with_control_flow, {wave({5}, 0, f64)});
}

TEST_F(OnXla, ANetworksGradientMatchesTheEagerOne) {
  expect_as_eager(on_xla, network_gradient, network_inputs());
}

TEST_F(OnXla, TheLastResultSaysThatACheckFailed) {
  const Function pick = as_function(OP(a(b)));
  expect_as_eager(on_xla, pick, {wave({3}), scalar(-3)});
  EXPECT_ERROR(on_xla.run(pick, {wave({3}), scalar(3)}), "last result was false");
}

// jaxlib 0.10 loses it from 4,096 elements on.
TEST_F(OnXla, NanSurvivesALargeMinimumOrMaximum) {
  const Array x = ones({65, 65}, f64).at(0, 3).set(NAN);
  for (const auto op : {OP(max(a)), OP(min(a, 1)(0)), OP(sum(maximum(a, 0.0))),
                        OP(sum(minimum(2.0, a))), OP(sum(hypot(a, 2)))})
    EXPECT_TRUE(std::isnan(on_xla.run(as_function(op), {x})[0].item<double>()));
}

TEST_F(OnXla, InfinityTimesFalseIsNan) {
  const Arrays inputs{full({3}, INFINITY, f32), zeros({3}, bool_)};
  EXPECT_TRUE(std::isnan(on_xla.run(as_function(OP(a * b)), inputs)[0](0).item<double>()));
}

TEST(ToStableHlo, RefusesByNameWhatHasNoCounterpart) {
  const auto refusal = [](const Op& op, const Spec& spec) {
    const auto f = [&](const Array& x) { return call(op, {x}); };
    return message_of([&] { (void)to_stablehlo(make_graph(f, spec)); });
  };
  const Spec matrix{f64, {20, 20}};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "cannot export eigh",
                      refusal(OP(linalg::eigvalsh(a)), matrix));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "cannot export print",
                      refusal(OP(debug::print("{}", a), a), matrix));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, ".returns_ok = true",
                      refusal(OP(a(a(0, 0).astype(i32))), matrix));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "Use scan", refusal(OP(with_tapes({a})[0]), matrix));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "fixed sizes",
                      refusal(OP(a), {f64, {Dim::named("n")}}));
}

}  // namespace
}  // namespace cotan::test
