// Which device an op or a program runs on, given where its operands live.
#pragma once

#include "graph/primitive.hpp"

#include <cotan/detail/function_ref.hpp>
#include <cotan/device.hpp>

namespace cotan::detail {

struct Placement {
  Gpu* gpu = nullptr;  // null for the CPU
  Flags by_value;      // on a GPU, the operands of one element that stay on the host

  void append_key(Words& key) const;
  friend bool operator==(const Placement&, const Placement&) = default;
};

/// The device of the arrays that have one to insist on, or else of the first scalar on a GPU.
/// Nothing if all may go anywhere. An error, which names `op`, if they disagree.
std::optional<Device> common_device(std::string_view op, std::span<const Array> arrays);
/// The same, with a name for each array in the error.
std::optional<Device> common_device(std::string_view op, std::span<const Array> arrays,
                                    FunctionRef<std::string(std::size_t)> name);

/// Makes stored arrays reachable from `device`, to which `common_device` has agreed.
Placement place(std::span<Array> arrays, Device device);

/// A stored array on another device, or the same array.
Array copy_to_device(const Array& array, Gpu* gpu);
inline Array on_host(const Array& array) { return copy_to_device(array, nullptr); }

/// Puts a new array of the user's data where such arrays go.
Array on_default_device(Array fresh);

}  // namespace cotan::detail
