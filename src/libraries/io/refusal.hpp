// How code for files fails: with a reason, which becomes an Error that names the file.
#pragma once

#include <cotan/error.hpp>

#include <fmt/format.h>

#include <filesystem>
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

[[noreturn]] inline void fail(std::string_view action, const std::filesystem::path& file,
                              std::string_view reason) {
  constexpr std::size_t longest_path = 4096;
  throw Error(
      fmt::format("cannot {} {}: {}", action, in_quotes(file.native(), longest_path), reason));
}

/// Does some work on a file, and makes its Refusal an Error.
template <class Work>
auto naming_file(std::string_view action, const std::filesystem::path& file, const Work& work) {
  try {
    return work();
  } catch (const Refusal& reason) {
    fail(action, file, reason.what());
  }
}

}  // namespace cotan::detail::files
