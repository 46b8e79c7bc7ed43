#include "files.hpp"

#include <cotan/error.hpp>

#include <nlohmann/json.hpp>

#include <fstream>

namespace gpt2 {
namespace {

// Whatever goes wrong in `read` names the file.
template <class Read>
auto read_file(const std::filesystem::path& path, Read read) try {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("it does not open");
  return read(file);
} catch (const std::exception& error) {
  throw cotan::Error("cannot read " + path.string() + ": " + error.what());
}

}  // namespace

Config read_config(const std::filesystem::path& folder) {
  return read_file(folder / "config.json", [](std::istream& file) {
    const auto json = nlohmann::json::parse(file);
    if (json.at("model_type") != "gpt2" || json.at("activation_function") != "gelu_new")
      throw std::runtime_error("it is not the configuration of a GPT-2");
    return Config{json.at("vocab_size"), json.at("n_positions"), json.at("n_embd"),
                  json.at("n_head"),     json.at("n_layer"),     json.at("layer_norm_epsilon")};
  });
}

std::vector<std::string> read_vocabulary(const std::filesystem::path& folder) {
  return read_file(folder / "vocab.json", [](std::istream& file) {
    const auto json = nlohmann::json::parse(file);
    std::vector<std::string> spellings(json.size());
    for (const auto& [spelling, number] : json.items()) spellings.at(number) = spelling;
    return spellings;
  });
}

std::vector<std::string> read_merges(const std::filesystem::path& folder) {
  return read_file(folder / "merges.txt", [](std::istream& file) {
    std::vector<std::string> merges;
    for (std::string line; std::getline(file, line);) {
      if (line.ends_with('\r')) line.pop_back();
      if (!line.empty() && !line.starts_with("#version")) merges.push_back(line);
    }
    return merges;
  });
}

}  // namespace gpt2
