// Raising errors, and the per-thread context that they quote.
#pragma once

#include <cotan/shape.hpp>

#include <fmt/core.h>

namespace cotan::detail {

/// Throws an Error with a formatted cause.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a broken invariant of the library's own.
[[noreturn]] void bug(std::string_view what, Location where = Location::current());

/// "train.cpp:41".
std::string to_string(Location location);
inline bool is_known(Location location) { return location.line() != 0; }

/// The line that an error would blame now.
Location current_site();

/// Blames `location` while it lives, whatever call is in progress.
class BlameScope {
 public:
  explicit BlameScope(Location location);
  BlameScope(const BlameScope&) = delete;
  BlameScope& operator=(const BlameScope&) = delete;
  ~BlameScope();

 private:
  Location outer_;
};

/// Lives while a transform runs the user's function: errors name both.
class TracedByScope {
 public:
  TracedByScope(std::string_view transform, Location location);
  TracedByScope(const TracedByScope&) = delete;
  TracedByScope& operator=(const TracedByScope&) = delete;
  ~TracedByScope();

 private:
  friend std::string describe_context();

  std::string_view transform_;
  Location location_;
  const TracedByScope* outer_;
  BlameScope users_own_lines_{Location()};
};

/// Formats anything that has a `cotan::to_string`.
struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  static auto format(const T& value, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", cotan::to_string(value));
  }
};

}  // namespace cotan::detail

template <>
struct fmt::formatter<cotan::DType> : cotan::detail::ToStringFormatter {};
template <>
struct fmt::formatter<cotan::Dim> : cotan::detail::ToStringFormatter {};
template <>
struct fmt::formatter<cotan::Shape> : cotan::detail::ToStringFormatter {};
template <>
struct fmt::formatter<cotan::Spec> : cotan::detail::ToStringFormatter {};
