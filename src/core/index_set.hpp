// A hash set of numbers that stand for entries of some list, for sharing equal ones. It keeps no
// keys, so an entry costs about twelve bytes and no allocation.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace cotan::detail {

class IndexSet {
 public:
  static constexpr std::uint32_t none = ~0U;

  /// The place of the number for which `is_equal` holds, or else of a new one that is `none`, which
  /// the caller must set. It is good until the next call.
  template <class Equal>
  std::uint32_t& find(std::uint64_t full_hash, const Equal& is_equal) {
    if (4 * count_ >= 3 * slots_.size()) grow();
    const auto hash = static_cast<std::uint32_t>(full_hash >> 32);
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.index == none) return ++count_, slot.hash = hash, slot.index;
      if (slot.hash == hash && is_equal(slot.index)) return slot.index;
    }
  }

 private:
  struct Slot {
    std::uint32_t hash = 0, index = none;
  };

  void grow() {
    const std::size_t size = slots_.empty() ? 32 : 2 * slots_.size();
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(size))) {
      if (slot.index == none) continue;
      std::size_t at = slot.hash;
      while (slots_[at & (size - 1)].index != none) ++at;
      slots_[at & (size - 1)] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t count_ = 0;
};

}  // namespace cotan::detail
