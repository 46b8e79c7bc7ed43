#include <cotan/linalg.hpp>

namespace cotan::linalg {

Array norm(Operand x) { return norm(std::move(x), {}); }

Array norm(Operand x, const NormOptions& options) {
  const detail::CallSite site(x.location);
  const Array real = is_floating(x.array.dtype()) ? x.array : fabs(x.array);
  if (itemsize(real.dtype()) == 2) return norm(real.astype(f32), options).astype(real.dtype());
  return sqrt(sum(square(real), options.axis, KeepDims(options.keepdims)));
}

}  // namespace cotan::linalg
