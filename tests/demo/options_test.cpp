#include "fashion_mnist/options.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace fashion_mnist {
namespace {

using Arguments = std::vector<std::string_view>;

TEST(Options, ComeInAnyOrder) {
  const Options options =
      parse_options(Arguments{"--epochs", "2", "data", "--device", "cuda:1"}).value();
  EXPECT_EQ(options.epoch_count, 2);
  EXPECT_EQ(options.folder, "data");
  EXPECT_EQ(options.device, "cuda:1");
}

TEST(Options, RefuseWhatTheUsageDoesNotAllow) {
  const Arguments misuses[] = {{"--epochs"},       {"--epochs", "0"}, {"--epochs", "-1"},
                               {"--epochs", "2x"}, {"--epochs", ""},  {"--epochs", "99999999999"},
                               {"--device"},       {"--help"},        {"one", "two"}};
  for (const Arguments& arguments : misuses)
    EXPECT_FALSE(parse_options(arguments).has_value()) << testing::PrintToString(arguments);
}

}  // namespace
}  // namespace fashion_mnist
