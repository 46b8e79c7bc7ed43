// Arrays to and from NumPy, PyTorch and others, with no copy. It needs DLPack's own header, such as
// Debian's libdlpack-dev. docs/exchange.md is the guide.
#pragma once

#include <cotan/detail/lending.hpp>

#include <dlpack/dlpack.h>

namespace cotan {
namespace detail::dlpack {

// kDLBool came with version 0.8.
inline constexpr std::uint8_t bool_code = 6;

inline DLDataType type_of(DType dtype) {
  const std::uint8_t code = dtype == bool_             ? bool_code
                            : dtype == bf16            ? std::uint8_t{kDLBfloat}
                            : is_floating(dtype)       ? std::uint8_t{kDLFloat}
                            : is_signed_integer(dtype) ? std::uint8_t{kDLInt}
                                                       : std::uint8_t{kDLUInt};
  return {code, static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

inline DType dtype_from(DLDataType type) {
  for (const DType dtype : {bool_, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64})
    if (type_of(dtype).code == type.code && type_of(dtype).bits == type.bits && type.lanes == 1)
      return dtype;
  throw Error("cotan has no dtype for DLPack's code " + std::to_string(type.code) + " with " +
              std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) + " lanes");
}

inline Device device_from(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return cpu();
  if (device.device_type == kDLCUDA) return cuda(device.device_id);
  throw Error("cotan takes DLPack tensors on the CPU or CUDA, not on a device of type " +
              std::to_string(static_cast<int>(device.device_type)));
}

inline Array array_from(const DLTensor& tensor, std::shared_ptr<const void> owner) {
  if (tensor.ndim < 0 || tensor.ndim > 64 || (tensor.ndim > 0 && tensor.shape == nullptr))
    throw Error("this DLPack tensor has no valid shape");
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  Memory view;
  view.data =
      tensor.data == nullptr ? nullptr : static_cast<char*>(tensor.data) + tensor.byte_offset;
  view.dtype = dtype_from(tensor.dtype);
  view.has_shape = true;
  view.shape.append({tensor.shape, rank});
  view.strides.resize(rank);
  std::uint64_t dense = 1;
  for (std::size_t axis = rank; axis-- > 0; dense *= static_cast<std::uint64_t>(view.shape[axis]))
    view.strides[axis] =
        tensor.strides != nullptr ? tensor.strides[axis] : static_cast<std::int64_t>(dense);
  return borrow_or_copy(view, device_from(tensor.device), std::move(owner));
}

template <class Managed>
Array take(Managed* managed, bool is_understood, Location location) {
  const CallSite site(location);
  if (managed == nullptr) throw Error("from_dlpack was given a null pointer");
  const std::shared_ptr<Managed> owner(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  if (!is_understood) throw Error("this DLPack tensor is of another major version");
  return array_from(managed->dl_tensor, owner);
}

template <class Managed>
Managed* give(const Operand& x) {
  struct Holder {
    Loan loan;
    std::vector<std::int64_t> shape = {}, strides = {};
    Managed managed = {};
  };
  const CallSite site(x.location);
  auto holder = std::make_unique<Holder>(Holder{lend(x.array)});
  const Array& array = holder->loan.array;
  if (array.device().kind() == DeviceKind::opencl)
    throw Error("DLPack has no form for cotan's OpenCL memory. Move the array to the CPU first");
  for (const Dim size : array.shape()) holder->shape.push_back(size.value());
  holder->strides.assign(holder->shape.size(), 1);
  for (std::size_t axis = holder->shape.size(); axis-- > 1;)
    holder->strides[axis - 1] = holder->strides[axis] * holder->shape[axis];
  holder->managed.dl_tensor = {array.size() == 0 ? nullptr : holder->loan.data,
                               {array.device() == cpu() ? kDLCPU : kDLCUDA, array.device().index()},
                               array.ndim(),
                               type_of(array.dtype()),
                               holder->shape.data(),
                               holder->strides.data(),
                               0};
  holder->managed.manager_ctx = holder.get();
  holder->managed.deleter = [](Managed* self) { delete static_cast<Holder*>(self->manager_ctx); };
  return &holder.release()->managed;
}

}  // namespace detail::dlpack

/// An array on the tensor's memory, which nothing may change from now on. One that is not dense and
/// row-major is copied. The deleter runs exactly once, even if this throws.
inline Array from_dlpack(DLManagedTensor* tensor, Location location = Location::current()) {
  return detail::dlpack::take(tensor, true, location);
}

/// The array's own memory, which the receiver must not change. It must call the deleter.
[[nodiscard]] inline DLManagedTensor* to_dlpack(Operand x) {
  return detail::dlpack::give<DLManagedTensor>(x);
}

#if defined(DLPACK_MAJOR_VERSION) && DLPACK_MAJOR_VERSION == 1
/// This and the next exist with the header of DLPack 1.
inline Array from_dlpack(DLManagedTensorVersioned* tensor,
                         Location location = Location::current()) {
  return detail::dlpack::take(tensor, tensor != nullptr && tensor->version.major == 1, location);
}

/// As `to_dlpack`, and marked as read-only.
[[nodiscard]] inline DLManagedTensorVersioned* to_dlpack_versioned(Operand x) {
  auto* const tensor = detail::dlpack::give<DLManagedTensorVersioned>(x);
  tensor->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  tensor->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  return tensor;
}
#endif

}  // namespace cotan
