// Continues a text with GPT-2, from the files of openai-community/gpt2.
#include "model.hpp"
#include "tokenizer.hpp"

#include <charconv>
#include <iostream>

namespace {

constexpr const char* usage =
    "Usage: gpt2 FOLDER PROMPT [--tokens 50] [--temperature 0.8] [--top-k 40] [--seed 0] [--device "
    "cpu]\n"
    "A temperature of 0 always takes the likeliest token.\n";

struct Options {
  std::int64_t tokens = 50;
  gpt2::Sampling sampling;
  std::string device = "cpu";

  // False if there is no such option, or the value is not one of its.
  bool set(std::string_view name, std::string_view value) {
    const auto parse = [&](auto& number) {
      const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
      return error == std::errc() && end == value.end();
    };
    if (name == "--tokens") return parse(tokens);
    if (name == "--temperature") return parse(sampling.temperature);
    if (name == "--top-k") return parse(sampling.top_k);
    if (name == "--seed") return parse(sampling.seed);
    device = value;
    return name == "--device";
  }
};

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  bool is_valid = argc >= 3 && argc % 2 == 1;
  for (int i = 3; is_valid && i < argc; i += 2) is_valid = options.set(argv[i], argv[i + 1]);
  if (!is_valid) {
    std::cerr << usage;
    return 2;
  }

  cotan::set_default_device(cotan::device_named(options.device));
  const gpt2::Tokenizer tokenizer(argv[1]);
  std::vector<int> prompt = tokenizer.encode(argv[2]);
  if (prompt.empty()) prompt = {tokenizer.end_of_text()};
  const auto model = gpt2::Model::load(argv[1]);

  std::cout << argv[2] << std::flush;
  gpt2::generate(model, prompt, options.tokens, options.sampling, [&](int token) {
    if (token == tokenizer.end_of_text()) return false;
    return static_cast<bool>(std::cout << tokenizer.decode(token) << std::flush);
  });
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
