#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace cotan::test {

/// The number in an environment variable.
inline std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

}  // namespace cotan::test
