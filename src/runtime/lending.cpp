#include "core/error.hpp"
#include "core/gpu.hpp"
#include "graph/trace.hpp"
#include "ops/ops.hpp"
#include "runtime/caller_memory.hpp"

#include <cotan/detail/lending.hpp>

#include <algorithm>

namespace cotan {
namespace detail {
namespace {

// A GPU's kernels read whole packs.
constexpr std::uintptr_t gpu_alignment = 16;

Spec spec_of_view(const Memory& view) {
  Spec spec{view.dtype, view.has_shape ? Shape() : Shape{view.count}};
  for (const std::int64_t size : view.shape) spec.shape.push_back(size);
  check_size(spec);
  return spec;
}

// Queued kernels may still read the memory when its last array goes.
std::shared_ptr<const void> released_after_work(Gpu* gpu, std::shared_ptr<const void> owner) {
  return {nullptr, [gpu, owner = std::move(owner)](const void*) {
            try {
              gpu->synchronize();
            } catch (const Error&) {  // a device that has failed reads nothing more
            }
          }};
}

}  // namespace

Array borrow_or_copy(const Memory& view, Device device, std::shared_ptr<const void> owner) {
  if (view.has_shape) require_valid_view(view, "the memory of array", 0);
  const Spec spec = spec_of_view(view);
  Gpu* const gpu = DeviceAccess::gpu(device);
  const auto address = reinterpret_cast<std::uintptr_t>(view.data);
  if (byte_size(spec) == 0) return allocate_array(spec, gpu);
  if (address == 0 || address % itemsize(spec.dtype) != 0)
    fail("the memory of this {} is {}", spec,
         address == 0 ? "null" : "not aligned to its elements");
  if (gpu != nullptr && (!is_dense(view) || address % gpu_alignment != 0))
    fail(
        "a GPU's {} must be dense, row-major and aligned to {} bytes. Make a contiguous copy first",
        spec, gpu_alignment);
  // Other libraries take any byte but 0 as true.
  const std::span bytes(static_cast<const std::uint8_t*>(view.data), byte_size(spec));
  const bool has_bools = spec.dtype == bool_ && gpu == nullptr;
  if (!is_dense(view) || (has_bools && std::ranges::max(bytes) > 1)) {
    Array copy = allocate_array(spec);
    Memory stored_as = view;
    stored_as.dtype = has_bools ? u8 : storage_of(view.dtype);
    gather(stored_as, node_of(copy).data);
    if (has_bools)
      for (std::byte& truth : std::span(node_of(copy).data, bytes.size()))
        truth = std::byte(truth != std::byte());
    return copy;
  }
  // A view of what has no buffer is never taken for a result.
  const Array lender = ArrayAccess::adopt(new ArrayNode(spec));
  ArrayNode& node = node_of(lender);
  node.data = static_cast<std::byte*>(view.data);
  node.gpu = gpu;
  node.lender = gpu != nullptr ? released_after_work(gpu, std::move(owner)) : std::move(owner);
  return share_data(lender, spec);
}

Loan lend(const Array& array) {
  const Array strong = stored(strengthen(array));
  if (Gpu* gpu = node_of(strong).gpu) gpu->synchronize();
  return {strong, node_of(strong).data};
}

}  // namespace detail

Array borrow(const Input& memory, std::shared_ptr<const void> owner, Location location) {
  const detail::CallSite site(location);
  if (memory.has_shape) detail::require_valid_view(memory, "the memory of array", 0);
  if (!detail::is_dense(memory))
    detail::fail(
        "borrow needs dense, row-major memory. Borrow a column-major matrix with its sizes "
        "reversed, and transpose that");
  return detail::borrow_or_copy(memory, cpu(), std::move(owner));
}

}  // namespace cotan
