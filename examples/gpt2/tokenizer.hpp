// GPT-2's byte-pair encoding: text is cut into words, and the bytes of each are merged in pairs.
#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

namespace gpt2 {

class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& folder);

  // `text` is UTF-8. All of it is plain text, even "<|endoftext|>".
  [[nodiscard]] std::vector<int> encode(std::string_view text) const;
  // Its bytes, which may be only part of a character.
  [[nodiscard]] std::string decode(int token) const;
  [[nodiscard]] int end_of_text() const { return number_of("<|endoftext|>"); }

 private:
  [[nodiscard]] int number_of(const std::string& spelling) const;
  [[nodiscard]] std::vector<std::string> merged(std::string_view word) const;

  std::vector<std::string> spellings_;
  std::unordered_map<std::string, int> numbers_, merge_ranks_;
};

}  // namespace gpt2
