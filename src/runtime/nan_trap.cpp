#include "runtime/nan_trap.hpp"

#include "graph/placement.hpp"
#include "ops/ops.hpp"
#include "transforms/nan_origins.hpp"

#include <cotan/debug.hpp>

#include <algorithm>
#include <cmath>

namespace cotan {
namespace detail {
namespace {

constinit std::atomic<bool> process_traps = false;
constinit thread_local std::optional<bool> thread_traps;

template <class T>
bool has_nan_as(const ArrayNode& node) {
  const auto* data = reinterpret_cast<const T*>(node.data);
  return std::any_of(data, data + node.spec.shape.count().value(),
                     [](T value) { return std::isnan(value); });
}

bool has_nan(const Array& array) {
  if (!is_floating(spec_of(array).dtype)) return false;
  const Array values = on_host(cast_now(array, computed_in(spec_of(array).dtype)));
  const ArrayNode& node = node_of(values);
  return node.spec.dtype == f32 ? has_nan_as<float>(node) : has_nan_as<double>(node);
}

}  // namespace

bool traps_nans() { return thread_traps.value_or(process_traps.load(std::memory_order_relaxed)); }

void trap_new_nan(const Application& op, std::span<const Array> results) {
  if (std::ranges::any_of(results, has_nan) && std::ranges::none_of(op.operands, has_nan))
    fail_on_nan(op.primitive.name);
}

}  // namespace detail

void debug::set_trap_nans(bool traps) { detail::process_traps = traps; }

debug::TrapNans::TrapNans(bool traps) : outer_(std::exchange(detail::thread_traps, traps)) {}
debug::TrapNans::~TrapNans() { detail::thread_traps = outer_; }

}  // namespace cotan
