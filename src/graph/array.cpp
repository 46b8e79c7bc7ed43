#include "graph/array.hpp"

#include "core/debug.hpp"
#include "core/error.hpp"
#include "core/scalar.hpp"
#include "graph/placement.hpp"
#include "graph/trace.hpp"

namespace cotan {
namespace detail {

void retain(ArrayNode* node) noexcept { node->handles.fetch_add(1, std::memory_order_relaxed); }

void release(ArrayNode* node) noexcept {
  // The last handle needs no locked instruction: no other thread can be using it.
  if (node->handles.load(std::memory_order_acquire) == 1 ||
      node->handles.fetch_sub(1, std::memory_order_acq_rel) == 1)
    delete node;
}

void fail_on_empty_handle() {
  fail(
      "this Array is empty: it was default-constructed or moved from. Assign to it before using "
      "it");
}

Array allocate_array(const Spec& spec, Gpu* gpu) {
  Array array = ArrayAccess::adopt(new ArrayNode(spec));
  ArrayNode& node = node_of(array);
  node.data = node.small;
  if (spec.shape.empty() && gpu == nullptr) return array;
  check_size(spec);
  if (const std::size_t bytes = byte_size(spec);
      bytes > sizeof node.small || gpu != nullptr || guards_memory()) {
    node.buffer = Buffer(bytes, gpu);
    node.data = node.buffer.data();
    node.gpu = gpu;
  }
  return array;
}

Array share_data(const Array& array, Spec spec) {
  const ArrayNode& source = node_of(array);
  Array view = ArrayAccess::adopt(new ArrayNode(std::move(spec)));
  ArrayNode& node = node_of(view);
  node.data = source.data;
  node.gpu = source.gpu;
  node.goes_anywhere = !node.spec.shape.empty() && source.gpu == nullptr &&
                       (source.goes_anywhere || source.spec.shape.empty());
  node.owner = source.owner.has_value() ? source.owner : array;
  node.tapes = source.tapes;
  return view;
}

Array make_scalar(Scalar value, const Spec& like) {
  Array array = allocate_array({like.dtype, {}, like.weak});
  store_scalar(node_of(array).data, like.dtype, 0, value);
  return array;
}

std::optional<Scalar> scalar_value(const Array& array) {
  const ArrayNode& node = node_of(array);
  if (node.data == nullptr || node.gpu != nullptr || !node.spec.shape.empty()) return {};
  return load_scalar(node.data, node.spec.dtype);
}

Array float_limit(float narrow, double wide) {
  return default_float() == f32 ? double{narrow} : wide;
}

}  // namespace detail

using namespace detail;

namespace {

const Spec& spec_at(const Array& array, Location location) {
  if (array.has_value()) return spec_of(array);
  const CallSite site(location);
  fail_on_empty_handle();
}

}  // namespace

Array Array::weak(Scalar value) {
  return make_scalar(value, {value.dtype, {}, value.dtype != bool_});
}

DType Array::dtype(Location location) const {
  const Spec& spec = spec_at(*this, location);
  return !spec.weak || spec.dtype == u64 ? spec.dtype
         : is_floating(spec.dtype)       ? default_float()
                                         : default_int();
}

const Shape& Array::shape(Location location) const { return spec_at(*this, location).shape; }
int Array::ndim(Location location) const { return static_cast<int>(shape(location).size()); }
Dim Array::size(Location location) const { return shape(location).count(); }

Dim Array::shape(std::int64_t axis, Location location) const {
  const CallSite site(location);
  return shape()[resolve_axis("shape", axis, spec_of(*this))];
}

std::size_t Array::readable_size(Location location) const {
  const CallSite site(location);
  return static_cast<std::size_t>(shape_of(stored(*this)).count().value());
}

void Array::copy_to(void* out, DType dtype, std::size_t count, Location location) const {
  const CallSite site(location);
  const Spec& spec = spec_of(*this);
  if (spec.shape.count() != count)
    fail(
        "only an array of one element can be read as a number or a condition, and this one is {}. "
        "Use to_vector, any or all",
        spec);
  const Array source = on_host(stored(*this));
  const std::byte* data = node_of(source).data;
  if (dtype == spec.dtype && count > 0) {
    std::memcpy(out, data, count * itemsize(dtype));
    return;
  }
  for (std::int64_t i = 0; i < static_cast<std::int64_t>(count); ++i)
    store_scalar(out, dtype, i, load_scalar(data, spec.dtype, i));
}

}  // namespace cotan
