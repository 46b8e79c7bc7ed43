#include "core/error.hpp"

namespace cotan {
namespace detail {
namespace {

constinit thread_local Location site;
constinit thread_local const TracedByScope* innermost_transform = nullptr;

}  // namespace

std::string describe_context() {
  std::string context = is_known(site) ? "at " + to_string(site) : "";
  for (const TracedByScope* scope = innermost_transform; scope != nullptr; scope = scope->outer_)
    context += fmt::format("{}in a function traced by {} at {}", context.empty() ? "" : ", ",
                           scope->transform_, to_string(scope->location_));
  return context.empty() ? context : "\n  " + context;
}

void bug(std::string_view what, Location where) {
  fail("internal error at {}: {}. Please report this", to_string(where), what);
}

std::string to_string(Location location) {
  const std::string_view path = location.file_name();
  return fmt::format("{}:{}", path.substr(path.find_last_of('/') + 1), location.line());
}

Location current_site() { return site; }

CallSite::CallSite(Location location) noexcept {
  if (is_known(site)) return;
  site = location;
  owned_ = &site;
}

BlameScope::BlameScope(Location location) : outer_(std::exchange(site, location)) {}
BlameScope::~BlameScope() { site = outer_; }

TracedByScope::TracedByScope(std::string_view transform, Location location)
    : transform_(transform),
      location_(location),
      outer_(std::exchange(innermost_transform, this)) {}
TracedByScope::~TracedByScope() { innermost_transform = outer_; }

}  // namespace detail

Error::Error(std::string_view cause)
    : std::runtime_error(fmt::format("cotan: {}{}", cause, detail::describe_context())) {}

}  // namespace cotan
