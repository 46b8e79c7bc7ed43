// Running totals, as loops. The derivative of a running product thus never divides.
#include "ops/loop.hpp"

#include <cotan/cumulative.hpp>

namespace cotan {
namespace {

using namespace detail;
using ArraySpan = std::span<const Array>;

Array running(std::string_view op, Array (*combine)(Operand, Operand), int identity,
              const Operand& x, std::optional<std::int64_t> axis) {
  const CallSite site(x.location);
  const DefaultDevice device(x.array);
  const Array source = sum(axis ? x.array : ravel(x), {});  // over no axes, it only widens
  const auto along = static_cast<std::int64_t>(resolve_axis(op, axis.value_or(0), spec_of(source)));
  const Array terms = moveaxis(source, along, 0);

  // A long f32 total would lose digits at every step.
  const DType dtype = spec_of(terms).dtype, wide = is_floating(dtype) ? f64 : dtype;
  const Loop loop{.form = {.length = shape_of(terms)[0]},
                  .carries = {full(reduced_shape(shape_of(terms), {0}, false), identity, wide)},
                  .sequences = {terms}};
  const LoopResults totals = bind_loop(loop, [&](const Array&, ArraySpan so_far, ArraySpan term) {
    const Array total = combine(so_far[0], term[0]);
    return Arrays{total, cast(total, dtype)};
  });
  return moveaxis(totals.stacked[0], 0, along);
}

}  // namespace

Array cumsum(Operand x, std::optional<std::int64_t> axis) {
  return running("cumsum", add, 0, x, axis);
}
Array cumprod(Operand x, std::optional<std::int64_t> axis) {
  return running("cumprod", multiply, 1, x, axis);
}

}  // namespace cotan
