// Stan's data: one JSON object of numbers and rectangular lists, with the first index outermost.
#include "libraries/io/columns.hpp"
#include "libraries/io/elements.hpp"
#include "libraries/io/text.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <charconv>

namespace cotan::detail::files {
namespace {

constexpr std::size_t longest_json_name = 1024;  // with those of the objects around it

// Stan and Python write NaN and the infinities bare, which JSON does not allow.
std::string with_words_quoted(std::string_view text) {
  std::string quoted;
  bool is_in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t start = i + (text[i] == '-' || text[i] == '+' ? 1 : 0);
    if (const std::string_view rest = text.substr(start);
        !is_in_string && (rest.starts_with("NaN") || rest.starts_with("Inf"))) {
      const std::size_t end = start + (rest.starts_with("Infinity") ? 8 : 3);
      quoted += fmt::format("\"{}\"", text.substr(i, end - i));
      i = end - 1;
      continue;
    }
    quoted += text[i];
    if (text[i] == '"') is_in_string = !is_in_string;
    if (text[i] == '\\' && i + 1 < text.size()) quoted += text[++i];
  }
  return quoted;
}

// What stopped the parser, which had reached the first byte of `rest`.
std::string mistake(std::string_view before, std::string_view rest, std::string_view token) {
  if (rest.empty()) return "it ends too soon";
  const bool follows_comma =
      before.substr(0, before.find_last_not_of(" \t\r\n") + 1).ends_with(',');
  if (follows_comma && (rest[0] == ']' || rest[0] == '}'))
    return "a comma comes before a closing bracket";
  if (rest[0] == '/' || rest[0] == '#') return "it has a comment";
  if (rest[0] == '\'') return "it has single quotes";
  return "it goes wrong at " +
         in_quotes(token.substr(token.size() - std::min<std::size_t>(token.size(), 20)));
}

class DataParser final : public nlohmann::json::json_sax_t {
 public:
  DataParser(ParsedArchive& archive, std::string_view text) : archive_(archive), text_(text) {}

  bool start_object(std::size_t /*size*/) override {
    if (!counts_.empty())
      refuse("{} is a list of objects, where Stan's data has a list for each field",
             in_quotes(name()));
    if (keys_.size() == most_axes) refuse("its objects are nested more than {} deep", most_axes);
    keys_.emplace_back();
    return true;
  }
  bool key(std::string& text) override {
    keys_.back() = std::move(text);
    if (name().size() > longest_json_name)
      refuse("the name {} has more than {} bytes", in_quotes(name(), 40), longest_json_name);
    return true;
  }
  bool end_object() override { return keys_.pop_back(), true; }

  bool start_array(std::size_t /*size*/) override {
    begin_value();
    if (counts_.size() == most_axes)
      refuse("{} has more than {} axes", in_quotes(name()), most_axes);
    counts_.push_back(0);
    if (counts_.size() > sizes_.size()) {
      if (array_.numbers.size() > 0) set_fault("its numbers lie at different depths");
      sizes_.push_back(-1);
    }
    return true;
  }
  bool end_array() override {
    std::int64_t& size = sizes_[counts_.size() - 1];
    if (size >= 0 && size != counts_.back())
      set_fault(fmt::format("it is not rectangular: one list has {} entries, and another {}", size,
                            counts_.back()));
    size = counts_.back();
    counts_.pop_back();
    return end_value();
  }

  bool null() override { return number_float(std::numeric_limits<double>::quiet_NaN(), {}); }
  bool boolean(bool value) override { return number().add_bool(value), end_value(); }
  bool number_integer(std::int64_t value) override {
    return number().add_integer(value), end_value();
  }
  bool number_unsigned(std::uint64_t value) override {
    return std::in_range<std::int64_t>(value) ? number_integer(static_cast<std::int64_t>(value))
                                              : number_float(static_cast<double>(value), {});
  }
  bool number_float(double value, const std::string& /*text*/) override {
    return number().add_real(value), end_value();
  }
  bool string(std::string& text) override {
    double value = 0;
    const char* last = text.data() + text.size();
    const auto [end, error] =
        std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), last, value);
    if (error != std::errc() || end != last || std::isfinite(value))
      set_fault(fmt::format("it holds the text {}", in_quotes(text, 40)));
    return number_float(value, {});
  }
  bool binary(nlohmann::json::binary_t& /*value*/) override { return false; }

  bool parse_error(std::size_t position, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    const std::string_view before = text_.substr(0, position - 1);
    refuse("it is not JSON: on line {}, {}", 1 + std::ranges::count(before, '\n'),
           mistake(before, text_.substr(before.size()), token));
  }

 private:
  [[nodiscard]] std::string name() const { return fmt::format("{}", fmt::join(keys_, ".")); }

  void begin_value() {
    if (keys_.empty())
      refuse("it must hold one JSON object, with a number or a list under each name");
    if (!counts_.empty()) ++counts_.back();
  }
  ParsedNumbers& number() {
    begin_value();
    if (counts_.size() != sizes_.size()) set_fault("its numbers lie at different depths");
    return array_.numbers;
  }
  bool end_value() {
    if (!counts_.empty()) return true;
    array_.shape = std::exchange(sizes_, {});
    archive_.add(name(), std::exchange(array_, {}));
    return true;
  }
  void set_fault(std::string fault) {
    if (array_.fault.empty()) array_.fault = std::move(fault);
  }

  ParsedArchive& archive_;
  std::string_view text_;
  std::vector<std::string> keys_;
  std::vector<std::int64_t> counts_, sizes_;  // of the lists that are open, and of each axis
  ParsedArray array_;
};

}  // namespace

std::unique_ptr<Archive> open_json(const InputFile& file) {
  const std::string text = with_words_quoted(read_text(file));
  auto archive = std::make_unique<ParsedArchive>();
  DataParser parser(*archive, text);
  nlohmann::json::sax_parse(text, &parser);
  return archive;
}

}  // namespace cotan::detail::files
