#include "core/debug.hpp"

#include <cstdlib>

namespace cotan::detail {
namespace {

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool is_switched_on(const char* name) { return setting(name) == "1"; }

bool should_dump(std::string_view stage) {
  return setting("COTAN_DUMP").find(stage) != std::string_view::npos;
}

}  // namespace cotan::detail
