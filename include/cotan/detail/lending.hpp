// Memory that passes between cotan and another library with no copy.
#pragma once

#include <cotan/device.hpp>
#include <cotan/memory.hpp>

namespace cotan::detail {

/// An array on a view of `device`'s memory. `owner` is released with the last array that uses it.
/// A view on the CPU that is not dense and row-major is copied.
Array borrow_or_copy(const Memory& view, Device device, std::shared_ptr<const void> owner);

/// The memory of an array, which lasts as long as `array` does. Its device has finished writing it.
struct Loan {
  Array array;
  void* data;
};
Loan lend(const Array& array);

}  // namespace cotan::detail
