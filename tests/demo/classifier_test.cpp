#include "fashion_mnist/classifier.hpp"

#include <cotan/cotan.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

namespace fashion_mnist {
namespace {

namespace ct = cotan;

// Fewer examples than a batch holds. Each class lights pixels of its own.
Examples stripes() {
  const ct::Array labels = ct::arange(class_count);
  const ct::Array lit = labels(ct::all, ct::none) == ct::arange(pixel_count) % class_count;
  return {ct::where(lit, 255, 0).astype(ct::u8), labels};
}

TEST(Classifier, LearnsASmallSetAndLogsOnePlainLineAnEpoch) {
  constexpr int epoch_count = 10;
  std::ostringstream log;

  EXPECT_NEAR(accuracy(train(stripes(), epoch_count, log), stripes()), 1, 1e-6);
  EXPECT_EQ(std::ranges::count(log.str(), '\n'), epoch_count);
  EXPECT_EQ(std::ranges::count(log.str(), '\r'), 0);
}

}  // namespace
}  // namespace fashion_mnist
