// What an Array points to, and the library's own ways to make and read one.
#pragma once

#include "core/buffer.hpp"
#include "graph/graph.hpp"

#include <cotan/array.hpp>

#include <atomic>

namespace cotan::detail {

/// For an array that is f32 only by default, the line where that began.
using DefaultMark = std::optional<Location>;

struct ArrayNode {
  explicit ArrayNode(Spec type) : spec(std::move(type)) {}

  std::atomic<std::int64_t> handles = 1;
  Spec spec;
  DefaultMark default_mark;

  // Stored: the data is in `small`, in `buffer`, in the array `owner`, or borrowed.
  std::byte* data = nullptr;
  Gpu* gpu = nullptr;          // whose memory that is, if not the host's
  bool goes_anywhere = false;  // like a scalar, it is copied to the device of what it meets
  Buffer buffer;
  Array owner;
  std::shared_ptr<const void> tapes;   // that its elements are handles to
  std::shared_ptr<const void> lender;  // keeps borrowed data alive
  alignas(8) std::byte small[32];

  // Recorded, if `data` is null.
  std::uint64_t trace = 0;  // its serial number
  ValueId value = {};
  Location origin;
};

struct ArrayAccess {
  static ArrayNode* node(const Array& array) { return array.node_; }
  static Array adopt(ArrayNode* node) {
    Array array;
    array.node_ = node;
    return array;
  }
};

[[noreturn]] void fail_on_empty_handle();

inline ArrayNode& node_of(const Array& array) {
  if (!array.has_value()) fail_on_empty_handle();
  return *ArrayAccess::node(array);
}

/// Its type as held: unlike `Array::dtype`, a weak scalar's dtype is 64 bits wide.
inline const Spec& spec_of(const Array& array) { return node_of(array).spec; }
inline const Shape& shape_of(const Array& array) { return spec_of(array).shape; }
inline bool is_stored(const Array& array) { return node_of(array).data != nullptr; }

inline std::size_t byte_size(const Spec& spec) {
  return spec.shape.count().value() * itemsize(spec.dtype);
}

/// A stored array whose contents are yet to be written.
Array allocate_array(const Spec& spec, Gpu* gpu = nullptr);
/// A stored array of another type on the same bytes.
Array share_data(const Array& array, Spec spec);
/// A 0-d stored array of the dtype and weakness of `like`.
Array make_scalar(Scalar value, const Spec& like);
/// The value of a 0-d array on the host, or nothing for any other array.
std::optional<Scalar> scalar_value(const Array& array);

/// Whether nothing but this handle can see the array's data.
inline bool is_unshared(const Array& array) {
  const ArrayNode& node = node_of(array);
  return node.handles.load(std::memory_order_acquire) == 1 && !node.owner.has_value();
}

}  // namespace cotan::detail
