#include <cotan/detail/readable.hpp>
#include <cotan/optim.hpp>
#include <cotan/reduce.hpp>

namespace cotan::detail {
namespace {

void require_bound(const Array& most) {
  if (most.ndim() != 0 || (can_read(most) && !(most.item<double>() >= 0)))
    throw Error("clipping needs a bound that is a scalar of at least 0");
}

}  // namespace

Array global_norm(std::span<const Array> leaves, Location location) {
  const CallSite site(location);
  Array total = 0.0;
  for (const Array& leaf : leaves)
    total += sum(square(leaf.astype(promote_types(leaf.dtype(), f32))));
  return sqrt(total);
}

Leaves clip_by_global_norm(std::span<const Array> leaves, const Operand& most) {
  const CallSite site(most.location);
  require_bound(most.array);
  const Array norm = global_norm(leaves, most.location);
  const Array factor = where(norm <= most, 1, most / norm);
  Leaves clipped;
  for (const Array& leaf : leaves) clipped.push_back((leaf * factor).astype(leaf.dtype()));
  return clipped;
}

Array clip_magnitude(const Array& leaf, const Operand& most) {
  const CallSite site(most.location);
  require_bound(most.array);
  return clip(leaf, -most, most).astype(leaf.dtype());
}

}  // namespace cotan::detail
