// error: an axis of a Tensor is a position in it, or a name
#include <cotan/tensor.hpp>

using cotan::Tensor;
auto misuse(Tensor<"b", 3> x) { return cotan::sum<"t">(x); }
