// The parts of the tree templates that do not depend on the tree's type.
#include "core/error.hpp"

#include <cotan/detail/flatten.hpp>
#include <cotan/detail/named_leaves.hpp>

#include <algorithm>

namespace cotan::detail {
namespace {

bool is_in_identifier(char c) {
  const bool is_utf8 = static_cast<unsigned char>(c) >= 0x80;
  return is_utf8 || c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
         (c >= 'A' && c <= 'Z');
}

std::string_view last_identifier(std::string_view text) {
  const auto last = std::find_if(text.rbegin(), text.rend(), is_in_identifier);
  const auto first = std::find_if_not(last, text.rend(), is_in_identifier);
  return {first.base(), last.base()};
}

std::string step_to_string(const Path& path) {
  switch (path.step) {
    case Path::Step::index: return fmt::format("[{}]", path.number);
    case Path::Step::field:
      return *path.text == 0 ? "" : fmt::format(".{}", last_identifier(path.text));
    case Path::Step::integer_key:
      return fmt::format("[{}]", static_cast<std::int64_t>(path.number));
    case Path::Step::string_key:
      return fmt::format("[\"{}\"]", std::string_view(path.text, path.number));
    case Path::Step::other_key: return fmt::format("[entry {}]", path.number);
  }
  bug("an unknown step in a path");
}

std::string path_to_string(const Path& path) {
  std::string text;
  for (const Path* at = &path; at->parent != nullptr; at = at->parent)
    text.insert(0, step_to_string(*at));
  return text;
}

// A field with an empty name adds no step.
std::string dotted_name(const Path& path) {
  if (path.parent == nullptr) return "";
  std::string start = dotted_name(*path.parent);
  if (path.step == Path::Step::field && *path.text == 0) return start;
  if (!start.empty()) start += '.';
  if (path.step == Path::Step::field) return start + std::string(last_identifier(path.text));
  if (path.step == Path::Step::string_key) return start + std::string(path.text, path.number);
  return start + std::to_string(static_cast<std::int64_t>(path.number));
}

std::string describe_difference(const Locator::Place& a, const Locator::Place& b) {
  const std::string first = fmt::format("tree {}{}", a.root, a.path);
  const std::string second = fmt::format("tree {}{}", b.root, b.path);
  if (a.path != b.path) return fmt::format("the keys of {} and {} differ", first, second);
  if (a.count && b.count)
    return fmt::format("{} has size {} and {} has size {}", first, *a.count, second, *b.count);
  return fmt::format("the static values of {} and {} differ", first, second);
}

}  // namespace

void sort_entries(std::span<const void*> entries,
                  FunctionRef<bool(const void*, const void*)> less) {
  // `stable_sort` allocates, and only the equal keys of a multimap need it.
  SmallVector<std::pair<const void*, std::size_t>, 64> ranked;
  for (const void* entry : entries) ranked.push_back({entry, ranked.size()});
  std::sort(ranked.begin(), ranked.end(), [&](const auto& a, const auto& b) {
    return a.second < b.second ? !less(b.first, a.first) : less(a.first, b.first);
  });
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = ranked[i].first;
}

bool Locator::advance(Unit unit, std::size_t count, const Path& path) {
  if (unit != unit_) return false;
  const bool is_here = position_ >= passed_ && position_ < passed_ + count;
  passed_ += count;
  if (is_here) place_ = {root_, path_to_string(path), {}};
  return is_here;
}

void Locator::leaf(const Array& /*array*/, const Path& path) { advance(Unit::leaf, 1, path); }

void Locator::size(std::size_t count, const Path& path) {
  if (advance(Unit::byte, sizeof count, path)) place_.count = count;
}

void Locator::bits(const void* /*data*/, std::size_t count, const Path& path) {
  advance(Unit::byte, count, path);
}

std::string Locator::argument_name() const {
  return fmt::format("argument {}{}", place_.root, place_.path);
}

void NamedLeaves::leaf(const Array& array, const Path& path) {
  arrays.emplace_back(path.parent != nullptr ? dotted_name(path) : std::string(root_name), array);
}

void NamedLeaves::number(const Path& path) {
  if (!first_number) first_number = dotted_name(path);
}

void require_same_structure(std::span<const Structure> structures,
                            FunctionRef<void(Locator&, std::size_t)> search, Location location) {
  const Structure& first = structures[0];
  for (std::size_t other = 1; other < structures.size(); ++other) {
    if (structures[other] == first) continue;
    // Sizes come before what they count, so neither structure is a prefix of the other.
    const auto byte = std::ranges::mismatch(first, structures[other]).in1 - first.begin();
    const auto place_in = [&](std::size_t tree) {
      Locator locator(Locator::Unit::byte, static_cast<std::size_t>(byte));
      search(locator, tree);
      return locator.place();
    };
    const CallSite site(location);
    fail("tree_map needs trees of one structure, but {}",
         describe_difference(place_in(0), place_in(other)));
  }
}

}  // namespace cotan::detail
