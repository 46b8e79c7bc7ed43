// From the columns of a CSV file to arrays: numbers in either convention, bools, and factors.
#include "libraries/io/columns.hpp"
#include "libraries/io/csv_table.hpp"
#include "libraries/io/text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

namespace cotan::detail::files {
namespace {

using Cells = std::span<const std::string_view>;
constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool spells(std::string_view cell, std::string_view lower_case) {
  return std::ranges::equal(cell, lower_case,
                            [](unsigned char a, char b) { return std::tolower(a) == b; });
}

bool eat(std::string_view& text, std::initializer_list<std::string_view> prefixes) {
  const auto* found = std::ranges::find_if(
      prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
  if (found != prefixes.end()) text.remove_prefix(found->size());
  return found != prefixes.end();
}

struct Reading {
  double value;
  std::optional<std::int64_t> integer;
};

// With this decimal mark. Thousands may be grouped by the other one, a space or an apostrophe.
std::optional<Reading> read_number(std::string_view cell, char decimal) {
  std::string plain = eat(cell, {"-", "\u2212"}) ? "-" : (eat(cell, {"+"}), "");
  const auto digits = [&] {
    const auto count =
        static_cast<std::size_t>(std::ranges::find_if_not(cell, is_digit) - cell.begin());
    plain += cell.substr(0, count);
    cell.remove_prefix(count);
    return count;
  };
  const bool is_zero_first = cell.starts_with('0');
  const std::size_t leading = digits();
  while (leading > 0 &&
         eat(cell, {decimal == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"}))
    if (leading > 3 || is_zero_first || digits() != 3) return {};
  if (leading == 0 && !cell.starts_with(decimal) && !spells(cell, "inf") &&
      !spells(cell, "infinity"))
    return {};
  if (eat(cell, {std::string_view(&decimal, 1)})) plain += '.';
  if (cell.starts_with('.')) return {};
  plain += cell;

  Reading reading{};
  const char *first = plain.data(), *last = first + plain.size();
  if (const auto [end, error] = std::from_chars(first, last, reading.value);
      error != std::errc() || end != last)
    return {};
  if (std::int64_t integer = 0;
      std::from_chars(first, last, integer) == std::from_chars_result{last, std::errc()})
    reading.integer = integer;
  return reading;
}

// Such a column would pass for a factor, with a level for each amount.
bool is_decorated_number(std::string_view cell) {
  constexpr std::size_t longest_amount = 100;
  if (cell.size() > longest_amount) return false;
  std::string bare(cell);
  for (const std::string_view sign : {"%", "$", "€", "£", "¥", "(", ")", " ", "\u00a0", "="})
    for (std::size_t at = 0; (at = bare.find(sign)) != bare.npos;) bare.erase(at, sign.size());
  if (bare.starts_with('\'')) bare.erase(0, 1);
  if (bare.ends_with('-')) bare.pop_back();
  return read_number(bare, '.') || read_number(bare, ',');
}

// What the cells say about the decimal mark, by their rows.
struct Evidence {
  std::optional<std::size_t> for_point, for_comma, ambiguous;
  bool is_numeric = true;
};

class ColumnReader {
 public:
  ColumnReader(const CsvTable& table, const io::CsvOptions& options)
      : table_(table), options_(options) {
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      const Evidence& evidence =
          evidence_.emplace_back(is_text(i) ? Evidence() : weigh(table.columns[i]));
      has_points_ |= evidence.is_numeric && evidence.for_point;
      has_commas_ |= evidence.is_numeric && evidence.for_comma;
    }
  }

  [[nodiscard]] ParsedArray read(std::size_t column) const {
    const Cells cells = table_.columns[column];
    const auto is_truth = [&](std::string_view cell) {
      return is_missing(cell) || spells(cell, "true") || spells(cell, "false");
    };
    ParsedArray array{.shape = {cells.size()}};
    try {
      if (is_text(column) ||
          (!evidence_[column].is_numeric && !std::ranges::all_of(cells, is_truth))) {
        read_factor(column, array);
        return array;
      }
      const char decimal = evidence_[column].is_numeric ? decimal_of(column) : '.';
      for (std::size_t row = 0; row < cells.size(); ++row)
        if (is_missing(cells[row]))
          array.numbers.add_real(missing_value);
        else if (!evidence_[column].is_numeric)
          array.numbers.add_bool(spells(cells[row], "true"));
        else if (const auto reading = read_number(cells[row], decimal); !reading)
          refuse(
              "{} is not a plain number, in a column of numbers. If it marks a missing value, list "
              "it in CsvOptions' "
              ".missing, and if the column is a factor, name that in .text{}",
              cell_at(column, row),
              row == 0 ? ". If that line is the header, give .header_line" : "");
        else
          reading->integer ? array.numbers.add_integer(*reading->integer)
                           : array.numbers.add_real(reading->value);
    } catch (const Refusal& reason) {
      array.fault = reason.what();
    }
    return array;
  }

 private:
  [[nodiscard]] bool is_text(std::size_t column) const {
    return std::ranges::count(options_.text, table_.names[column]) > 0;
  }

  [[nodiscard]] bool is_listed_missing(std::string_view cell) const {
    return cell.empty() || std::ranges::count(options_.missing, cell) > 0;
  }
  [[nodiscard]] bool is_missing(std::string_view cell) const {
    return is_listed_missing(cell) || cell == "NA" || cell == "<NA>" ||
           std::ranges::any_of(std::array{"n/a", "#n/a", "nan", "null"},
                               [&](const char* word) { return spells(cell, word); });
  }

  [[nodiscard]] std::string cell_at(std::size_t column, std::size_t row) const {
    return fmt::format("{} on line {}", in_quotes(table_.columns[column][row], 40),
                       table_.lines[row]);
  }

  [[nodiscard]] Evidence weigh(Cells cells) const {
    Evidence evidence;
    std::vector<std::string_view> numbers, words;
    for (std::size_t row = 0; row < cells.size(); ++row) {
      if (is_missing(cells[row])) continue;
      const auto point = read_number(cells[row], '.'), comma = read_number(cells[row], ',');
      (point || comma || is_decorated_number(cells[row]) ? numbers : words).push_back(cells[row]);
      if (point ? comma && point->value == comma->value : !comma) continue;
      auto& first = point && comma ? evidence.ambiguous
                    : point        ? evidence.for_point
                                   : evidence.for_comma;
      if (!first) first = row;
    }
    // A mark for what is missing or too small, such as "." or "<5", may fill most of a column.
    const auto kinds = [](Cells some) { return std::set(some.begin(), some.end()).size(); };
    evidence.is_numeric =
        numbers.size() >= words.size() || (!numbers.empty() && kinds(numbers) >= kinds(words));
    return evidence;
  }

  [[nodiscard]] char decimal_of(std::size_t column) const {
    const Evidence& own = evidence_[column];
    if (options_.decimal) return *options_.decimal;
    if (own.for_point && own.for_comma)
      refuse("{} has a decimal point, and {} has a decimal comma", cell_at(column, *own.for_point),
             cell_at(column, *own.for_comma));
    if (own.for_point || own.for_comma) return own.for_point ? '.' : ',';
    if (!own.ambiguous) return '.';
    if (has_points_ != has_commas_) return has_points_ ? '.' : ',';
    const auto has_comma = [](std::string_view cell) { return cell.find(',') != cell.npos; };
    if (table_.separator != ';' && !has_commas_ &&
        std::ranges::none_of(table_.columns[column], has_comma))
      return '.';
    refuse(
        "{} is ambiguous: its mark may start the decimals or group the thousands. Choose with "
        "CsvOptions' .decimal",
        cell_at(column, *own.ambiguous));
  }

  void read_factor(std::size_t column, ParsedArray& array) const {
    const Cells cells = table_.columns[column];
    const auto is_absent = [&, is_forced = is_text(column)](std::string_view cell) {
      return is_forced ? is_listed_missing(cell) : is_missing(cell);
    };
    std::map<std::string_view, std::int64_t> codes;
    for (const std::string_view cell : cells)
      if (!is_absent(cell)) codes[cell];
    for (auto& [level, code] : codes) {
      code = std::ssize(array.levels);
      array.levels.emplace_back(level);
    }
    for (const std::string_view cell : cells)
      is_absent(cell) ? array.numbers.add_real(missing_value)
                      : array.numbers.add_integer(codes[cell]);
  }

  const CsvTable& table_;
  const io::CsvOptions& options_;
  std::vector<Evidence> evidence_;
  bool has_points_ = false, has_commas_ = false;
};

// A spreadsheet's last row of totals would pass for one more observation.
void require_no_totals(const CsvTable& table, const io::CsvOptions& options) {
  if (table.lines.size() < 2) return;
  const auto first =
      std::ranges::find_if(table.columns, [](const auto& cells) { return !cells.back().empty(); });
  if (first == table.columns.end()) return;
  const std::string& name = table.names[static_cast<std::size_t>(first - table.columns.begin())];
  std::string_view label = first->back();
  if (std::ranges::count(options.text, name) > 0 || std::ranges::count(*first, label) > 1) return;
  if (label.ends_with(':')) label.remove_suffix(1);
  for (const char* word : {"total", "totals", "grand total", "sum"})
    if (spells(label, word))
      refuse(
          "{} on line {} seems to start a row of totals. Delete it, or to keep it as data, name {} "
          "in CsvOptions' .text",
          in_quotes(label), table.lines.back(), in_quotes(name));
}

}  // namespace

std::unique_ptr<Archive> open_csv(const InputFile& file, const io::CsvOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',')
    refuse("a decimal mark is '.' or ',', not {:?}", *options.decimal);
  std::string text = read_text(file);
  const CsvTable table = find_table(text, options);
  for (const std::string& name : options.text)
    if (std::ranges::count(table.names, name) == 0)
      refuse("it has no column {}, to read as text", in_quotes(name));
  require_no_totals(table, options);

  const ColumnReader reader(table, options);
  auto archive = std::make_unique<ParsedArchive>();
  for (std::size_t i = 0; i < table.names.size(); ++i)
    if (!table.names[i].empty())
      archive->add(table.names[i], reader.read(i));
    else if (std::ranges::any_of(table.columns[i],
                                 [](std::string_view cell) { return !cell.empty(); }))
      archive->add(fmt::format("column_{}", i + 1), reader.read(i));
  return archive;
}

}  // namespace cotan::detail::files
