#include "runtime/caller_memory.hpp"

#include "core/error.hpp"
#include "core/scalar.hpp"
#include "graph/trace.hpp"

#include <algorithm>

namespace cotan {
namespace detail {
namespace {

// Calls `f` with the position of each element, in row-major order, until it gives false.
template <class F>
bool for_each_element(const Memory& memory, const F& f, std::size_t axis = 0,
                      std::int64_t start = 0) {
  const bool is_flat = !memory.has_shape;
  if (!is_flat && axis == memory.shape.size()) return f(start);
  const std::int64_t size = is_flat ? memory.count : memory.shape[axis];
  const std::int64_t stride = is_flat ? 1 : memory.strides[axis];
  const bool is_last = is_flat || axis + 1 == memory.shape.size();
  for (std::int64_t i = 0; i < size; ++i)
    if (!(is_last ? f(start + i * stride)
                  : for_each_element(memory, f, axis + 1, start + i * stride)))
      return false;
  return true;
}

struct Step {
  std::int64_t size, stride;
};

// The axes that have more than one element, by falling length of stride.
SmallVector<Step, 32> steps_of(const Memory& memory) {
  if (!memory.has_shape) return {{memory.count, 1}};
  SmallVector<Step, 32> steps;
  for (std::size_t axis = 0; axis < memory.shape.size(); ++axis)
    if (memory.shape[axis] > 1)
      steps.push_back({memory.shape[axis], std::abs(memory.strides[axis])});
  std::ranges::sort(steps, std::greater<>(), &Step::stride);
  return steps;
}

}  // namespace

bool is_dense(const Memory& memory) {
  std::int64_t stride = 1;
  for (std::size_t axis = memory.shape.size(); axis-- > 0; stride *= memory.shape[axis])
    if (memory.shape[axis] != 1 && memory.strides[axis] != stride)
      return element_count(memory) == 0;
  return true;
}

bool is_only_column_major(const Memory& memory) {
  std::int64_t stride = 1;
  for (std::size_t axis = 0; axis < memory.shape.size(); stride *= memory.shape[axis++])
    if (memory.shape[axis] != 1 && memory.strides[axis] != stride) return false;
  return !is_dense(memory);
}

void require_valid_view(const Memory& view, std::string_view side, std::size_t position) {
  if (view.shape.size() != view.strides.size() || view.shape.size() > max_rank)
    fail("{} {} has {} sizes and {} strides", side, position, view.shape.size(),
         view.strides.size());
  double reach = 1, count = 1;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] < 0)
      fail("{} {} has the negative size {}", side, position, view.shape[axis]);
    const auto size = static_cast<double>(view.shape[axis]);
    reach += size * std::abs(static_cast<double>(view.strides[axis]));
    count *= std::max(size, 1.0);
  }
  if (std::max(reach, count) > 0x1p56)
    fail("{} {} spans more memory than there can be", side, position);
}

std::int64_t element_count(const Memory& memory) {
  std::int64_t count = memory.has_shape ? 1 : memory.count;
  for (const std::int64_t size : memory.shape) count *= size;
  return count;
}

ByteRange range_of(const Memory& memory) {
  if (memory.data == nullptr || element_count(memory) == 0) return {0, 0};
  std::int64_t lowest = 0, highest = memory.has_shape ? 0 : memory.count - 1;
  for (std::size_t axis = 0; axis < memory.shape.size(); ++axis)
    (memory.strides[axis] < 0 ? lowest : highest) +=
        (memory.shape[axis] - 1) * memory.strides[axis];
  const auto start = reinterpret_cast<std::uintptr_t>(memory.data);
  const std::int64_t bytes = itemsize(memory.dtype);
  return {start + lowest * bytes, start + (highest + 1) * bytes};
}

bool repeats_elements(const Memory& view) {
  const auto steps = steps_of(view);
  std::int64_t reach = 0;
  for (std::size_t i = steps.size(); i-- > 0; reach += (steps[i].size - 1) * steps[i].stride)
    if (steps[i].stride <= reach) return element_count(view) > 0;
  return false;
}

// Each stride of `b` is longer than all that follow, so an address in it has one set of indices.
bool overlap(const Memory& a, const Memory& b) {
  const ByteRange range = range_of(b);
  if (!range_of(a).meets(range)) return false;
  if ((is_dense(a) && is_dense(b)) || repeats_elements(b)) return true;
  const auto steps = steps_of(b);
  const std::int64_t a_bytes = itemsize(a.dtype), b_bytes = itemsize(b.dtype);
  const auto is_in_b = [&](std::uintptr_t address) {
    if (address < range.begin || address >= range.end) return false;
    auto rest = static_cast<std::int64_t>(address - range.begin) / b_bytes;
    for (const Step step : steps) rest -= std::min(rest / step.stride, step.size - 1) * step.stride;
    return rest == 0;
  };
  return !for_each_element(a, [&](std::int64_t position) {
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(a.data) + position * a_bytes;
    for (std::int64_t byte = 0; byte < a_bytes; byte += b_bytes)
      if (is_in_b(first + byte)) return false;
    return true;
  });
}

void gather(const Memory& from, std::byte* dense) {
  with_type(from.dtype, [&]<class T>(T) {
    auto* next = reinterpret_cast<T*>(dense);
    for_each_element(
        from, [&](std::int64_t at) { return *next++ = static_cast<T*>(from.data)[at], true; });
  });
}

void scatter(const std::byte* dense, const Memory& to) {
  with_type(to.dtype, [&]<class T>(T) {
    const auto* next = reinterpret_cast<const T*>(dense);
    for_each_element(to,
                     [&](std::int64_t at) { return static_cast<T*>(to.data)[at] = *next++, true; });
  });
}

}  // namespace detail

detail::Memory Input::of(const Array& array, Location location) {
  using namespace detail;
  const CallSite site(location);
  const ArrayNode& node = node_of(array);
  if (node.data == nullptr || node.gpu != nullptr)
    fail("run reads the CPU's memory, and this {} is {}. Call the program on arrays instead",
         node.spec, node.data == nullptr ? "being recorded" : "on a GPU");
  Memory memory;
  memory.data = node.data;
  memory.dtype = node.spec.dtype;
  memory.has_shape = true;
  for (const Dim size : node.spec.shape) memory.shape.push_back(size);
  for (const Dim stride : row_major_strides(node.spec.shape)) memory.strides.push_back(stride);
  return memory;
}

}  // namespace cotan
