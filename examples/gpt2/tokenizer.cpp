#include "tokenizer.hpp"

#include "files.hpp"

#include <cotan/error.hpp>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <climits>
#include <memory>

namespace gpt2 {
namespace {

// The files spell each byte as one visible character: itself in Latin-1, or else one from U+0100.
const std::vector<std::string>& byte_spellings() {
  static const std::vector<std::string> all = [] {
    std::vector<std::string> spellings;
    for (int byte = 0, next_spare = 0x100; byte < 256; ++byte) {
      const bool is_visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      const int code = is_visible ? byte : next_spare++;
      spellings.push_back(code < 0x80
                              ? std::string{char(code)}
                              : std::string{char(0xc0 | code >> 6), char(0x80 | (code & 0x3f))});
    }
    return spellings;
  }();
  return all;
}

// A word is a contraction, or a run of one class of characters with the space before it.
std::vector<std::string_view> words_in(std::string_view text) {
  constexpr const char* word =
      R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";
  int code = 0;
  PCRE2_SIZE place = 0;
  const std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> pattern(
      pcre2_compile(PCRE2_SPTR(word), PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_UCP, &code, &place,
                    nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);

  std::vector<std::string_view> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size()) {
    const std::uint32_t options = PCRE2_ANCHORED | (start > 0 ? PCRE2_NO_UTF_CHECK : 0);
    if (pcre2_match(pattern.get(), PCRE2_SPTR(text.data()), text.size(), start, options,
                    match.get(), nullptr) < 0)
      throw cotan::Error("the text is not valid UTF-8");
    words.push_back(text.substr(start, pcre2_get_ovector_pointer(match.get())[1] - start));
  }
  return words;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& folder) : spellings_(read_vocabulary(folder)) {
  for (const std::string& spelling : spellings_) numbers_.emplace(spelling, numbers_.size());
  for (const std::string& merge : read_merges(folder))
    merge_ranks_.emplace(merge, merge_ranks_.size());
}

int Tokenizer::number_of(const std::string& spelling) const {
  const auto found = numbers_.find(spelling);
  if (found == numbers_.end()) throw cotan::Error("vocab.json lacks the token " + spelling);
  return found->second;
}

std::vector<std::string> Tokenizer::merged(std::string_view word) const {
  std::vector<std::string> parts;
  for (const unsigned char byte : word) parts.push_back(byte_spellings()[byte]);
  const auto rank_at = [&](std::size_t i) {
    const auto found = i + 1 < parts.size() ? merge_ranks_.find(parts[i] + ' ' + parts[i + 1])
                                            : merge_ranks_.end();
    return found != merge_ranks_.end() ? found->second : INT_MAX;
  };
  std::vector<int> ranks;  // of each part with the next
  for (std::size_t i = 0; i < parts.size(); ++i) ranks.push_back(rank_at(i));
  while (true) {
    const auto first = std::ranges::min_element(ranks) - ranks.begin();
    if (ranks[first] == INT_MAX) return parts;
    parts[first] += parts[first + 1];
    parts.erase(parts.begin() + first + 1);
    ranks.erase(ranks.begin() + first + 1);
    ranks[first] = rank_at(first);
    if (first > 0) ranks[first - 1] = rank_at(first - 1);
  }
}

std::vector<int> Tokenizer::encode(std::string_view text) const {
  std::vector<int> tokens;
  for (const std::string_view word : words_in(text))
    for (const std::string& part : merged(word)) tokens.push_back(number_of(part));
  return tokens;
}

std::string Tokenizer::decode(int token) const {
  if (token < 0 || token >= std::ssize(spellings_))
    throw cotan::Error("vocab.json has no token " + std::to_string(token));
  std::string bytes;
  for (std::string_view rest = spellings_[token]; !rest.empty();) {
    const auto found = std::ranges::find_if(
        byte_spellings(), [&](const std::string& one) { return rest.starts_with(one); });
    if (found == byte_spellings().end())
      throw cotan::Error("vocab.json misspells " + spellings_[token]);
    bytes += static_cast<char>(found - byte_spellings().begin());
    rest.remove_prefix(found->size());
  }
  return bytes;
}

}  // namespace gpt2
