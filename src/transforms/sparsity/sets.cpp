#include "transforms/sparsity/sets.hpp"

#include "core/error.hpp"

#include <array>

namespace cotan::detail::sparsity {
namespace {

// Sets up to this size are merged at once, which finds that most unions add nothing.
constexpr std::size_t small_size = 16;
// A union that this many others have walked through is listed, so that later walks stop there.
constexpr std::uint8_t most_visits = 8;
constexpr std::size_t most_entries = std::size_t{1} << 28;

}  // namespace

void Sets::require_room(std::size_t entries) {
  if (entries > most_entries)
    fail(
        "finding this sparsity pattern takes more than {} entries, so the matrix is too large or "
        "too dense. Use jvp, vjp or hvp, which never form it",
        most_entries);
}

Sets::Sets(std::int64_t unknowns) : sets_(2, Set{0, 0}) {
  require_room(unknowns);
  for (std::uint32_t unknown = 0; unknown < unknowns; ++unknown) add(store({&unknown, 1}));
}

std::span<const std::uint32_t> Sets::listed(SetId set) const {
  return std::span(members_).subspan(sets_[set].first, sets_[set].second);
}

SetId Sets::add(Set set) {
  require_room(sets_.size());
  sets_.push_back(set);
  return static_cast<SetId>(sets_.size() - 1);
}

Sets::Set Sets::store(std::span<const std::uint32_t> members) {
  require_room(members_.size() + members.size());
  const Set set{static_cast<std::uint32_t>(members_.size()),
                static_cast<std::uint32_t>(members.size())};
  members_.insert(members_.end(), members.begin(), members.end());
  return set;
}

SetId Sets::unite_distinct(SetId a, SetId b) {
  if (a < b) std::swap(a, b);
  const Set later = sets_[a], earlier = sets_[b];
  if (!later.is_listed && (later.first == b || later.second == b)) return a;
  if (!later.is_listed || !earlier.is_listed || std::max(later.second, earlier.second) > small_size)
    return add({.first = a, .second = b, .is_listed = false});

  std::array<std::uint32_t, 2 * small_size> merged;
  const std::span both(merged.begin(),
                       std::ranges::set_union(listed(a), listed(b), merged.begin()).out);
  return both.size() == earlier.second ? b : both.size() == later.second ? a : add(store(both));
}

// Shows `enters` each set under `root` once. It says whether to go into a union.
template <class Visit>
void Sets::walk(SetId root, Visit enters) {
  ++walks_;
  for (std::vector<SetId> pending{sets_[root].first, sets_[root].second}; !pending.empty();) {
    const SetId id = pending.back();
    pending.pop_back();
    Set& set = sets_[id];
    if (std::exchange(set.last_walk, walks_) != walks_ && enters(id) && !set.is_listed)
      pending.insert(pending.end(), {set.first, set.second});
  }
}

void Sets::list(SetId set) {
  std::vector<std::uint32_t> found;
  walk(set, [&](SetId part) {
    if (!sets_[part].is_listed) return true;
    // An unknown's own set marks it as found.
    for (const std::uint32_t unknown : listed(part))
      if (std::exchange(sets_[only(unknown)].last_walk, walks_) != walks_ || only(unknown) == part)
        found.push_back(unknown);
    return false;
  });
  std::ranges::sort(found);
  sets_[set] = store(found);
}

std::span<const std::uint32_t> Sets::members(SetId set) {
  if (sets_[set].is_listed) return listed(set);
  std::vector<SetId> wanted{set};
  walk(set, [&](SetId part) {
    if (sets_[part].is_listed || ++sets_[part].visits < most_visits) return true;
    wanted.push_back(part);
    return false;
  });
  std::ranges::sort(wanted);
  for (const SetId part : wanted) list(part);
  return listed(set);
}

bool Sets::are_equal(SetId a, SetId b) {
  if (a == b || std::min(a, b) <= independent) return a == b;
  members(a);
  members(b);
  return std::ranges::equal(listed(a), listed(b));
}

}  // namespace cotan::detail::sparsity
