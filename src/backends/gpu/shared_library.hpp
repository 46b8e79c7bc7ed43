// A library that is loaded at run time, so that one build works with it or without.
#pragma once

#include <span>
#include <string>

namespace cotan::detail {

/// Once loaded, it stays.
class SharedLibrary {
 public:
  /// Takes the first of `names` that loads. Each is a file name or a path.
  explicit SharedLibrary(std::span<const std::string> names);

  [[nodiscard]] bool is_loaded() const { return handle_ != nullptr; }
  /// The name that loaded, or else what the loader said of the first.
  [[nodiscard]] const std::string& description() const { return description_; }

  /// An Error if it has no such function.
  template <class Function>
  void find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(address_of(name));
  }

 private:
  [[nodiscard]] void* address_of(const char* name) const;

  void* handle_ = nullptr;
  std::string description_;
};

}  // namespace cotan::detail
