// What cotan asks of the CUDA driver and cuBLAS, as the stand-in counts it.
#include "cuda_stand_in/control.hpp"
#include "support/inspect.hpp"

#include <thread>

namespace cotan::test {
namespace {

class CudaPath : public testing::Test {
 protected:
  void TearDown() override {
    synchronize();
    EXPECT_EQ((stand_in::counts() - start_).violations, 0);
  }

  static stand_in::Counts asked(const std::function<void()>& action) {
    const stand_in::Counts before = stand_in::counts();
    action();
    return stand_in::counts() - before;
  }

  const Device gpu = cuda(0);

 private:
  const stand_in::Counts start_ = stand_in::counts();
};

TEST_F(CudaPath, AWarmTrainingStepOnlyLaunches) {
  const auto loss = [](const Arrays& net, Array x, Array labels) {
    const Array logits = matmul(relu(matmul(x, net[0]) + net[1]), net[2]);
    return -mean(take_along_axis(log_softmax(logits), labels(all, none), 1));
  };
  const auto step = jit([&](const Arrays& net, Array x, Array labels) {
    return tree_map([](Array p, Array g) { return p - 0.1 * g; }, net, grad(loss)(net, x, labels));
  });
  Arrays net = device_put(Arrays{wave({100, 70}) / 8, wave({70}), wave({70, 10}) / 8}, gpu);
  const Array x = wave({80, 100}).to(gpu), labels = (arange(80) % 10).to(gpu);
  net = step(std::move(net), x, labels);
  const stand_in::Counts warm = asked([&] { net = step(std::move(net), x, labels); });
  EXPECT_EQ(warm.host_to_device + warm.device_to_host + warm.device_to_device + warm.memsets, 0);
  EXPECT_EQ(warm.allocations + warm.frees + warm.compiles, 0);
  EXPECT_EQ(warm.products, 4);          // the fifth is shallow, and fused with what follows it
  EXPECT_EQ(warm.synchronizations, 1);  // for the check of the labels
}

TEST_F(CudaPath, LaunchesDoNotWaitUntilAskedTo) {
  const Array x = wave({300}).to(gpu);
  Array y = x + x;
  EXPECT_EQ(asked([&] { y = y + x; }).synchronizations, 0);
  EXPECT_EQ(asked([&] { synchronize(gpu); }).synchronizations, 1);
  EXPECT_TRUE(allclose(y.to(cpu()), 3 * wave({300})));
}

TEST_F(CudaPath, ProductsAreTrueF32UnlessTf32IsAllowed) {
  const Array a = full({70, 70}, 1 + 0x1p-16).to(gpu), b = eye(70).to(gpu);
  const auto corner = [&] { return matmul(a, b).to_vector<double>()[0]; };
  EXPECT_EQ(corner(), 1 + 0x1p-16);
  set_allow_tf32(true);
  EXPECT_EQ(corner(), 1);
  set_allow_tf32(false);
  EXPECT_EQ(corner(), 1 + 0x1p-16);
}

TEST_F(CudaPath, EachDeviceHasItsOwnContextAndArchitectureOnAnyThread) {
  const Array x = wave({300}), first = x.to(cuda(0)), second = first.to(cuda(1));
  std::thread([&] {
    for (const Array& placed : {first, second}) {
      const Array doubled = placed * 2;
      EXPECT_EQ(doubled.device(), placed.device());
      EXPECT_TRUE(array_equal(doubled.to(cpu()), x * 2));
    }
  }).join();
  EXPECT_THROW((void)(first + second), Error);
}

TEST_F(CudaPath, TheCacheIsFreedWhenMemoryRunsOut) {
  constexpr std::int64_t mebibyte = 1 << 20, capacity = 1024 * mebibyte;
  const auto take = [&](std::int64_t mebibytes) {
    return zeros({mebibytes * mebibyte}, u8).to(gpu);
  };
  (void)take(8);
  EXPECT_EQ(asked([&] { (void)take(8); }).allocations, 0);

  cotan_stand_in_set_foreign_memory(0, capacity - cotan_stand_in_memory_in_use(0) - 2 * mebibyte);
  EXPECT_GT(asked([&] { (void)take(9); }).frees, 0);
  try {
    (void)take(64);
    ADD_FAILURE() << "there was no error";
  } catch (const Error& error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "out of memory on cuda:0", error.what());
  }
  EXPECT_EQ(take(4).size(), 4 * mebibyte);
  cotan_stand_in_set_foreign_memory(0, 0);
}

}  // namespace
}  // namespace cotan::test
