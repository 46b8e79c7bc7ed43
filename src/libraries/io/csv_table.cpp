#include "libraries/io/csv_table.hpp"

#include "libraries/io/refusal.hpp"

#include <algorithm>

namespace cotan::detail::files {
namespace {

constexpr char no_separator = '\n';

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = text.npos; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

struct Record {
  std::size_t line = 0;
  std::vector<std::string_view> fields;
  bool is_quoted = false;

  [[nodiscard]] std::size_t filled() const {
    return fields.size() - static_cast<std::size_t>(std::ranges::count(fields, std::string_view()));
  }
  [[nodiscard]] bool is_comment() const {
    if (is_quoted && filled() > 1) return false;
    return fields[0].starts_with("# ") || (fields[0].starts_with('#') && filled() == 1);
  }
  [[nodiscard]] bool holds_only_numbers() const {
    return std::ranges::all_of(fields, [](std::string_view field) {
      return field.empty() || (field.find_first_not_of("0123456789+-.,eE") == field.npos &&
                               field.find_first_of("0123456789") != field.npos);
    });
  }
};

// RFC 4180, with any line ends, and spaces around a field.
class RecordReader {
 public:
  RecordReader(std::string& text, char separator) : text_(text), separator_(separator) {}

  /// Passes over blank rows. In one column, a pair of quotes is a missing value.
  bool next(Record& record) {
    while (position_ < text_.size()) {
      record.line = line_;
      record.fields.clear();
      record.is_quoted = false;
      do record.fields.push_back(field(record));
      while (!ends_line());
      if (record.filled() > 0 || (record.is_quoted && separator_ == no_separator)) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] bool at(char c) const { return position_ < text_.size() && text_[position_] == c; }
  [[nodiscard]] bool is_at_end_of_field() const {
    return position_ >= text_.size() || at(separator_) || at('\r') || at('\n');
  }
  void skip_spaces() {
    while ((at(' ') || at('\t')) && !at(separator_)) ++position_;
  }

  bool ends_line() {
    const bool is_end = position_ >= text_.size() || at('\r') || at('\n');
    while (at('\r') && text_[position_ + 1] == '\r') ++position_;
    if (at('\r') && text_[position_ + 1] == '\n') ++position_;
    ++position_;
    line_ += is_end ? 1 : 0;
    return is_end;
  }

  std::string_view field(Record& record) {
    skip_spaces();
    const std::size_t start = position_;
    if (!at('"')) {
      while (!is_at_end_of_field()) ++position_;
      return trimmed(std::string_view(text_).substr(start, position_ - start));
    }
    record.is_quoted = true;
    std::size_t end = start;
    for (++position_; !at('"') || text_[++position_] == '"';) {
      if (position_ >= text_.size()) refuse("a quote on line {} is never closed", record.line);
      line_ += at('\n') ? 1 : 0;
      if (!at('\r') || text_[position_ + 1] != '\n') text_[end++] = text_[position_];
      ++position_;
    }
    skip_spaces();
    if (!is_at_end_of_field())
      refuse("text follows a closing quote on line {}. Write a quote inside a field twice", line_);
    return trimmed(std::string_view(text_).substr(start, end - start));
  }

  std::string& text_;
  char separator_;
  std::size_t position_ = 0, line_ = 1;
};

struct Dialect {
  char separator;
  std::size_t header_line;
};

// The header is the first row that fills more than half of the columns, so titles are passed over.
// Nothing if this separator makes no table of the file's start.
std::optional<Dialect> try_separator(std::string start, char separator, bool is_cut,
                                     const io::CsvOptions& options) {
  std::vector<Record> records;
  RecordReader reader(start, separator);
  try {
    for (Record record; records.size() < 1000 && reader.next(record);)
      if (options.header_line ? std::cmp_greater_equal(record.line, *options.header_line)
                              : !record.is_comment() && !record.fields[0].starts_with("sep="))
        records.push_back(record);
  } catch (const Refusal&) {
    if (!is_cut && records.size() < 2 && !options.separator) return {};
  }
  std::size_t most_filled = 0, widened = 0;
  for (const Record& record : records) {
    most_filled = std::max(most_filled, record.filled());
    widened += record.fields.size() > 1 ? 1 : 0;
  }
  const auto header = std::ranges::find_if(records, [&](const Record& record) {
    const bool has_row_names = record.fields[0].empty() && record.filled() + 1 == most_filled;
    return options.header_line || 2 * record.filled() > most_filled || has_row_names;
  });
  if (header == records.end()) return {};
  const bool is_table =
      header->fields.size() > 1 && 2 * widened > static_cast<std::size_t>(records.end() - header) &&
      (options.header_line || !header->holds_only_numbers() || header == records.begin());
  if (!is_table && separator != no_separator && !options.separator) return {};
  return Dialect{separator, header->line};
}

Dialect find_dialect(const std::string& text, io::CsvOptions options) {
  if (text.starts_with("sep=") && text.size() > 5 && !options.separator)
    options.separator = text[4];
  const std::string start =
      text.substr(0, std::max<std::size_t>(1 << 20, 4 * std::min(text.find('\n'), text.size())));
  std::vector<Dialect> found;
  for (const char separator : options.separator ? std::string(1, *options.separator) : ",;\t|")
    if (const auto dialect = try_separator(start, separator, start.size() < text.size(), options))
      found.push_back(*dialect);
  if (found.empty()) {
    const auto column = try_separator(start, no_separator, true, options);
    if (!column) refuse("it has no header");
    return *column;
  }
  std::ranges::stable_sort(found, {}, &Dialect::header_line);
  if (found.size() > 1 && found[0].header_line == found[1].header_line)
    refuse("both {:?} and {:?} could be its separator. Choose with CsvOptions' .separator",
           found[0].separator, found[1].separator);
  return found[0];
}

}  // namespace

CsvTable find_table(std::string& text, const io::CsvOptions& options) {
  if (options.separator &&
      std::string_view("\"\r\n").find(*options.separator) != std::string_view::npos)
    refuse("{:?} cannot be a separator", *options.separator);
  const Dialect dialect = find_dialect(text, options);
  RecordReader reader(text, dialect.separator);
  Record record;
  while (reader.next(record) && record.line < dialect.header_line) {
  }
  if (record.fields.empty() || record.line != dialect.header_line) refuse("it has no header");
  if (!options.header_line && record.holds_only_numbers())
    refuse(
        "line {} holds numbers where the names of the columns should be. Add a header, or if those "
        "are the names, give CsvOptions' .header_line",
        record.line);

  CsvTable table{dialect.separator, {record.fields.begin(), record.fields.end()}, {}, {}};
  const std::size_t width = table.names.size();
  std::size_t named = width;
  while (named > 0 && table.names[named - 1].empty()) --named;
  // The columns after the last name take no room until one has data.
  std::size_t used = std::max<std::size_t>(named, 1);
  table.columns.resize(used);
  while (reader.next(record)) {
    std::size_t filled = record.fields.size();
    while (filled > 0 && record.fields[filled - 1].empty()) --filled;
    if (record.fields.size() < named || filled > width)
      refuse("line {} has {} field{}, and the header on line {} has {}", record.line,
             record.fields.size(), record.fields.size() == 1 ? "" : "s", dialect.header_line,
             width);
    used = std::max(used, filled);
    if (used * table.lines.size() > 4 * text.size())
      refuse("the header on line {} has {} fields, and most of them have no name and no data",
             dialect.header_line, width);
    while (table.columns.size() < used) table.columns.emplace_back(table.lines.size());
    record.fields.resize(used);
    for (std::size_t i = 0; i < used; ++i) table.columns[i].push_back(record.fields[i]);
    table.lines.push_back(record.line);
  }
  table.names.resize(used);
  return table;
}

}  // namespace cotan::detail::files
