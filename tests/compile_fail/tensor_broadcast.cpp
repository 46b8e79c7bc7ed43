// error: these Tensors do not broadcast
#include <cotan/tensor.hpp>

using cotan::Tensor;
auto misuse(Tensor<"b", 3> x, Tensor<"t", 3> y) { return x + y; }
