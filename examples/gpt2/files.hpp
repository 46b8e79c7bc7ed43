// The text files of a model's folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace gpt2 {

struct Config {
  std::int64_t tokens, positions, width, heads, layers;
  double eps;
};

Config read_config(const std::filesystem::path& folder);
// The spelling of each token, by its number.
std::vector<std::string> read_vocabulary(const std::filesystem::path& folder);
// Each is two spellings with a space between. The first is to be merged first.
std::vector<std::string> read_merges(const std::filesystem::path& folder);

}  // namespace gpt2
