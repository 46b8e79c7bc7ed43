#include "core/error.hpp"

#include <atomic>
#include <ostream>

namespace cotan {
namespace {

std::atomic<DType> process_float = f32, process_int = i32;
constinit thread_local std::optional<DType> thread_float, thread_int;

struct Defaults {
  std::optional<DType> floating, integer;
};

Defaults sort_by_kind(DType first, std::optional<DType> second, Location location) {
  const detail::CallSite site(location);
  Defaults chosen;
  for (const DType dtype : {first, second.value_or(first)}) {
    if (dtype != f32 && dtype != f64 && dtype != i32 && dtype != i64)
      detail::fail("a default dtype must be f32, f64, i32 or i64, not {}", dtype);
    std::optional<DType>& slot = is_floating(dtype) ? chosen.floating : chosen.integer;
    if (slot && slot != dtype) detail::fail("{} and {} cannot both be the default", *slot, dtype);
    slot = dtype;
  }
  return chosen;
}

}  // namespace

std::string_view to_string(DType dtype) {
  constexpr std::string_view names[] = {"bool", "i8",  "i16", "i32",  "i64", "u8",  "u16",
                                        "u32",  "u64", "f16", "bf16", "f32", "f64", "tape"};
  return names[static_cast<std::size_t>(dtype)];
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

DType promote_types(DType a, DType b) {
  if (a > b) std::swap(a, b);
  if (a == f16 && b == bf16) return f32;
  if (!is_signed_integer(a) || !is_unsigned_integer(b)) return b;
  if (itemsize(a) > itemsize(b)) return a;
  return b == u8 ? i16 : b == u16 ? i32 : b == u32 ? i64 : f64;
}

DType default_float() {
  return thread_float.value_or(process_float.load(std::memory_order_relaxed));
}
DType default_int() { return thread_int.value_or(process_int.load(std::memory_order_relaxed)); }

void set_default_dtypes(DType first, std::optional<DType> second, Location location) {
  const Defaults chosen = sort_by_kind(first, second, location);
  if (chosen.floating) process_float = *chosen.floating;
  if (chosen.integer) process_int = *chosen.integer;
}

DefaultDtypes::DefaultDtypes(DType first, std::optional<DType> second, Location location)
    : outer_float_(thread_float), outer_int_(thread_int) {
  const Defaults chosen = sort_by_kind(first, second, location);
  if (chosen.floating) thread_float = chosen.floating;
  if (chosen.integer) thread_int = chosen.integer;
}

DefaultDtypes::~DefaultDtypes() {
  thread_float = outer_float_;
  thread_int = outer_int_;
}

}  // namespace cotan
