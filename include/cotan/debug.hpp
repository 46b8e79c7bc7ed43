// Looking inside a program as it runs, under any transform.
#pragma once

#include <cotan/array.hpp>

namespace cotan {
namespace detail {

/// Text with a `{}` for each array. Converting to this records the caller's line.
struct Format {
  template <std::convertible_to<std::string_view> T>
  Format(const T& pattern, Location at = Location::current()) : text(pattern), location(at) {}

  std::string_view text;
  Location location;
};

void debug_print(Format format, std::initializer_list<Array> values);
void debug_check(const Array& condition, Format format, std::initializer_list<Array> values);

}  // namespace detail

namespace debug {

/// Writes a line to `std::cout` when the program gets here, with each `{}` replaced by a value.
/// `{{` and `}}` stand for braces.
template <std::convertible_to<Array>... Values>
void print(detail::Format format, const Values&... values) {
  detail::debug_print(format, {Array(values)...});
}

/// Stops the program with an Error, formatted as by `print`, unless all of `condition` holds.
template <std::convertible_to<Array>... Values>
void check(const Array& condition, detail::Format message, const Values&... values) {
  detail::debug_check(condition, message, {Array(values)...});
}

/// Makes it an Error, on every thread, to compute a NaN from operands that have none. A compiled
/// program raises only if the NaN reaches one of its results.
void set_trap_nans(bool traps);

/// As `set_trap_nans`, for this thread while the object lives.
class [[nodiscard]] TrapNans {
 public:
  explicit TrapNans(bool traps = true);
  TrapNans(const TrapNans&) = delete;
  TrapNans& operator=(const TrapNans&) = delete;
  ~TrapNans();

 private:
  std::optional<bool> outer_;
};

}  // namespace debug
}  // namespace cotan
