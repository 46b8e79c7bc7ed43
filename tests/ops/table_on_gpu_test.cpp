// Every row of the op table, on the GPU that COTAN_TEST_DEVICE names.
#include "ops/checks.hpp"

namespace cotan::test {
namespace {

class OnGpu : public testing::TestWithParam<Group> {
 protected:
  void SetUp() override {
    if (!is_on_gpu()) GTEST_SKIP() << "COTAN_TEST_DEVICE names no GPU";
  }
};

TEST_P(OnGpu, Values) {
  expect(jit_native, GetParam().of_each_row([](const Row& row) {
    Checks checks = value_checks(row, true);
    if (GetParam().made == Made::by_composition && !is_thorough()) checks.resize(1);
    return checks;
  }));
}

TEST_P(OnGpu, GradAndVmap) { expect(jit_native, GetParam().of_each_row(transform_checks)); }

TEST_P(OnGpu, EveryMixOfTransforms) {
  if (!is_thorough()) GTEST_SKIP() << "COTAN_TEST_THOROUGH is not set";
  expect(jit_native, GetParam().of_each_row([](const Row& row) {
    return smooth_cases(row).empty() ? Checks() : mixed_checks(row);
  }));
}

// Only the operands say where these are to run.
TEST_P(OnGpu, EagerOpsStayOnTheirOperandsDevice) {
  expect(eager_native, GetParam().of_each_row(
                           [](const Row& row) { return Checks{value_checks(row, true).front()}; }));
}

INSTANTIATE_TEST_SUITE_P(Ops, OnGpu, testing::ValuesIn(groups_made(Made::with_primitives)));
INSTANTIATE_TEST_SUITE_P(Compositions, OnGpu, testing::ValuesIn(groups_made(Made::by_composition)));

}  // namespace
}  // namespace cotan::test
