// The one exception type, and how it learns the caller's line.
#pragma once

#include <source_location>
#include <stdexcept>
#include <string_view>

namespace cotan {

using Location = std::source_location;

/// Every failure. `what()` gives the cause, the line of the call, and the transforms around it.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string_view cause);
};

namespace detail {

/// Marks the call into the library that errors blame. The outermost one on a thread wins.
class CallSite {
 public:
  explicit CallSite(Location location) noexcept;
  CallSite(const CallSite&) = delete;
  CallSite& operator=(const CallSite&) = delete;
  ~CallSite() {
    if (owned_ != nullptr) *owned_ = Location();
  }

 private:
  Location* owned_ = nullptr;
};

/// The first member of an options struct, so that `{0, 1}` cannot fill it by position.
struct NamedOnly {};

}  // namespace detail
}  // namespace cotan
