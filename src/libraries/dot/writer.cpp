#include "libraries/dot/writer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cotan::detail {
namespace {

// Graphviz refuses a quoted string above 16 KiB, and a character takes up to 5 bytes.
constexpr std::size_t most_characters = 200, most_lines = 12;

// The length of the printable UTF-8 character that `text` starts with, or 0 if there is none. One
// bad byte would make Graphviz read the whole label as Latin-1, or write SVG that is not XML.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) -> char32_t { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  if (byte(0) < 0xc0 || byte(0) > 0xf4 || length > text.size()) return 0;
  char32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (byte(i) >> 6U != 0b10) return 0;
    code = code << 6U | (byte(i) & 0x3fU);
  }
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool is_reserved = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;
  return code >= least && code <= 0x10ffff && !is_reserved ? length : 0;
}

// Graphviz expands both backslashes (\N, \l) and HTML entities in a quoted label. Braces, bars and
// angle brackets mean something only in a record shape, which no style here has.
std::string escaped(std::string_view text) {
  std::string result;
  for (std::size_t count = 0; !text.empty() && count < most_characters; ++count) {
    const std::size_t length = printable_length(text);
    if (text[0] == '\n')
      result += "\\n";
    else if (text[0] == '"' || text[0] == '\\')
      result += {'\\', text[0]};
    else if (text[0] == '&')
      result += "&amp;";
    else if (length == 0)
      result += fmt::format("\\\\x{:02x}", static_cast<unsigned char>(text[0]));
    else
      result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text.empty() ? result : result + "...";
}

std::string_view attributes_of(DotWriter::Style style) {
  switch (style) {
    case DotWriter::Style::input: return R"(style="filled,rounded", fillcolor="#d6e8fa")";
    case DotWriter::Style::constant: return R"(style="filled,rounded", fillcolor="#eeeeee")";
    case DotWriter::Style::output: return R"(style="filled,rounded", fillcolor="#d9f0d3")";
    case DotWriter::Style::op: break;
  }
  return "style=solid";
}

}  // namespace

DotWriter::DotWriter() : text_("digraph {\n") {
  write("graph [compound=true, fontname=Helvetica, fontsize=11, ranksep=0.35];");
  write("node [shape=box, fontname=Helvetica, fontsize=11];");
}

DotWriter::Id DotWriter::add_node(Style style, const std::vector<std::string>& lines) {
  std::string label;
  for (std::size_t i = 0; i < std::min(lines.size(), most_lines); ++i)
    label += (i == 0 ? "" : "\\n") + escaped(lines[i]);
  if (lines.size() > most_lines) label += fmt::format("\\nand {} more", lines.size() - most_lines);
  write(fmt::format("n{} [label=\"{}\", {}];", next_, label, attributes_of(style)));
  return next_++;
}

void DotWriter::add_edge(Id from, Id to) { write(fmt::format("n{} -> n{};", from, to)); }

DotWriter::Id DotWriter::open_cluster(std::string_view title) {
  write(fmt::format("subgraph cluster{} {{", next_));
  ++depth_;
  write(fmt::format("graph [label=\"{}\", labeljust=l, style=dashed];", escaped(title)));
  return next_++;
}

void DotWriter::close_cluster(Id cluster, Id member, Id owner) {
  --depth_;
  write("}");
  write(
      fmt::format("n{} -> n{} [ltail=cluster{}, style=dashed, minlen=2];", member, owner, cluster));
}

std::string DotWriter::finish() && { return std::move(text_ += "}\n"); }

void DotWriter::write(std::string_view statement) {
  text_.append(2 * depth_, ' ').append(statement).push_back('\n');
}

}  // namespace cotan::detail
