// What the GPU tests share. Expected values come from the CPU, which has references of its own.
#pragma once

#include "support/inspect.hpp"

namespace cotan::test {

/// Its tests have the CPU as their default device, and skip unless COTAN_TEST_DEVICE names a GPU.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_on_gpu()) GTEST_SKIP() << "COTAN_TEST_DEVICE names no GPU";
  }

  /// Expects the same results on both devices under jit. Gives what a warm call on the GPU does.
  detail::Counters expect_same(const Function& f, const Arrays& inputs,
                               Location location = Location::current()) const;
  /// The same for each of several calls, which share one program.
  void expect_same_for_each(const Op& op, const std::vector<Arrays>& calls,
                            Location location = Location::current()) const;
  void expect_close(const Arrays& on_gpu, const Arrays& on_cpu) const;

  const Device gpu = test_device();

 private:
  const DefaultDevice on_cpu_{cpu()};
};

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

#define EXPECT_ERROR(expression, part) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error_of([&] { (void)(expression); }))

}  // namespace cotan::test
