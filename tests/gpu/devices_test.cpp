// Where arrays live, what moves, and what is an error.
#include "gpu/on_gpu.hpp"

#include <algorithm>
#include <thread>

namespace cotan::test {
namespace {

using Devices = OnGpu;
using Numbers = std::vector<double>;

Numbers numbers(const Array& x) { return x.to_vector<double>(); }

TEST_F(Devices, AreListedAndNamed) {
  const std::vector<Device> all = devices();
  EXPECT_EQ(all[0], cpu());
  EXPECT_EQ(std::ranges::count(all, gpu), 1);
  for (const Device device : all) EXPECT_EQ(device_named(to_string(device)), device);
  EXPECT_EQ(gpu, gpu.kind() == DeviceKind::cuda ? cuda(gpu.index()) : opencl(gpu.index()));
  EXPECT_FALSE(gpu.name().empty());
  EXPECT_EQ(to_string(array({1, 2}).to(gpu)), "[1 2] [" + to_string(gpu) + " i32{2}]");
}

TEST_F(Devices, ArraysOfEveryKindGoThereAndBack) {
  for (const DType dtype : every_dtype)
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{1}, Shape{5, 77}}) {
      const Array x = (wave(shape, 1) * 100).astype(dtype), moved = x.to(gpu),
                  back = moved.to(cpu());
      EXPECT_EQ(moved.device(), gpu);
      EXPECT_EQ(back.device(), cpu());
      EXPECT_TRUE(matches(to_host(moved), to_host(x)));
      EXPECT_TRUE(matches(to_host(back), to_host(x)));
    }
  struct Model {
    Array weights;
    std::optional<Key> key;
  };
  const Model model = device_put(Model{ones({2}), random::key(1)}, gpu);
  EXPECT_EQ(model.key->words.device(), gpu);
  EXPECT_EQ(counted([&] { (void)device_put(model, gpu); }).transfers, 0);
}

TEST_F(Devices, TheDefaultIsScopedToAThread) {
  {
    const DefaultDevice scope(gpu);
    for (const Array& x : {zeros({3}), arange(3), array({1, 2}), random::key(0).words})
      EXPECT_EQ(x.device(), gpu);
    EXPECT_EQ(jit([] { return ones({3}); })().device(), gpu);
    EXPECT_EQ((scalar(2.0) * 3).device(), cpu());
    set_default_device(cpu());
    std::thread([] { EXPECT_EQ(zeros({3}).device(), cpu()); }).join();
    set_default_device(gpu);
  }
  EXPECT_EQ(zeros({3}).device(), cpu());
}

TEST_F(Devices, ScalarsGoWithAnyDeviceAndCostNoCopy) {
  const Array x = array({1.0, 2.0}).to(gpu), total = sum(x);
  const auto scale = jit([](Array a, Array rate) { return a * rate; });
  Array scaled, eager;
  EXPECT_EQ(counted([&] { scaled = scale(x, 3.0), eager = x * scalar(2.0); }).transfers, 0);
  EXPECT_EQ(numbers(scaled), (Numbers{3, 6}));
  EXPECT_EQ(numbers(eager), (Numbers{2, 4}));
  EXPECT_EQ(numbers(scale(x, total)), (Numbers{3, 6}));
  EXPECT_EQ(numbers(stack({total, scalar(5.0)})), (Numbers{3, 5}));
  EXPECT_EQ((ones({2}) * total).device(), cpu());
  EXPECT_EQ(numbers(x({1, 0})), (Numbers{2, 1}));
}

TEST_F(Devices, ATransformMakesArraysWhereItsArgumentsAre) {
  const auto f = [](Array x) { return sum(square(x * array({1.0, 2.0}) + ones({2}))); };
  const Array x = array({1.0, 2.0}), rows = stack({x, 2 * x});
  const auto each = [&](const Array& at, const Array& batch) {
    return Arrays{jit(f)(at), grad(f)(at), vmap(f)(batch), jvp(f, at, at).second,
                  fori_loop(0, 2, [&](Array, Array y) { return y + f(y); }, at)};
  };
  expect_close(each(x.to(gpu), rows.to(gpu)), each(x, rows));

  // Here only a capture says where.
  const Array weights = x.to(gpu);
  const auto g = [&](Array rate) { return sum(rate * weights); };
  EXPECT_EQ(numbers(grad(g)(2.0)), Numbers{3});
  const auto literal = jit([&](Array rate) { return rate * weights * array({1.0, 10.0}); });
  EXPECT_EQ(numbers(literal(2.0)), (Numbers{2, 40}));
  EXPECT_EQ(counted([&] { (void)literal(3.0); }).transfers, 0);
}

TEST_F(Devices, AGradientFlowsBackThroughAMove) {
  const Array slope = grad([&](Array x) { return sum(square(x.to(gpu))); })(array({1.0, 2.0}));
  EXPECT_EQ(slope.device(), cpu());
  EXPECT_EQ(numbers(slope), (Numbers{2, 4}));
  EXPECT_ERROR(jit([&](Array x) { return x.to(gpu); })(ones({2})), "runs on one device");
  EXPECT_EQ(numbers(jit([&](Array x) { return x.to(gpu); })(ones({2}).to(gpu))), (Numbers{1, 1}));
}

TEST_F(Devices, EachPartOfAGradientIsComputedWhereItsValueWas) {
  const auto f = [&](Array here, Array there) {
    return sum(square(here(slice(1, none)))) + sum(square(there(slice(1, none)))).to(cpu());
  };
  const auto [here, there] = grad<0, 1>(f)(array({1.0, 2.0}), array({3.0, 4.0}).to(gpu));
  EXPECT_EQ(here.device(), cpu());
  EXPECT_EQ(there.device(), gpu);
  EXPECT_EQ(numbers(here), (Numbers{0, 4}));
  EXPECT_EQ(numbers(there), (Numbers{0, 8}));
}

TEST_F(Devices, ChecksAndDrawsFollowTheirArguments) {
  check_grads([](Array x) { return sum(x * x * x); }, array({1.0, 2.0}, f64).to(gpu));
  const Key key = random::key(3), moved = device_put(key, gpu);
  const Array order = random::permutation(moved, 9);
  EXPECT_EQ(order.device(), gpu);
  EXPECT_EQ(numbers(order), numbers(random::permutation(key, 9)));
}

TEST_F(Devices, ReportTheirMemoryAndGiveBackTheCache) {
  const std::size_t before = memory_use(gpu).in_use, bytes = std::size_t{4} << 20;
  {
    const Array x = zeros({1 << 20}).to(gpu);
    EXPECT_EQ(memory_use(gpu).in_use, before + bytes);
  }
  EXPECT_EQ(memory_use(gpu).in_use, before);
  EXPECT_GE(memory_use(gpu).cached, bytes);
  release_cached_memory(gpu);
  EXPECT_EQ(memory_use(gpu).cached, 0U);
  EXPECT_EQ(memory_use(cpu()).total, 0U);
}

TEST_F(Devices, RunAProgramThatWasCompiledAhead) {
  const Array x = array({1.0, 2.0}).to(gpu);
  const auto compiled = jit([](Array a) { return a * a; }).compile(x);
  EXPECT_EQ(compiled.engine(), Engine::gpu);
  EXPECT_EQ(numbers(compiled(x)), (Numbers{1, 4}));
  EXPECT_ERROR(compiled(ones({2})), "input 0 is on cpu");
  float out[2];
  EXPECT_ERROR(compiled.run({ones({2})}, {out}), "this program is for a GPU");
}

TEST_F(Devices, AWarmTrainingStepCopiesAndAllocatesNothing) {
  const auto loss = [](const Arrays& net, Array x, Array labels) {
    const Array logits = matmul(relu(matmul(x, net[0]) + net[1]), net[2]) + net[3];
    return -mean(take_along_axis(log_softmax(logits), labels(all, none), 1));
  };
  const auto step = jit([&](const Arrays& net, Array x, Array labels, Array rate) {
    return tree_map([&](Array p, Array g) { return p - rate * g; }, net,
                    grad(loss)(net, x, labels));
  });
  Arrays net{wave({70, 33}) / 8, wave({33}), wave({33, 10}) / 8, wave({10})},
      moved = device_put(net, gpu);
  const Array x = wave({65, 70}), labels = arange(65) % 10, x_there = x.to(gpu),
              labels_there = labels.to(gpu);
  for (int i = 0; i < 4; ++i) {
    net = step(std::move(net), x, labels, 0.1 / (i + 1));
    const detail::Counters done =
        counted([&] { moved = step(std::move(moved), x_there, labels_there, 0.1 / (i + 1)); });
    if (i == 0) continue;
    EXPECT_EQ(done.transfers, 0);
    EXPECT_EQ(done.driver_allocations, 0);
    EXPECT_EQ(done.compiles, 0);
    EXPECT_EQ(done.waits, 1);  // for the check of the labels
    EXPECT_LE(done.launches, 14);
  }
  expect_close(moved, net);
}

TEST_F(Devices, AProgramWithoutChecksDoesNotWait) {
  const Array x = wave({300}).to(gpu);
  const detail::Counters done = counted([&] { (void)(x + x); });
  EXPECT_EQ(done.waits + done.transfers, 0);
  synchronize(gpu);
  synchronize();
}

TEST_F(Devices, ThreadsShareOne) {
  const auto pick = jit([](Array x, Array i) { return x(i) * 2; });
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; ++t)
    threads.emplace_back([&, t] {
      const Array x = (arange(50) + t).to(gpu);
      for (int i = 0; i < 20; ++i)
        if (t == 0)
          EXPECT_ERROR(pick(x, full({20}, 50 + i).to(gpu)), "index " + std::to_string(50 + i));
        else
          EXPECT_EQ(numbers(pick(x, full({20}, i).to(gpu))), Numbers(20, 2 * (i + t)));
    });
  for (std::thread& thread : threads) thread.join();
}

TEST_F(Devices, BadInputIsAnErrorAndBothDevicesGoOn) {
  const Array here = ones({3}), there = here.to(gpu);
  const std::string both = "f32{3} is on cpu and f32{3} is on " + to_string(gpu);
  EXPECT_ERROR(here + there, both);
  EXPECT_ERROR(here + there, "devices_test.cpp:" + std::to_string(__LINE__));
  EXPECT_ERROR(jit([](Array a, Array b) { return a + b; })(here, there),
               "is on cpu and argument 1, f32{3}, is on " + to_string(gpu));
  EXPECT_ERROR(jit([&](Array a) { return a + there; })(here),
               "is on cpu and a capture, f32{3}, is on");
  EXPECT_ERROR(cuda(99), "there is no device cuda:99");
  EXPECT_ERROR(opencl(-1), "there is no device opencl:-1");
  for (const char* name : {"", "gpu", "cuda:", "cuda:x", "cuda:0 ", "cpu:1", "opencl:99999999999"})
    EXPECT_ERROR(device_named(name), "names no device");
  EXPECT_ERROR(broadcast_to(there, {Dim(1) * 1'000'000'000'000, 3}),
               "out of memory on " + to_string(gpu));
  EXPECT_ERROR(there(array({0, 1, 3, 2}).to(gpu)), "index 3 is out of range for an axis of size 3");
  EXPECT_ERROR(there(array({0, 1, 3, 2}).to(gpu)), "devices_test.cpp:" + std::to_string(__LINE__));

  EXPECT_EQ(numbers(here + here), Numbers(3, 2));
  EXPECT_EQ(numbers(there(array({0, 1, 2, 2}).to(gpu))), Numbers(4, 1));
}

TEST(NoDriver, IsAnErrorThatSaysWhatToInstall) {
  const auto is_cuda = [](Device device) { return device.kind() == DeviceKind::cuda; };
  if (std::ranges::any_of(devices(), is_cuda)) GTEST_SKIP() << "this machine has a CUDA device";
  EXPECT_ERROR(cuda(), "there is no device cuda:0: ");
  EXPECT_ERROR(cuda(), "NVIDIA");
  const DefaultDevice device(cpu());
  EXPECT_EQ(numbers(ones({2}) * 2), Numbers(2, 2));
}

}  // namespace
}  // namespace cotan::test
