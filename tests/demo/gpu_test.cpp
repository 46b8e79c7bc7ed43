#include "core/counters.hpp"
#include "fashion_mnist/classifier.hpp"
#include "support/device.hpp"

#include <cotan/cotan.hpp>

#include <gtest/gtest.h>

#include <random>
#include <sstream>

namespace fashion_mnist {
namespace {

namespace ct = cotan;

constexpr int steps_in_an_epoch = 4, example_count = 128 * steps_in_an_epoch + 5;

// Dim noise, over which each class lights pixels of its own.
Examples noisy_stripes(ct::Device device) {
  const ct::DefaultDevice scope(device);
  std::minstd_rand noise;
  std::vector<std::uint8_t> pixels;
  std::vector<int> labels;
  for (int i = 0; i < example_count; ++i) {
    labels.push_back(i % class_count);
    for (int j = 0; j < pixel_count; ++j)
      pixels.push_back(noise() % 64 + (j % class_count == labels.back() ? 128 : 0));
  }
  return {ct::array(pixels, {example_count, pixel_count}), ct::array(labels)};
}

Network train_quietly(const Examples& examples, int epoch_count) {
  std::ostringstream log;
  return train(examples, epoch_count, log);
}

class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!ct::test::is_on_gpu()) GTEST_SKIP() << "set COTAN_TEST_DEVICE";
  }

  const ct::Device gpu = ct::test::test_device();
};

TEST_F(OnGpu, TrainingAgreesWithTheCpu) {
  const std::vector expected = ct::tree_leaves(train_quietly(noisy_stripes(ct::cpu()), 1)),
                    found = ct::tree_leaves(train_quietly(noisy_stripes(gpu), 1));

  const ct::DefaultDevice scope(ct::cpu());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    ASSERT_EQ(expected[i].device(), ct::cpu());
    ASSERT_EQ(found[i].device(), gpu);
    // Rounding may put an activation on the other side of relu's kink, which moves a few weights.
    const ct::Array error = ct::abs(found[i].to(ct::cpu()) - expected[i]);
    EXPECT_LT(ct::max(error).item<double>(), 5e-4) << "parameter " << i;
    EXPECT_LT(ct::mean(error).item<double>(), 5e-6) << "parameter " << i;
  }
}

TEST_F(OnGpu, AStepNeitherTransfersNorWaits) {
  const Examples examples = noisy_stripes(gpu);
  const auto stalls_in = [&](int epoch_count) {
    const ct::detail::Counters& counters = ct::detail::counters();
    const std::int64_t before = counters.transfers + counters.waits;
    (void)train_quietly(examples, epoch_count);
    return counters.transfers + counters.waits - before;
  };
  stalls_in(1);
  // An epoch has three of its own: it clears its loss, reads it, and checks its shuffle's indices.
  EXPECT_LT(stalls_in(2) - stalls_in(1), steps_in_an_epoch);
}

}  // namespace
}  // namespace fashion_mnist
