#include "core/debug.hpp"

#include <cstdlib>

namespace cotan::detail {
namespace {

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool should_verify() {
  static const bool verifies = setting("COTAN_VERIFY") == "1";
  return verifies;
}

bool guards_memory() {
  static const bool guards = setting("COTAN_GUARD") == "1";
  return guards;
}

bool should_dump(std::string_view stage) {
  return setting("COTAN_DUMP").find(stage) != std::string_view::npos;
}

}  // namespace cotan::detail
