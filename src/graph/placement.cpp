#include "graph/placement.hpp"

#include "core/error.hpp"
#include "core/gpu.hpp"
#include "core/scalar.hpp"
#include "graph/trace.hpp"

namespace cotan {
namespace detail {
namespace {

// A handle to a tape is an address on one device.
bool must_stay(const ArrayNode& node) {
  return node.tapes != nullptr || (!node.spec.shape.empty() && !node.goes_anywhere);
}

Device device_of(const ArrayNode& node) { return DeviceAccess::device(node.gpu); }

// `disagree` gets the positions of two arrays that must stay on different devices.
std::optional<Device> find_device(std::span<const Array> arrays,
                                  FunctionRef<void(std::size_t, std::size_t)> disagree) {
  if (!Gpu::any_is_known) return {};
  const ArrayNode *first = nullptr, *gpu_scalar = nullptr;
  std::size_t first_position = 0;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const ArrayNode* node = arrays[i].has_value() ? data_behind(arrays[i]) : nullptr;
    if (node == nullptr) continue;
    if (!must_stay(*node)) {
      if (gpu_scalar == nullptr && node->gpu != nullptr) gpu_scalar = node;
    } else if (first == nullptr) {
      first = node;
      first_position = i;
    } else if (node->gpu != first->gpu) {
      disagree(first_position, i);
    }
  }
  if (first == nullptr) first = gpu_scalar;
  return first != nullptr ? std::optional(device_of(*first)) : std::nullopt;
}

}  // namespace

void Placement::append_key(Words& key) const {
  if (gpu == nullptr) return;
  key.push_back(reinterpret_cast<std::uintptr_t>(gpu));
  for (std::size_t i = 0; i < by_value.size(); ++i) {
    if (i % 64 == 0) key.push_back(0);
    key.back() |= std::uint64_t{by_value[i]} << i % 64;
  }
}

std::optional<Device> common_device(std::string_view op, std::span<const Array> arrays) {
  return common_device(op, arrays, [](std::size_t) { return std::string(); });
}

std::optional<Device> common_device(std::string_view op, std::span<const Array> arrays,
                                    FunctionRef<std::string(std::size_t)> name) {
  return find_device(arrays, [&](std::size_t a, std::size_t b) {
    const auto describe = [&](std::size_t i) {
      const std::string text = name(i);
      return fmt::format("{}{}{}{} is on {}", text, text.empty() ? "" : ", ", spec_of(arrays[i]),
                         text.empty() ? "" : ",", cotan::to_string(arrays[i].device()));
    };
    fail(
        "{} needs its arrays on one device, but {} and {}. Move one with .to(device), or make new "
        "arrays there with DefaultDevice",
        op, describe(a), describe(b));
  });
}

Placement place(std::span<Array> arrays, Device device) {
  Placement placement{DeviceAccess::gpu(device), {}};
  for (Array& array : arrays) {
    const ArrayNode& node = node_of(array);
    const bool is_elsewhere = node.gpu != placement.gpu;
    const bool by_value = is_elsewhere && node.spec.shape.count() == 1;
    if (placement.gpu != nullptr) placement.by_value.push_back(by_value);
    if (is_elsewhere) array = copy_to_device(array, by_value ? nullptr : placement.gpu);
  }
  return placement;
}

Array copy_to_device(const Array& array, Gpu* gpu) {
  const ArrayNode& source = node_of(array);
  if (source.gpu == gpu) return array;
  if (source.gpu != nullptr && gpu != nullptr) return copy_to_device(on_host(array), gpu);
  Array copy = allocate_array(source.spec, gpu);
  if (gpu != nullptr)
    gpu->upload(node_of(copy).data, source.data, byte_size(source.spec));
  else
    source.gpu->download(node_of(copy).data, source.data, byte_size(source.spec));
  return copy;
}

// A literal in a traced function belongs wherever that program turns out to run.
Array on_default_device(Array fresh) {
  ArrayNode& node = node_of(fresh);
  node.goes_anywhere = is_staging();
  if (node.goes_anywhere || node.spec.shape.empty()) return fresh;
  return copy_to_device(fresh, DeviceAccess::gpu(default_device()));
}

Array from_argument(Array fresh) {
  ArrayNode& node = node_of(fresh);
  node.goes_anywhere = node.gpu == nullptr;
  return fresh;
}

}  // namespace detail

DefaultDevice::DefaultDevice(std::span<const Array> arrays)
    : DefaultDevice(detail::find_device(arrays, [](std::size_t, std::size_t) {})) {}

Device Array::device(Location location) const {
  const detail::CallSite site(location);
  const detail::ArrayNode* node = detail::data_behind(*this);
  return node != nullptr && !node->goes_anywhere ? detail::device_of(*node) : default_device();
}

}  // namespace cotan
