#include "graph/precision.hpp"

#include "core/error.hpp"

#include <cstdio>

namespace cotan::detail {
namespace {

constinit thread_local int quiet_scopes = 0;

bool is_only_handle(const Array& x) {
  return node_of(x).handles.load(std::memory_order_acquire) == 1;
}

Array separate_handle(const Array& x) {
  if (is_stored(x)) return share_data(x, spec_of(x));
  Array copy = ArrayAccess::adopt(new ArrayNode(spec_of(x)));
  node_of(copy).trace = node_of(x).trace;
  node_of(copy).value = node_of(x).value;
  node_of(copy).origin = node_of(x).origin;
  return copy;
}

std::string at_line(Location location) {
  return is_known(location) ? " at " + to_string(location) : "";
}

}  // namespace

Array with_mark(Array x, const DefaultMark& mark) {
  if (spec_of(x).dtype != f32 || node_of(x).default_mark.has_value() == mark.has_value()) return x;
  if (!is_only_handle(x)) x = separate_handle(x);
  node_of(x).default_mark = mark;
  return x;
}

Array marked_like(Array x, const Array& original) {
  if (!x.has_value() || !original.has_value() || !node_of(original).default_mark) return x;
  return with_mark(std::move(x), node_of(original).default_mark);
}

Array noting_default(Array x, std::optional<DType> asked) {
  return asked ? x : with_mark(std::move(x), current_site());
}

void pass_on_mark(std::span<const Array> operands, bool has_regions, std::span<Array> results) {
  const DefaultMark* mark = nullptr;
  for (const Array& operand : operands) {
    const ArrayNode& node = node_of(operand);
    if (node.default_mark)
      mark = &node.default_mark;
    else if (has_regions && node.spec.dtype == f32)
      return;
  }
  if (mark == nullptr) return;
  for (const Array& result : results)
    if (spec_of(result).dtype == f32 && is_only_handle(result))
      node_of(result).default_mark = *mark;
}

WideOnPurpose::WideOnPurpose() { ++quiet_scopes; }
WideOnPurpose::~WideOnPurpose() { --quiet_scopes; }

void warn_if_default_meets(const Array& x, const Array& other) {
  static constinit std::atomic<bool> has_warned = false;
  const DefaultMark& mark = node_of(x).default_mark;
  if (!mark || spec_of(other).dtype != f64 || spec_of(other).weak) return;
  if (quiet_scopes > 0 || has_warned.exchange(true)) return;
  std::fputs(
      fmt::format("cotan: warning: an {} meets an {}{}. It became f32 only by default{}, and "
                  "holds 7 digits where the other holds 16. Give it a dtype there, or call "
                  "set_default_dtypes(f64)\n",
                  spec_of(x), spec_of(other), at_line(current_site()), at_line(*mark))
          .c_str(),
      stderr);
}

}  // namespace cotan::detail
