// Marks on the arrays that are f32 only by default, for a warning when one meets an f64 array.
#pragma once

#include <cotan/array.hpp>

namespace cotan::detail {

/// `x`, with the mark if it is f32 and `asked` has no dtype.
Array noting_default(Array x, std::optional<DType> asked = {});

/// Warns if `x` has the mark and `other` is an f64 array, unless the process has been warned.
void warn_if_default_meets(const Array& x, const Array& other);

/// While one lives, this thread's f64 arrays are the library's own, and give no warning.
class WideOnPurpose {
 public:
  WideOnPurpose();
  WideOnPurpose(const WideOnPurpose&) = delete;
  WideOnPurpose& operator=(const WideOnPurpose&) = delete;
  ~WideOnPurpose();
};

}  // namespace cotan::detail
