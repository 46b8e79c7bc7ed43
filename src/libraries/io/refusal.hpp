// How the parts of this folder fail: with a reason, which io.cpp makes an Error that names the
// file.
#pragma once

#include <fmt/format.h>

#include <stdexcept>

namespace cotan::detail::files {

struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(fmt::format(format, std::forward<Args>(args)...));
}

/// Text from a file, escaped and cut short so that a message can hold it.
inline std::string in_quotes(std::string_view text, std::size_t longest = 200) {
  std::string start(text.substr(0, longest));
  if (text.size() > longest) start += "...";
  return fmt::format("{:?}", start);
}

}  // namespace cotan::detail::files
