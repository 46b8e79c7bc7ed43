#include "core/gpu.hpp"
#include "graph/placement.hpp"
#include "ops/ops.hpp"

#include <cotan/detail/bytes.hpp>

#include <algorithm>

namespace cotan::detail {

Array array_from_bytes(const Spec& spec, FunctionRef<void(std::span<std::byte>)> fill,
                       std::size_t piece_size) {
  const bool starts_on_host = is_staging() || spec.shape.empty();  // as `on_default_device` has it
  Gpu* gpu = starts_on_host ? nullptr : DeviceAccess::gpu(default_device());
  Array array = allocate_array(spec, gpu);
  std::byte* data = node_of(array).data;
  const std::size_t size = byte_size(spec);
  if (gpu == nullptr) {
    fill({data, size});
    return on_default_device(std::move(array));
  }

  std::vector<std::byte> piece;
  for (std::size_t offset = 0; offset < size; offset += piece.size()) {
    piece.resize(std::min(piece_size, size - offset));
    fill(piece);
    gpu->upload(data + offset, piece.data(), piece.size());
  }
  return array;
}

bool has_room_for_arrays(std::size_t bytes) {
  return default_device() != cpu() || has_room_for(bytes);
}

ArrayBytes::ArrayBytes(const Array& array) : array_(stored(strengthen(array))) {}

const Spec& ArrayBytes::spec() const { return spec_of(array_); }
std::size_t ArrayBytes::size() const { return byte_size(spec()); }

std::span<const std::byte> ArrayBytes::from(std::size_t offset,
                                            std::vector<std::byte>& staging) const {
  const ArrayNode& node = node_of(array_);
  if (node.gpu == nullptr) return {node.data + offset, size() - offset};
  staging.resize(std::min(staged_bytes, size() - offset));
  node.gpu->download(staging.data(), node.data + offset, staging.size());
  return staging;
}

}  // namespace cotan::detail
