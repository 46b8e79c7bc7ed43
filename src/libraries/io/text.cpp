#include "libraries/io/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <optional>

namespace cotan::detail::files {
namespace {

constexpr std::uint64_t longest_text = std::uint64_t{1} << 31;

std::optional<std::string> converted(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    refuse("this system cannot decode {}", encoding);
  std::string text(3 * bytes.size(), '\0');
  char *from = bytes.data(), *to = text.data();
  std::size_t unread = bytes.size(), room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace

std::string as_utf8(std::string bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; })) return bytes;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    if (auto text = converted(bytes, "UTF-16")) return std::move(*text);
    refuse("it starts as UTF-16, and is not that to its end");
  }
  std::size_t marks = 0;
  while (bytes.compare(marks, 3, "\xef\xbb\xbf") == 0) marks += 3;
  bytes.erase(0, marks);
  for (const char* encoding : {"UTF-8", "WINDOWS-1252"})
    if (auto text = converted(bytes, encoding)) return std::move(*text);
  refuse("its text is not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8");
}

std::string read_text(const InputFile& file) {
  if (file.size() > longest_text)
    refuse("it has {} bytes, and a file of text may have {}", file.size(), longest_text);
  std::string text = as_utf8(file.text(0, file.size()));
  if (text.find('\0') != std::string::npos)
    refuse("it holds a NUL byte, so it is binary, or UTF-16 with no byte-order mark");
  return text;
}

}  // namespace cotan::detail::files
