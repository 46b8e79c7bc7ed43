// The primitives behind the collectives. Where the ranks have an axis, it is the first.
#pragma once

#include "libraries/distributed/group.hpp"

namespace cotan::distributed::impl {

enum class Exchange : std::uint8_t {
  all_reduce,
  total,  // the same, as one value
  all_gather,
  gather,  // the same, as one value
  reduce_scatter,
  all_to_all,
  broadcast,  // from the rank that the number gives
  shift       // by the number, which is below the size
};

/// The ranks must agree on `note` too, which says what the exchange and its type do not.
Array bind_exchange(Group& group, Exchange exchange, const Array& x, int number = 0,
                    std::string note = {});
/// The transpose of `total`.
Array bind_shared(Group& group, const Array& x);
/// An effect that fails unless every rank has the same name and bits.
void bind_require_same(Group& group, const std::string& name, const List& arrays);

/// `x` in a dtype that MPI sums, as `sum` would widen it.
Array summable(const Array& x);

}  // namespace cotan::distributed::impl
