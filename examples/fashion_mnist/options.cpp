#include "options.hpp"

#include <fmt/core.h>

#include <charconv>

namespace fashion_mnist {
namespace {

bool parse_count(std::string_view text, int& count) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  return error == std::errc() && end == text.data() + text.size() && count > 0;
}

}  // namespace

std::optional<Options> parse_options(std::span<const std::string_view> arguments) {
  Options options;
  bool has_folder = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    const bool has_next = i + 1 < arguments.size();
    if (argument == "--device" && has_next) {
      options.device = arguments[++i];
    } else if (argument == "--epochs" && has_next) {
      if (!parse_count(arguments[++i], options.epoch_count)) return {};
    } else if (!argument.starts_with('-') && !has_folder) {
      options.folder = argument;
      has_folder = true;
    } else {
      return {};
    }
  }
  return options;
}

std::string usage() {
  const Options defaults;
  return fmt::format(
      "Usage: fashion_mnist [--device DEVICE] [--epochs N] [FOLDER]\n"
      "  DEVICE  cpu, cuda, opencl, or one with a number, as in cuda:1 ({})\n"
      "  N       passes over the data, at least 1 ({})\n"
      "  FOLDER  holds the four IDX files, plain or gzipped ({})\n",
      defaults.device, defaults.epoch_count, defaults.folder.string());
}

}  // namespace fashion_mnist
