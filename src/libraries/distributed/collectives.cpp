// The collectives as users call them: axes, checks, and what is composed of other exchanges.
#include "libraries/distributed/exchanges.hpp"

#include <cotan/detail/readable.hpp>

namespace cotan::distributed {
namespace impl {
namespace {

std::int64_t axis_among(std::int64_t count, std::int64_t axis, std::string_view op,
                        const Array& x) {
  if (axis < -count || axis >= count)
    fail("{} has no axis {} for {}", op, axis, to_string(spec_of(x)));
  return axis < 0 ? axis + count : axis;
}

// The ranks' parts along a first axis.
Array split_for_ranks(std::string_view op, const Array& x, std::int64_t axis, bool tiled,
                      int ranks) {
  const std::int64_t along = axis_among(x.ndim(), axis, op, x);
  Shape shape = x.shape();
  if (tiled ? shape[along].is_constant() && shape[along] % ranks != 0 : shape[along] != ranks)
    fail("{} on {} ranks needs {} as the size of axis {} of {}", op, ranks,
         tiled ? "a multiple of that" : "that number", axis, to_string(spec_of(x)));
  if (tiled) {
    shape[along] = shape[along] / ranks;
    shape.insert(along, ranks);
  }
  return moveaxis(x.reshape(shape), along, 0);
}

Array join_parts(const Array& parts, std::int64_t along, bool tiled) {
  const Array moved = moveaxis(parts, 0, along);
  Shape shape = moved.shape();
  if (tiled) {
    shape[along + 1] *= shape[along];
    shape.erase(along);
  }
  return moved.reshape(shape);
}

}  // namespace

void require_own_share(const Communicator& ranks, const Sharded& x) {
  if (x.axis < 0 || x.axis >= x.local.ndim() ||
      x.local.shape(x.axis) != ranks.share_of(x.length).size())
    fail("{} is not the share of rank {} of {} in a length of {} along axis {}",
         to_string(spec_of(x.local)), ranks.rank(), ranks.size(), x.length, x.axis);
}

}  // namespace impl

using namespace impl;

void Communicator::barrier(Location location) const {
  const CallSite site(location);
  bind_require_same(*group_, "barrier", {});
}

void Communicator::require_same_leaves(const Arrays& leaves, Location location) const {
  const CallSite site(location);
  bind_require_same(*group_, "require_same", leaves);
}

// MPI's own extremes would lose a NaN, and have no derivative.
Array Communicator::all_reduce(Operand x, Reduction reduction) const {
  const CallSite site(x.location);
  if (reduction == Reduction::min)
    return amin(bind_exchange(*group_, Exchange::all_gather, x.array, 0, " for a minimum"), 0);
  if (reduction == Reduction::max)
    return amax(bind_exchange(*group_, Exchange::all_gather, x.array, 0, " for a maximum"), 0);
  if (reduction == Reduction::sum) return bind_exchange(*group_, Exchange::all_reduce, x.array);
  const DType dtype = is_floating(x.array.dtype()) ? x.array.dtype() : (x.array / 1).dtype();
  const Array sums = bind_exchange(*group_, Exchange::all_reduce, summable(x.array.astype(dtype)),
                                   0, fmt::format(" for a mean of {}", to_string(x.array.dtype())));
  return (sums / size()).astype(dtype);
}

Array Communicator::all_gather(Operand x, const AxisOptions& options) const {
  const CallSite site(x.location);
  const std::int64_t along =
      axis_among(x.array.ndim() + (options.tiled ? 0 : 1), options.axis, "all_gather", x.array);
  return join_parts(bind_exchange(*group_, Exchange::all_gather, x.array), along, options.tiled);
}

Array Communicator::reduce_scatter(Operand x, const AxisOptions& options) const {
  const CallSite site(x.location);
  return bind_exchange(
      *group_, Exchange::reduce_scatter,
      split_for_ranks("reduce_scatter", x.array, options.axis, options.tiled, size()));
}

Array Communicator::broadcast(Operand x, int root) const {
  const CallSite site(x.location);
  if (root < 0 || root >= size()) fail("broadcast has no rank {} among {}", root, size());
  return bind_exchange(*group_, Exchange::broadcast, x.array, root);
}

Array Communicator::all_to_all(Operand x, const AllToAllOptions& options) const {
  const CallSite site(x.location);
  const std::int64_t along = axis_among(x.array.ndim(), options.concat_axis, "all_to_all", x.array);
  const Array parts =
      split_for_ranks("all_to_all", x.array, options.split_axis, options.tiled, size());
  return join_parts(bind_exchange(*group_, Exchange::all_to_all, parts), along, options.tiled);
}

Array Communicator::shift(Operand x, int steps) const {
  const CallSite site(x.location);
  return bind_exchange(*group_, Exchange::shift, x.array, (steps % size() + size()) % size());
}

Array Communicator::total(Operand x) const {
  const CallSite site(x.location);
  return bind_exchange(*group_, Exchange::total, x.array);
}

// A rank with no data may have read no parameter, and must still join in the sums of their
// cotangents. So its part depends on each, to every order, through a sum of no elements.
Array Communicator::total_from(Array part, const Arrays& parameters) const {
  if (size() > 1 && detail::current_trace() != 0 && is_floating(part.dtype()))
    for (const Array& x : parameters)
      if (is_floating(x.dtype()))
        part = part - sum(exp(ravel(x)(slice(0, 0)))).astype(part.dtype());
  return bind_exchange(*group_, Exchange::total, part);
}

// A smaller group may be the ranks that hold the same share.
void Communicator::refuse_shares(std::string_view op, Location location) const {
  const CallSite site(location);
  if (group_->link.is_whole_job && size() > 1)
    fail(
        "{} over all the ranks would mix the different shares of a Sharded. Give it only the other "
        "arrays",
        op);
}

// Small arrays are joined, so that their cotangents take one exchange.
Communicator::Arrays Communicator::shared_leaves(Arrays leaves, Location location) const {
  constexpr std::int64_t most_joined = 1024;
  const CallSite site(location);
  std::map<DType, std::vector<Array*>> small;
  for (Array& leaf : leaves) {
    if (leaf.size().is_constant() && leaf.size() <= most_joined && is_floating(leaf.dtype()))
      small[leaf.dtype()].push_back(&leaf);
    else
      leaf = bind_shared(*group_, leaf);
  }
  for (const auto& [dtype, members] : small) {
    List parts;
    for (const Array* member : members) parts.push_back(ravel(*member));
    const Array joined = bind_shared(*group_, concatenate(parts));
    std::int64_t start = 0;
    for (Array* member : members) {
      const std::int64_t end = start + member->size().value();
      *member = joined(slice(std::exchange(start, end), end)).reshape(member->shape());
    }
  }
  return leaves;
}

Share Communicator::share_of(std::int64_t count, Location location) const {
  const CallSite site(location);
  if (count < 0) fail("share_of needs a count of at least 0, not {}", count);
  return impl::share_of(count, rank(), size());
}

Sharded Communicator::shard(Operand x, std::int64_t axis) const {
  const CallSite site(x.location);
  const std::int64_t along = axis_among(x.array.ndim(), axis, "shard", x.array);
  const std::int64_t length = x.array.shape(along).value();
  return {part_along(bind_shared(*group_, x.array), along, share_of(length)), along, length};
}

// The shorter shares are padded for the exchange.
Array Communicator::gather(const Sharded& x, Location location) const {
  const CallSite site(location);
  require_own_share(*this, x);
  const DefaultDevice device(x.local);
  const std::int64_t least = x.length / size(), longer = x.length % size();
  const auto exchanged = [&](const Array& part) {
    return bind_exchange(*group_, Exchange::gather, part, 0,
                         fmt::format(" for a length of {} along axis {}", x.length, x.axis));
  };
  if (longer == 0) return join_parts(exchanged(x.local), x.axis, true);
  Shape gap = x.local.shape();
  gap[x.axis] = rank() < longer ? 0 : 1;
  const Array parts = exchanged(concatenate({x.local, zeros(gap, x.local.dtype())}, x.axis));
  const Array shorter = part_along(parts(slice(longer, none)), x.axis + 1, {0, least});
  return concatenate(
      {join_parts(parts(slice(0, longer)), x.axis, true), join_parts(shorter, x.axis, true)},
      x.axis);
}

}  // namespace cotan::distributed
