// Sets of unknowns, which are immutable and named by number. A large union is only noted, and is
// worked out when it is asked for, so that a running total of n terms takes O(n) and not O(n^2).
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace cotan::detail::sparsity {

using SetId = std::uint32_t;

/// Two sets are empty: that of an element which is always zero, and that of one which may not be.
inline constexpr SetId zero = 0, independent = 1;

class Sets {
 public:
  explicit Sets(std::int64_t unknowns);

  static SetId only(std::size_t unknown) { return static_cast<SetId>(unknown) + 2; }

  /// The set of a sum.
  SetId unite(SetId a, SetId b) {
    return a == b || std::min(a, b) <= independent ? std::max(a, b) : unite_distinct(a, b);
  }
  /// The set of a product.
  SetId multiply(SetId a, SetId b) { return a == zero || b == zero ? zero : unite(a, b); }

  /// In order, and valid until the next call. Asking for lower ids first is fastest.
  std::span<const std::uint32_t> members(SetId set);
  bool are_equal(SetId a, SetId b);

  /// An error if a table of this many entries is more than the analysis may hold.
  static void require_room(std::size_t entries);

 private:
  struct Set {
    std::uint32_t first, second;  // a range of `members_`, or else the two sets of a union
    std::uint32_t last_walk = 0;
    bool is_listed = true;
    std::uint8_t visits = 0;
  };

  [[nodiscard]] std::span<const std::uint32_t> listed(SetId set) const;
  SetId add(Set set);
  Set store(std::span<const std::uint32_t> members);
  SetId unite_distinct(SetId a, SetId b);
  template <class Visit>
  void walk(SetId root, Visit enters);
  void list(SetId set);

  std::vector<Set> sets_;
  std::vector<std::uint32_t> members_;
  std::uint32_t walks_ = 0;
};

}  // namespace cotan::detail::sparsity
