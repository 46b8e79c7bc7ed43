// The command line.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace fashion_mnist {

struct Options {
  std::filesystem::path folder = "/usr/share/datasets/fashion-mnist";
  std::string device = "cpu";
  int epoch_count = 10;
};

// Nothing, if the arguments do not fit the usage.
std::optional<Options> parse_options(std::span<const std::string_view> arguments);

std::string usage();

}  // namespace fashion_mnist
